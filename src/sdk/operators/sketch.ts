import type { Expr } from "../authoring/expression.js";
import { echoing, type Feature, type Lifetime, ofValue, type Windowed } from "../authoring/feature.js";
import type { NumericType, ScalarType, Stored } from "../authoring/field.js";

/**
 * The number of distinct values: exact up to 1,024, then estimated with a standard error of 1.6%.
 * @example bv.nUnique(e.merchant_id, { window: "1d" })
 */
export function nUnique(value: Expr, options?: Windowed): Feature<number> {
  return ofValue("nUnique", value, options, "window");
}

/**
 * The value at rank `q`, between 0 and 1: exact up to 256 values, then within about 1%.
 * @example bv.quantile(e.amount, { q: 0.99, window: "1d" })
 */
export function quantile(
  value: Expr<NumericType>,
  options: Windowed & { q: number },
): Feature<number | null> {
  return ofValue("quantile", value, options, "q!", "window");
}

/**
 * The `k` most frequent values, the commonest first.
 * @example bv.topK(e.merchant_id, { k: 3, window: "7d" })
 */
export function topK<Type extends ScalarType>(
  value: Expr<Type>,
  options: Windowed & { k: number },
): Feature<{ value: Stored[Type]; count: number }[]> {
  return echoing("topK", value, options, "k!", "window");
}

/**
 * Whether the latest value had been seen before. While the filter holds at most `expectedN` values
 * (1,024), it takes a new value for an old one at the rate `targetFpr` (0.01).
 * @example bv.bloomMember(e.device_id)
 */
export function bloomMember(
  value: Expr<ScalarType>,
  options?: Lifetime & { expectedN?: number; targetFpr?: number },
): Feature<boolean> {
  return ofValue("bloomMember", value, options, "expectedN", "targetFpr");
}

/**
 * The Shannon entropy of the values in bits, over the first `maxCategories` (1,024) distinct ones.
 * @example bv.entropy(e.country, { window: "1d" })
 */
export function entropy(
  value: Expr<ScalarType>,
  options?: Windowed & { maxCategories?: number },
): Feature<number> {
  return ofValue("entropy", value, options, "maxCategories", "window");
}
