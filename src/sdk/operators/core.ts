import type { Expr } from "../authoring/expression.js";
import { echoing, type Feature, ofEvents, ofValue, type Windowed } from "../authoring/feature.js";
import type { NumericType, ScalarType, Stored } from "../authoring/field.js";

/**
 * The number of matching events.
 * @example bv.count({ window: "1h", where: e.status.eq("declined") })
 */
export function count(options?: Windowed): Feature<number> {
  return ofEvents("count", options, "window");
}

/**
 * The total, or null (not 0) while there are no values.
 * @example bv.sum(e.amount, { window: "1d" })
 */
export function sum(value: Expr<NumericType>, options?: Windowed): Feature<number | null> {
  return ofValue("sum", value, options, "window");
}

/**
 * The average.
 * @example bv.mean(e.amount, { window: "30d" })
 */
export function mean(value: Expr<NumericType>, options?: Windowed): Feature<number | null> {
  return ofValue("mean", value, options, "window");
}

/**
 * The smallest value.
 * @example bv.min(e.amount, { window: "1d" })
 */
export function min<Type extends ScalarType>(
  value: Expr<Type>,
  options?: Windowed,
): Feature<Stored[Type] | null> {
  return echoing("min", value, options, "window");
}

/**
 * The largest value.
 * @example bv.max(e.amount, { window: "1d" })
 */
export function max<Type extends ScalarType>(
  value: Expr<Type>,
  options?: Windowed,
): Feature<Stored[Type] | null> {
  return echoing("max", value, options, "window");
}

/**
 * The sample variance; null until there are two values. Also exported as `var`.
 * @example bv.variance(e.amount, { window: "7d" })
 */
export function variance(value: Expr<NumericType>, options?: Windowed): Feature<number | null> {
  return ofValue("var", value, options, "window");
}

/**
 * The sample standard deviation; null until there are two values.
 * @example bv.std(e.amount, { window: "7d" })
 */
export function std(value: Expr<NumericType>, options?: Windowed): Feature<number | null> {
  return ofValue("std", value, options, "window");
}

/**
 * The share of the entity's events that match `where`, from 0 to 1.
 * @example bv.ratio({ window: "1h", where: e.status.eq("declined") })
 */
export function ratio(options?: Windowed): Feature<number | null> {
  return ofEvents("ratio", options, "window");
}

export { variance as var };
