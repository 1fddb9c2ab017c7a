/**
 * Moves rows from a file to a server so that what was pushed is always the file's first rows.
 *
 * Only one batch is in flight. With two, the server could refuse the first and apply the second, leaving
 * a hole that no resume could fill. The next batches are read and encoded meanwhile, so little is lost.
 */
import { setImmediate } from "node:timers/promises";
import { FreshetError } from "../core/errors.js";
import { type Batch, FileError, type Place } from "../files/index.js";
import { ConnectionError } from "../sdk/errors.js";
import { CommandError, ExitCode } from "./failure.js";
import type { Bodies, Parcel, ParcelQueue } from "./push-encoder.js";
import type { BatchAck } from "./remote.js";

/** Bounds memory: reading waits while this many parcels do. */
const PARCELS_QUEUED_MAX = 8;

/** Pushes all of these events or none. */
export type Send = (bodies: Bodies) => Promise<BatchAck>;

export class PushJob {
  /** Rows that the server has acknowledged. */
  pushed = 0;
  /** Those of them that repeated a dedupe key. */
  duplicates = 0;
  /** Rows after those that were sent and never answered. */
  unknown = 0;
  /** Where the last pushed row is. */
  lastPlace: Place | undefined;
  fraction: number | undefined;
  /** Why the job stopped early. */
  failure: unknown;
  private readonly stopping = new AbortController();
  private sending: Promise<void> | undefined;
  private onRoom: (() => void) | undefined;

  constructor(
    private readonly file: string,
    private readonly queue: ParcelQueue,
    private readonly send: Send,
  ) {}

  /** Sends nothing more. The batch in flight is still awaited, so that the count is exact. */
  interrupt(): void {
    this.stop(new CommandError("interrupted", ExitCode.interrupted));
  }

  async run(read: (signal: AbortSignal) => AsyncIterable<Batch>): Promise<void> {
    const { signal } = this.stopping;
    let readFailure: unknown;
    try {
      for await (const batch of read(signal)) {
        const bad = this.queue.add(batch);
        this.startSending();
        if (bad !== undefined) throw new FileError(this.file, batch.placeOf(bad.row), bad.problem, "row");
        // Rows already in memory would otherwise keep the event loop from seeing replies.
        await setImmediate();
        while (this.queue.length >= PARCELS_QUEUED_MAX && !signal.aborted) {
          await new Promise<void>((resolve) => (this.onRoom = resolve));
        }
        if (signal.aborted) break;
      }
    } catch (error) {
      readFailure = error;
    }
    await this.sending;
    // A failure in sending concerns an earlier row than one in reading.
    this.failure ??= readFailure;
  }

  private startSending(): void {
    if (this.queue.length > 0 && !this.stopping.signal.aborted) this.sending ??= this.sendQueued();
  }

  private async sendQueued(): Promise<void> {
    for (let parcel; !this.stopping.signal.aborted && (parcel = this.queue.take());) {
      this.onRoom?.();
      await this.deliver(parcel, parcel.length);
      this.queue.recycle(parcel);
    }
    this.sending = undefined;
  }

  private async deliver(parcel: Parcel, count: number): Promise<void> {
    try {
      const { duplicates = 0 } = await this.send(parcel.first(count));
      this.duplicates += duplicates;
      this.pushed += count;
      this.lastPlace = parcel.placeOf(count - 1);
      this.fraction = parcel.progress;
    } catch (error) {
      if (mayHaveApplied(error)) this.unknown = count;
      const bad = error instanceof FreshetError ? findBadRow(error, count) : undefined;
      if (bad === undefined) return this.stop(error);
      this.stop(
        new FileError(this.file, { ...parcel.placeOf(bad.index), column: bad.field }, bad.reason, "row"),
      );
      // The rows before it go through, just as when the reader finds a bad row.
      if (bad.index > 0) await this.deliver(parcel, bad.index);
    }
  }

  private stop(failure: unknown): void {
    this.failure = failure;
    this.stopping.abort();
    this.onRoom?.();
  }
}

function mayHaveApplied(error: unknown): boolean {
  if (error instanceof ConnectionError) return error.maybeApplied;
  return (
    !(error instanceof FreshetError) || error.code === "outcome_unknown" || error.code === "internal_error"
  );
}

function findBadRow({ path = "", message, code }: FreshetError, count: number) {
  const match = /^bodies\[(\d+)\](?:\.(.+))?/s.exec(path);
  if (match === null || Number(match[1]) >= count) return undefined;
  const reason = `${message.replace(/^bodies\[\d+\]\S*:? */, "")} (${code})`;
  return { index: Number(match[1]), field: match[2] as string | undefined, reason };
}
