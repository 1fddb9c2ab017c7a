/**
 * The retained events of every type.
 *
 * They derive from the log, so no ack waits for them. A snapshot seals and syncs the segments so far, and lists
 * them. Recovery takes those that its snapshot lists, discards the rest, and gets later events by replaying the
 * log. That makes each event appear exactly once, wherever a crash falls.
 *
 * A file is removed or rewritten only once the log is synced past the reason: the time, the reset or the erasure.
 * Whichever snapshot recovery starts from, it then comes to expect the file as it is.
 */
import type { Value } from "../core/value.js";
import type { Engine } from "../engine/engine.js";
import type { EventRow } from "../engine/feeds.js";
import type { Keeper } from "../engine/keeper.js";
import type { Clock } from "../operators/clock.js";
import { type Expression, field } from "../pipeline/expression.js";
import type { Plan } from "../pipeline/plan.js";
import { DamageError } from "./blocks.js";
import type { Series } from "./directory.js";
import { EventSegment } from "./event-segment.js";
import { EventStream, type StoredStream } from "./event-stream.js";
import { type Reporter, silent } from "./reporter.js";

export interface StoredEvents {
  ordinal: number;
  nextId: number;
  streams: StoredStream[];
}

export interface EventStoreOptions {
  /** Where the segments are that a snapshot lists. */
  files?: Series;
  /** Where new segments go: among `files` by default, or with none of those, in memory. Null discards events. */
  newFiles?: Series | null;
  eventSegmentBytes?: number;
  reporter?: Reporter;
}

const SEGMENT_BYTES = 32 << 20;
/** A segment goes whole, so it spans at most this share of the retention. */
const SEGMENT_SHARE = 1 / 8;
const SEGMENT_MS_MIN = 1000;
/** Writing starts once this much waits. */
const FLUSH_BYTES = 2 << 20;

/** The store that retains an engine's events, if it has one. */
export const eventsOf = ({ registry: { keeper } }: Engine): EventStore | undefined =>
  keeper instanceof EventStore ? keeper : undefined;

export class EventStore implements Keeper {
  readonly streams = new Map<string, EventStream>();
  /** The number of the latest event, erasure or change. */
  ordinal = 0;
  nextId = 1;
  /** With no disk, the oldest segments are given up to stay within this. */
  heldBytesMax = Infinity;
  /** Resolves once the log holds, for good, all that the engine has been given. */
  whenLogged: () => Promise<void> = () => Promise.resolve();
  private readonly options: EventStoreOptions;
  private readonly newFiles: Series | undefined;
  private readonly reporter: Reporter;
  /** Segments with blocks that are yet to be written, and those that are yet to be removed. */
  private readonly unwritten = new Set<EventSegment>();
  private readonly retired = new Set<EventSegment>();
  private flushing: Promise<void> | undefined = undefined;
  private hasFailed = false;

  constructor(options: EventStoreOptions = {}) {
    this.options = options;
    this.newFiles = options.newFiles ?? options.files;
    this.reporter = options.reporter ?? silent;
  }

  define(before: Plan, after: Plan, now: number): void {
    for (const [name, stream] of this.streams) {
      if (after.events.get(name)?.keepEventsForMs) continue;
      this.streams.delete(name);
      this.retire(stream.segments.splice(0));
      stream.isDropped = true;
    }
    for (const [name, plan] of after.events) {
      if (plan.keepEventsForMs === 0) continue;
      const stream = this.streams.get(name) ?? new EventStream(name);
      if (!this.streams.has(name) && before.events.has(name)) stream.missingBefore = now + 1;
      this.streams.set(name, stream);
      stream.define(plan, ++this.ordinal, now);
    }
  }

  recorder({ event, values }: EventRow, clock: Clock): (() => void) | undefined {
    const stream = this.streams.get(event);
    if (stream === undefined || this.options.newFiles === null) return undefined;
    const spanMs = Math.max(SEGMENT_MS_MIN, stream.keepMs * SEGMENT_SHARE);
    return () => {
      const { now } = clock;
      const { segments } = stream;
      let segment = segments.length === 0 ? undefined : segments[segments.length - 1];
      if (segment === undefined || segment.isSealed || now - segment.firstAt > spanMs)
        segment = this.startSegment(stream, now);
      if (segment.append(++this.ordinal, now, values)) this.noteBlock(segment);
    };
  }

  private startSegment(stream: EventStream, now: number): EventSegment {
    stream.seal();
    if (this.newFiles === undefined) this.makeRoom();
    stream.firstAt ??= now;
    const segment = new EventSegment(this.newFiles, this.nextId++, stream.fields);
    stream.segments.push(segment);
    this.unwritten.add(segment);
    return segment;
  }

  private noteBlock(segment: EventSegment): void {
    if (segment.bytes >= (this.options.eventSegmentBytes ?? SEGMENT_BYTES)) segment.seal();
    if (this.newFiles === undefined) this.makeRoom();
    else if (!this.hasFailed && this.unwrittenBytes >= FLUSH_BYTES) void this.flushQuietly();
  }

  erase(event: string, column: string, keys: Expression[], text: Value): void {
    const { segments, erasures } = this.streams.get(event)!;
    const hasField = segments.some(({ fields }) => fields.some(({ name }) => name === column));
    this.ordinal++;
    for (const key of hasField ? [field(column, "json"), ...keys] : keys)
      erasures.add(key, text, this.ordinal);
  }

  /** Bytes of closed blocks that are held in memory. */
  get unwrittenBytes(): number {
    let bytes = 0;
    for (const segment of this.unwritten) bytes += segment.unwrittenBytes;
    return bytes;
  }

