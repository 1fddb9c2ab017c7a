import { Value } from "../core/value.js";
import type { EventRow } from "../engine/feeds.js";
import type { EventPlan, FieldPlan } from "../pipeline/event.js";
import { EventReader } from "./event-codec.js";
import { Erasures } from "./event-erasures.js";
import { EventSegment, type StoredSegment } from "./event-segment.js";
import { Pacer } from "./pacer.js";

/** A setting of `cold_after`, and when it was made. A replay must evict as the live tables did. */
export interface Life {
  ordinal: number;
  time: number;
  /** Null for never. */
  coldAfterMs: number | null;
}

export interface StoredStream {
  event: string;
  expiredBefore: number;
  missingBefore: number;
  firstAt: number | null;
  lives: Life[];
  segments: StoredSegment[];
}

export const rowOf = (event: string, fields: FieldPlan[]): EventRow => ({
  event,
  fields,
  values: fields.map(() => new Value()),
});

export const areSameFields = (a: FieldPlan[], b: FieldPlan[]): boolean =>
  a.length === b.length && a.every(({ name, type }, i) => name === b[i].name && type === b[i].type);

/** One event type's retained events, oldest first. */
export class EventStream {
  readonly event: string;
  keepMs = Infinity;
  fields: FieldPlan[] = [];
  /** All but the last are sealed. */
  segments: EventSegment[] = [];
  readonly erasures = new Erasures();
  lives: Life[] = [];
  /** Events before this have expired whatever `keepMs` is, so a longer retention revives nothing. */
  expiredBefore = 0;
  /** Some events before this were never retained, or were lost. */
  missingBefore = 0;
  /** The time of the first event that it ever had. */
  firstAt: number | null = null;
  isDropped = false;
  /** Whoever is reading, and the time from which nothing may be trimmed meanwhile. */
  readonly readers = new Set<{ from: number }>();

  constructor(event: string) {
    this.event = event;
  }

  define({ fields, keepEventsForMs, coldAfterMs }: EventPlan, ordinal: number, time: number): void {
    this.expiredBefore = this.horizon(time);
    this.keepMs = keepEventsForMs;
    if (!areSameFields([...fields.values()], this.fields)) this.seal();
    this.fields = [...fields.values()];
    const life = { ordinal, time, coldAfterMs: coldAfterMs === Infinity ? null : coldAfterMs };
    if (life.coldAfterMs !== this.lives.at(-1)?.coldAfterMs) this.lives = [...this.lives, life];
  }

  /** The time of the oldest event that can still be retained. */
  horizon(now: number): number {
    return Math.max(this.expiredBefore, now - this.keepMs);
  }

  /** The time from which every event is retained, but for those erased; 0 if all are that there ever were. */
  completeFrom(now: number): number {
    const horizon = this.horizon(now);
    const isWhole = this.missingBefore === 0 && (this.firstAt ?? Infinity) >= horizon;
    return isWhole ? 0 : Math.max(this.missingBefore, horizon);
  }

  /** No more events than this are retained. */
  get count(): number {
    return this.segments.reduce((sum, { count }) => sum + count, 0);
  }

  get bytes(): number {
    return this.segments.reduce((sum, { bytes }) => sum + bytes, 0);
  }

  seal(): void {
    this.segments.at(-1)?.seal();
  }

  /** How many of the oldest segments hold only what has expired, and are not being read. */
  expiredCount(now: number): number {
    const before = Math.min(this.horizon(now), ...[...this.readers].map(({ from }) => from));
    const kept = this.segments.findIndex(({ lastAt }) => lastAt >= before);
    return kept < 0 ? this.segments.length : kept;
  }

  /** Takes out the expired segments, for the caller to remove. */
  trim(now: number): EventSegment[] {
    const expired = this.segments.splice(0, this.expiredCount(now));
    const oldest = this.segments[0]?.firstAt ?? now;
    this.lives = this.lives.filter((_, index, lives) => (lives[index + 1]?.time ?? Infinity) >= oldest);
    return expired;
  }

  /** Takes out a segment before its time. */
  lose(segment: EventSegment): void {
    this.segments = this.segments.filter((other) => other !== segment);
    this.missingBefore = Math.max(this.missingBefore, segment.lastAt + 1);
  }

  /** A sealed segment's events without those that were erased, or undefined if none was. */
  async withoutErased(segment: EventSegment): Promise<EventSegment | undefined> {
    const row = rowOf(this.event, segment.fields);
    const reader = new EventReader();
    const pacer = new Pacer();
    const scan = async (onEvent: (isErased: boolean) => boolean): Promise<boolean> => {
      for await (const block of segment.blocks()) {
        for (reader.reset(block); reader.next();) {
          reader.decode(row.values);
          if (onEvent(this.erasures.hides(row, reader.ordinal))) return true;
        }
        if (pacer.isDue) await pacer.rest();
      }
      return false;
    };
    if (!(await scan((isErased) => isErased))) return undefined;
    const kept = new EventSegment(undefined, segment.id, segment.fields);
    await scan((isErased) => {
      if (!isErased) kept.append(reader.ordinal, reader.time, row.values);
      return false;
    });
    kept.seal();
    return kept;
  }
}
