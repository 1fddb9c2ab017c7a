import { type Feature, type Filtered, type Lifetime, ofEvents } from "../authoring/feature.js";
import type { Duration } from "../authoring/options.js";

/**
 * When the first matching event arrived, in epoch milliseconds.
 * @example bv.firstSeen()
 */
export function firstSeen(options?: Lifetime): Feature<number | null> {
  return ofEvents("firstSeen", options);
}

/**
 * When the latest matching event arrived, in epoch milliseconds.
 * @example bv.lastSeen({ where: e.status.eq("failed") })
 */
export function lastSeen(options?: Lifetime): Feature<number | null> {
  return ofEvents("lastSeen", options);
}

/**
 * The milliseconds since the first matching event.
 * @example bv.age()
 */
export function age(options?: Lifetime): Feature<number | null> {
  return ofEvents("age", options);
}

/**
 * Whether any event has ever matched.
 * @example bv.hasSeen({ where: e.status.eq("ok") })
 */
export function hasSeen(options?: Lifetime): Feature<boolean> {
  return ofEvents("hasSeen", options);
}

/**
 * The milliseconds since the latest matching event.
 * @example bv.timeSince({ where: e.status.eq("ok") })
 */
export function timeSince(options?: Lifetime): Feature<number | null> {
  return ofEvents("timeSince", options);
}

/**
 * The milliseconds since the `n`-th latest matching event; null until there are `n`.
 * @example bv.timeSinceLastN({ n: 5 })
 */
export function timeSinceLastN(options: Lifetime & { n: number }): Feature<number | null> {
  return ofEvents("timeSinceLastN", options, "n!");
}

/**
 * Whether any event matched within the window, to the millisecond.
 * @example bv.firstSeenInWindow({ window: "10m", where: e.status.eq("failed") })
 */
export function firstSeenInWindow(options: Filtered & { window: Duration }): Feature<boolean> {
  return ofEvents("firstSeenInWindow", options, "window!");
}

/**
 * The current run of consecutive matching events.
 * @example bv.streak({ where: e.status.eq("failed") })
 */
export function streak(options?: Lifetime): Feature<number> {
  return ofEvents("streak", options);
}

/**
 * The longest run of consecutive matching events.
 * @example bv.maxStreak({ where: e.status.eq("failed") })
 */
export function maxStreak(options?: Lifetime): Feature<number> {
  return ofEvents("maxStreak", options);
}

/**
 * The current run of consecutive events that do not match.
 * @example bv.negativeStreak({ where: e.status.eq("ok") })
 */
export function negativeStreak(options?: Lifetime): Feature<number> {
  return ofEvents("negativeStreak", options);
}
