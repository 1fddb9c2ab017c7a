import type { EventRow } from "../engine/feeds.js";
import type { FieldPlan } from "../pipeline/event.js";
import { EventReader } from "./event-codec.js";
import { type Chunk, ChunkBuffer, type EventSegment } from "./event-segment.js";
import { areSameFields, type EventStream, rowOf } from "./event-stream.js";

/** A stored value that every wanted event has, and the index of its field. */
export interface Sieve {
  index: number;
  encoded: Uint8Array;
}

export interface CursorRange {
  /** Only what is retained at this time is read, and nothing of that is trimmed until the cursor is closed. */
  now: number;
  /** The latest ordinal to read. */
  through: number;
  /** The earliest and latest times to read. */
  from?: number;
  until?: number;
  sieve?: (fields: FieldPlan[]) => Sieve | undefined;
}

const enum Head {
  Ready,
  NeedsFill,
  Ended,
}

const NO_BYTES = new Uint8Array(0);

/** A place in one stream. It goes by ordinal, so segments may be rewritten under it. */
class StreamCursor {
  readonly stream: EventStream;
  readonly from: number;
  readonly reader = new EventReader();
  row: EventRow;
  /** All events up to this ordinal are behind it. */
  private after = 0;
  private readonly range: CursorRange;
  private segment: EventSegment | undefined = undefined;
  private chunk: Chunk = { blocks: [], next: 0, through: 0, generation: 0 };
  private readonly buffer = new ChunkBuffer();
  private sieve: Sieve | undefined = undefined;
  private hasHead = false;

  constructor(stream: EventStream, range: CursorRange) {
    this.stream = stream;
    this.range = range;
    this.from = Math.max(stream.horizon(range.now), range.from ?? 0);
    this.row = rowOf(stream.event, []);
    stream.readers.add(this);
  }

  /** Brings the reader to the next event, if that is in memory. */
  peek(): Head {
    const { reader, range } = this;
    if (this.chunk.generation !== this.segment?.generation) return this.unloaded();
    if (!this.hasHead && !(this.hasHead = this.advance())) return this.unloaded();
    return reader.ordinal > range.through || reader.time > (range.until ?? Infinity)
      ? Head.Ended
      : Head.Ready;
  }

  private advance(): boolean {
    const { reader, chunk, sieve, from, after } = this;
    for (;;) {
      while (reader.next()) {
        if (reader.ordinal <= after || reader.time < from) continue;
        if (sieve === undefined || reader.has(sieve.index, sieve.encoded)) return true;
      }
      if (chunk.blocks.length === 0) break;
      reader.reset(chunk.blocks.shift()!);
    }
    this.after = Math.max(after, chunk.through);
    return false;
  }

  private unloaded(): Head {
    return this.nextSegment() === undefined ? Head.Ended : Head.NeedsFill;
  }

  private nextSegment(): EventSegment | undefined {
    const { after, from, range, stream } = this;
    if (after >= range.through || (stream.segments.at(-1)?.lastOrdinal ?? 0) <= after) return undefined;
    const segment = stream.segments.find(({ lastOrdinal, lastAt }) => lastOrdinal > after && lastAt >= from);
    return segment !== undefined && segment.firstAt <= (range.until ?? Infinity) ? segment : undefined;
  }

  async fill(mebibytes: number): Promise<void> {
    this.buffer.chunkBytes = mebibytes << 20;
    const segment = this.nextSegment()!;
    this.chunk = await segment.read(
      segment === this.segment ? this.chunk.next : 0,
      this.chunk.generation,
      this.buffer,
    );
    this.segment = segment;
    this.hasHead = false;
    this.reader.reset(NO_BYTES);
    if (areSameFields(segment.fields, this.row.fields)) return;
    this.row = rowOf(this.stream.event, segment.fields);
    this.sieve = this.range.sieve?.(segment.fields);
  }

  /** Decodes the next event into the row. Returns false if it was erased. */
  take(): boolean {
    const { reader, row } = this;
    this.hasHead = false;
    this.after = reader.ordinal;
    reader.decode(row.values);
    return !this.stream.erasures.hides(row, reader.ordinal);
  }
}

/**
 * Reads the events of some streams in their original order, while more arrive and others are erased.
 *
 *     while (await cursor.fill()) while (cursor.next()) use(cursor.time, cursor.row);
 */
export class EventCursor {
  /** The current event. Its text lasts until the next call. */
  row!: EventRow;
  reader!: EventReader;
  time = 0;
  ordinal = 0;
  /** Its `through` may be raised, to read on. */
  readonly range: CursorRange;
  private readonly cursors: StreamCursor[];

  constructor(streams: EventStream[], range: CursorRange) {
    this.range = range;
    this.cursors = streams.map((stream) => new StreamCursor(stream, range));
  }

  /** Moves to the next event. Returns false if there is none, or `fill` must come first. */
  next(): boolean {
    const { cursors } = this;
    for (;;) {
      let first: StreamCursor | undefined;
      for (let index = 0; index < cursors.length; index++) {
        const cursor = cursors[index];
        const head = cursor.peek();
        if (head === Head.NeedsFill) return false;
        if (head === Head.Ready && (first === undefined || cursor.reader.ordinal < first.reader.ordinal))
          first = cursor;
      }
      if (first === undefined) return false;
      if (!first.take()) continue;
      this.row = first.row;
      this.reader = first.reader;
      this.time = first.reader.time;
      this.ordinal = first.reader.ordinal;
      return true;
    }
  }

  get isAtEnd(): boolean {
    return this.cursors.every((cursor) => cursor.peek() === Head.Ended);
  }

  /** Reads about this much more of a type's files, or the rest of one. Returns false at the end. */
  async fill(mebibytes = 1): Promise<boolean> {
    if (this.isAtEnd) return false;
    for (const cursor of this.cursors) if (cursor.peek() === Head.NeedsFill) await cursor.fill(mebibytes);
    return true;
  }

  close(): void {
    for (const cursor of this.cursors) cursor.stream.readers.delete(cursor);
  }
}
