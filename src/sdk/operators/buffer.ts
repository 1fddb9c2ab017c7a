import type { Expr } from "../authoring/expression.js";
import { echoing, type Feature, type Lifetime, ofEvents, ofValue } from "../authoring/feature.js";
import type { KeyType, NumericType, Stored } from "../authoring/field.js";

/**
 * Counts of the values between rising edges, under labels such as `"<10"`, `"10-100"` and `">=100"`.
 * @example bv.histogram(e.amount, { buckets: [10, 100] })
 */
export function histogram(
  value: Expr<NumericType>,
  options: Lifetime & { buckets: readonly number[] },
): Feature<Record<string, number>> {
  return ofValue("histogram", value, options, "buckets!");
}

/**
 * Counts of matching events for each of the 24 hours of the UTC day.
 * @example bv.hourOfDayHistogram()
 */
export function hourOfDayHistogram(options?: Lifetime): Feature<number[]> {
  return ofEvents("hourOfDayHistogram", options);
}

/**
 * Counts of matching events for each UTC hour of the week, from `"Mon-00"` to `"Sun-23"`.
 * @example bv.dowHourHistogram()
 */
export function dowHourHistogram(options?: Lifetime): Feature<Record<string, number>> {
  return ofEvents("dowHourHistogram", options);
}

/**
 * How many standard deviations the latest value lies from the mean for its hour of the day.
 * @example bv.seasonalDeviation(e.amount)
 */
export function seasonalDeviation(value: Expr<NumericType>, options?: Lifetime): Feature<number | null> {
  return ofValue("seasonalDeviation", value, options);
}

/**
 * Each value's share of the events: those in `categories`, or else the first `maxCategories` (256).
 * @example bv.eventTypeMix(e.channel, { categories: ["web", "app"] })
 */
export function eventTypeMix(
  value: Expr<KeyType>,
  options?: Lifetime & { categories?: readonly string[]; maxCategories?: number },
): Feature<Partial<Record<string, number>>> {
  return ofValue("eventTypeMix", value, options, "categories", "maxCategories");
}

/**
 * The latest `n` values, oldest first. Unlike `lastN`, it can keep more than 1,024.
 * @example bv.mostRecentN(e.page, { n: 2000 })
 */
export function mostRecentN<Type extends keyof Stored>(
  value: Expr<Type>,
  options: Lifetime & { n: number },
): Feature<Stored[Type][]> {
  return echoing("mostRecentN", value, options, "n!");
}

/**
 * A uniform sample of all the values.
 * @example bv.reservoirSample(e.amount, { samples: 100 })
 */
export function reservoirSample<Type extends keyof Stored>(
  value: Expr<Type>,
  options: Lifetime & { samples: number },
): Feature<Stored[Type][]> {
  return echoing("reservoirSample", value, options, "samples!");
}
