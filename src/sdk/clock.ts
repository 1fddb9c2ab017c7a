import { describe, type Duration, durationMs } from "./authoring/options.js";

/** Where an embedded engine gets the time. A reading below the previous one counts as that one. */
export interface Clock {
  /** Epoch milliseconds. */
  now(): number;
}

export interface ManualClock extends Clock {
  /** Moves time on by a duration, or by that many milliseconds. */
  advance(by: Duration | number): void;
}

/** Windows align to the epoch, so only a fixed start makes a test give the same result every time. */
const DEFAULT_START = Date.UTC(2025, 0, 1);

/**
 * A clock that moves only when told to. It starts at midnight UTC on 1 January 2025 unless given a time.
 * @example
 * const clock = bv.manualClock();
 * const app = await bv.open({ clock });
 * clock.advance("30d");
 */
export function manualClock(start: Date | number = DEFAULT_START): ManualClock {
  let now = checkMs("manualClock()", start instanceof Date ? start.getTime() : start);
  return {
    now: () => now,
    advance(by) {
      now += typeof by === "number" ? checkMs("advance()", by) : durationMs("advance()", by);
    },
  };
}

export function checkMs(place: string, ms: number): number {
  if (typeof ms === "number" && ms >= 0 && ms <= Number.MAX_SAFE_INTEGER) return ms;
  throw new TypeError(`${place} needs milliseconds, 0 or more; got ${describe(ms)}`);
}
