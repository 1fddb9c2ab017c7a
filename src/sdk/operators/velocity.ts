import type { Expr } from "../authoring/expression.js";
import { type Feature, type Lifetime, ofEvents, ofValue, type Windowed } from "../authoring/feature.js";
import type { NumericType } from "../authoring/field.js";
import type { Duration } from "../authoring/options.js";

/**
 * The change per millisecond between the latest two values.
 * @example bv.rateOfChange(e.balance, { window: "1h" })
 */
export function rateOfChange(value: Expr<NumericType>, options?: Windowed): Feature<number | null> {
  return ofValue("rateOfChange", value, options, "window");
}

/**
 * The mean gap between matching events, in milliseconds.
 * @example bv.interArrivalStats({ window: "1h" })
 */
export function interArrivalStats(options?: Windowed): Feature<number | null> {
  return ofEvents("interArrivalStats", options, "window");
}

/**
 * The most matching events in any one fixed slice of length `subWindow`.
 * @example bv.burstCount({ window: "1h", subWindow: "1m" })
 */
export function burstCount(options: Windowed & { subWindow: Duration }): Feature<number> {
  return ofEvents("burstCount", options, "subWindow!", "window");
}

/**
 * The latest value minus the one before.
 * @example bv.deltaFromPrev(e.amount)
 */
export function deltaFromPrev(value: Expr<NumericType>, options?: Lifetime): Feature<number | null> {
  return ofValue("deltaFromPrev", value, options);
}

/**
 * The slope per millisecond of the least-squares line through the values.
 * @example bv.trend(e.amount, { window: "1d" })
 */
export function trend(value: Expr<NumericType>, options?: Windowed): Feature<number | null> {
  return ofValue("trend", value, options, "window");
}

/**
 * How far the latest value lies above that line.
 * @example bv.trendResidual(e.amount, { window: "1d" })
 */
export function trendResidual(value: Expr<NumericType>, options?: Windowed): Feature<number | null> {
  return ofValue("trendResidual", value, options, "window");
}

/**
 * The number of values that arrived more than `sigma` (3) standard deviations from the mean.
 * @example bv.outlierCount(e.amount, { window: "7d" })
 */
export function outlierCount(
  value: Expr<NumericType>,
  options?: Windowed & { sigma?: number },
): Feature<number> {
  return ofValue("outlierCount", value, options, "sigma", "window");
}

/**
 * The number of times that the value differed from the one before.
 * @example bv.valueChangeCount(e.country, { window: "1d" })
 */
export function valueChangeCount(value: Expr, options?: Windowed): Feature<number> {
  return ofValue("valueChangeCount", value, options, "window");
}

/**
 * How many standard deviations the latest value lies from the mean of the window, which includes it.
 * @example bv.zScore(e.amount, { window: "30d" })
 */
export function zScore(value: Expr<NumericType>, options?: Windowed): Feature<number | null> {
  return ofValue("zScore", value, options, "window");
}