  get segments(): EventSegment[] {
    return [...this.streams.values()].flatMap(({ segments }) => segments);
  }

  get holdsErased(): boolean {
    return [...this.streams.values()].some(({ erasures }) => !erasures.isEmpty);
  }

  /** Writes and syncs every closed block. */
  async flush(): Promise<void> {
    for (const segment of Array.from(this.unwritten)) {
      await segment.flush();
      if (segment.isSealed && segment.unwrittenBytes === 0) this.unwritten.delete(segment);
    }
  }

  /** Like `flush`, but it reports a failure, and leaves the blocks for the next try. */
  flushQuietly(): Promise<void> {
    return (this.flushing ??= this.flush()
      .then(
        () => void (this.hasFailed = false),
        ({ message }: Error) => {
          const fields = { kind: "events.write_failed", error: message };
          if (!this.hasFailed) this.reporter.error(fields, "writing retained events failed; trying again");
          this.hasFailed = true;
        },
      )
      .finally(() => (this.flushing = undefined)));
  }

  /** Resolves once no write is under way in the background. */
  async whenFlushed(): Promise<void> {
    await this.flushing;
  }

  isTrimDue(now: number): boolean {
    for (const stream of this.streams.values()) if (stream.expiredCount(now) > 0) return true;
    return false;
  }

  /** Retires the segments that had expired at `now`, which must be a time that the log has. */
  trim(now: number): void {
    for (const stream of this.streams.values()) this.retire(stream.trim(now));
  }

  private makeRoom(): void {
    while (this.unwrittenBytes > this.heldBytesMax) {
      const streams = [...this.streams.values()].filter(({ segments }) => segments.length > 0);
      const [stream] = streams.sort((a, b) => a.segments[0].lastAt - b.segments[0].lastAt);
      this.lose(stream, stream.segments[0]);
    }
  }

  private lose(stream: EventStream, segment: EventSegment): void {
    stream.lose(segment);
    this.retire([segment]);
  }

  private retire(segments: EventSegment[]): void {
    for (const segment of segments) {
      this.unwritten.delete(segment);
      this.retired.add(segment);
    }
  }

  async removeRetired(): Promise<void> {
    if (this.retired.size === 0) return;
    const segments = [...this.retired];
    await this.whenLogged();
    for (const segment of segments) {
      await segment.remove();
      this.retired.delete(segment);
    }
  }

  /**
   * Marks this instant. The function that it returns takes what has been erased so far out of the segments, makes
   * them durable, and describes them. `checkGoOn` may throw to give up. Only one may run at a time.
   */
  checkpoint(): (checkGoOn?: () => void) => Promise<StoredEvents> {
    const { ordinal, nextId } = this;
    const marks = [...this.streams.values()].map((stream) => {
      const { event, expiredBefore, firstAt, lives } = stream;
      stream.seal();
      return { stream, stored: { event, expiredBefore, firstAt, lives } };
    });
    const segmentsOf = ({ segments }: EventStream) => segments.filter(({ id }) => id < nextId);
    return async (checkGoOn) => {
      await this.flush();
      for (const { stream } of marks.filter((mark) => !mark.stream.erasures.isEmpty)) {
        for (const segment of segmentsOf(stream)) {
          checkGoOn?.();
          await this.purge(stream, segment);
        }
        stream.erasures.forgetThrough(ordinal);
      }
      if (marks.length > 0) await this.newFiles?.disk.syncDirectory(this.newFiles.directory);
      const streams = marks.map(({ stream, stored }) => ({
        ...stored,
        missingBefore: stream.missingBefore,
        segments: segmentsOf(stream).map((segment) => segment.describe()),
      }));
      return { ordinal, nextId, streams };
    };
  }

  private async purge(stream: EventStream, segment: EventSegment): Promise<void> {
    try {
      const kept = await stream.withoutErased(segment);
      if (kept === undefined) return;
      await this.whenLogged();
      await segment.replaceWith(kept);
    } catch (error) {
      if (!(error instanceof DamageError)) throw error;
      // Nobody can tell whether it holds the erased entity, so all of it goes.
      this.reporter.error(
        { kind: "events.lost", file: error.file },
        "gave up a damaged file of retained events",
      );
      this.lose(stream, segment);
    }
  }

  /** Takes on what a snapshot lists, once its plan is installed. One that lists nothing retained nothing. */
  restore(stored: StoredEvents | undefined, now: number): void {
    this.ordinal = stored?.ordinal ?? this.ordinal;
    this.nextId = Math.max(this.nextId, stored?.nextId ?? 0);
    for (const stream of this.streams.values()) stream.missingBefore = now + 1;
    for (const { segments, ...rest } of stored?.streams ?? []) {
      const stream = Object.assign(this.streams.get(rest.event)!, rest);
      stream.segments = segments.map((segment) => EventSegment.restore(this.options.files, segment));
    }
  }

  /** After recovery: makes the files and the segments agree. `ids` are the files that were there before it. */
  async reconcile(ids: number[]): Promise<void> {
    const files = this.options.files!;
    const unclaimed = new Set(ids);
    for (const stream of this.streams.values()) {
      for (const segment of stream.segments) {
        if (unclaimed.delete(segment.id) || !segment.isRestored) continue;
        const fields = { kind: "events.lost", file: files.path(segment.id) };
        this.reporter.error(fields, "a file of retained events is missing; going on without them");
        stream.lose(segment);
      }
    }
    for (const id of unclaimed) await files.remove(id);
    await this.removeRetired();
  }
}
