import type { Expr } from "../authoring/expression.js";
import { type Feature, type Lifetime, ofEvents, ofValue, type Windowed } from "../authoring/feature.js";
import type { NumericType } from "../authoring/field.js";
import type { Duration } from "../authoring/options.js";

export interface Decayed extends Lifetime {
  /** The age at which a value counts half as much. */
  halfLife: Duration;
}

/**
 * The exponentially weighted mean.
 * @example bv.ewma(e.amount, { halfLife: "1h" })
 */
export function ewma(value: Expr<NumericType>, options: Decayed): Feature<number | null> {
  return ofValue("ewma", value, options, "halfLife!");
}

/**
 * The exponentially weighted variance.
 * @example bv.ewvar(e.amount, { halfLife: "1h" })
 */
export function ewvar(value: Expr<NumericType>, options: Decayed): Feature<number | null> {
  return ofValue("ewvar", value, options, "halfLife!");
}

/**
 * How many weighted standard deviations the latest value lies from the weighted mean.
 * @example bv.ewZscore(e.amount, { halfLife: "1d" })
 */
export function ewZscore(value: Expr<NumericType>, options: Decayed): Feature<number | null> {
  return ofValue("ewZscore", value, options, "halfLife!");
}

/**
 * The total, with each value fading as it ages.
 * @example bv.decayedSum(e.amount, { halfLife: "1h" })
 */
export function decayedSum(value: Expr<NumericType>, options: Decayed): Feature<number | null> {
  return ofValue("decayedSum", value, options, "halfLife!");
}

/**
 * The number of matching events, with each fading as it ages.
 * @example bv.decayedCount({ halfLife: "10m" })
 */
export function decayedCount(options: Decayed): Feature<number | null> {
  return ofEvents("decayedCount", options, "halfLife!");
}

/**
 * The time-weighted average of a gauge: each value holds until the next.
 * @example bv.twa(e.balance, { window: "1d" })
 */
export function twa(value: Expr<NumericType>, options?: Windowed): Feature<number | null> {
  return ofValue("twa", value, options, "window");
}
