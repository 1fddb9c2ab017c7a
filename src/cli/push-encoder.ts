import { Frame } from "../codec/frame.js";
import { MsgpackWriter } from "../codec/msgpack-writer.js";
import { Sink } from "../codec/sink.js";
import { Label } from "../core/output.js";
import type { Batch, Place } from "../files/index.js";
import { writeValue } from "../sdk/client/body-writer.js";

/** Large enough to share out the cost of a disk sync, small enough not to hold up the server's live traffic. */
const PARCEL_BYTES = 512 * 1024;
const PARCEL_ROWS_MAX = 100_000;
/** What a request can hold, less room for the event's name and the envelope. */
const EVENT_BYTES_MAX = Frame.PayloadBytesMax - 256;

/** Events as MessagePack maps, one after another. */
export interface Bodies {
  count: number;
  bytes: Uint8Array;
}

/** Consecutive rows as the bodies of one batch push, which can still say where each came from. */
export class Parcel {
  readonly writer: MsgpackWriter;
  /** Where each row's body ends. */
  readonly ends: number[] = [];
  private readonly origins: { firstIndex: number; placeOf: (index: number) => Place }[] = [];
  progress: number | undefined;

  constructor(sink: Sink) {
    sink.at = 0;
    this.writer = new MsgpackWriter(sink);
  }

  get length(): number {
    return this.ends.length;
  }

  /** Notes that the rows added from now on are those of `batch` from `row` on. */
  continueWith({ placeOf, progress }: Batch, row: number): void {
    const firstIndex = this.length;
    this.origins.push({ firstIndex, placeOf: (index) => placeOf(index - firstIndex + row) });
    this.progress = progress;
  }

  placeOf(index: number): Place {
    return this.origins.findLast((origin) => origin.firstIndex <= index)!.placeOf(index);
  }

  first(count: number): Bodies {
    return { count, bytes: this.writer.sink.bytes.subarray(0, this.ends[count - 1]) };
  }
}

/** Writes rows straight from their columns to bytes, so that no row becomes an object. */
export class ParcelQueue {
  private readonly parcels: Parcel[] = [];
  private readonly spareSinks: Sink[] = [];
  private readonly labels: Label[];

  private readonly rowsMax: number;

  constructor(fieldNames: readonly string[], rowsMax = PARCEL_ROWS_MAX) {
    this.labels = fieldNames.map((name) => new Label(name));
    this.rowsMax = Math.min(rowsMax, PARCEL_ROWS_MAX);
  }

  get length(): number {
    return this.parcels.length;
  }

  /** The oldest parcel, full or not: the longer the server takes over one, the fuller the next. */
  take(): Parcel | undefined {
    return this.parcels.shift();
  }

  /** Takes back the memory of a parcel that the server has answered. */
  recycle(parcel: Parcel): void {
    this.spareSinks.push(parcel.writer.sink);
  }

  /** Adds rows up to the first that no request could carry, and says what is wrong with that one. */
  add(batch: Batch): { row: number; problem: string } | undefined {
    let parcel = this.parcels.at(-1);
    parcel?.continueWith(batch, 0);
    for (let row = 0; row < batch.length; row++) {
      if (parcel === undefined || parcel.length === this.rowsMax || parcel.writer.sink.at >= PARCEL_BYTES) {
        this.parcels.push((parcel = new Parcel(this.spareSinks.pop() ?? new Sink())));
        parcel.continueWith(batch, row);
      }
      const problem = this.writeRow(parcel.writer, batch.columns, row);
      const end = parcel.writer.sink.at;
      if (problem === undefined && end <= EVENT_BYTES_MAX) parcel.ends.push(end);
      // The overflow closes this parcel, and the row is tried again in one of its own.
      else if (problem === undefined && parcel.length > 0) row--;
      else {
        if (parcel.length === 0) this.parcels.pop();
        return { row, problem: problem ?? "the event is larger than 4 MiB" };
      }
    }
    return undefined;
  }

  private writeRow(writer: MsgpackWriter, columns: Batch["columns"], row: number): string | undefined {
    const { labels } = this;
    writer.beginMap(labels.length);
    for (let field = 0; field < labels.length; field++) {
      const value = columns[field][row];
      writer.label(labels[field]);
      if (typeof value === "string") writer.string(value);
      else if (Number.isSafeInteger(value)) writer.int(value as number);
      else {
        const problem = writeValue(writer, value, 0);
        if (problem !== undefined) return `${labels[field].text} ${problem}`;
      }
    }
    return undefined;
  }
}
