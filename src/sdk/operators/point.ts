import type { Expr } from "../authoring/expression.js";
import { echoing, type Feature, type Lifetime, type Windowed } from "../authoring/feature.js";
import type { Stored } from "../authoring/field.js";

/**
 * The first value that was not null.
 * @example bv.first(e.amount, { where: e.status.eq("ok") })
 */
export function first<Type extends keyof Stored>(
  value: Expr<Type>,
  options?: Lifetime,
): Feature<Stored[Type] | null> {
  return echoing("first", value, options);
}

/**
 * The latest value that was not null.
 * @example bv.last(e.country)
 */
export function last<Type extends keyof Stored>(
  value: Expr<Type>,
  options?: Lifetime,
): Feature<Stored[Type] | null> {
  return echoing("last", value, options);
}

/**
 * The first `n` values, oldest first.
 * @example bv.firstN(e.device_id, { n: 3 })
 */
export function firstN<Type extends keyof Stored>(
  value: Expr<Type>,
  options: Lifetime & { n: number },
): Feature<Stored[Type][]> {
  return echoing("firstN", value, options, "n!");
}

/**
 * The latest `n` values, oldest first.
 * @example bv.lastN(e.country, { n: 5, window: "1d" })
 */
export function lastN<Type extends keyof Stored>(
  value: Expr<Type>,
  options: Windowed & { n: number },
): Feature<Stored[Type][]> {
  return echoing("lastN", value, options, "n!", "window");
}

/**
 * The value `n` events before the latest; `n` is 1 unless given.
 * @example bv.lag(e.country)
 */
export function lag<Type extends keyof Stored>(
  value: Expr<Type>,
  options?: Lifetime & { n?: number },
): Feature<Stored[Type] | null> {
  const sized = { ...options, n: options?.n ?? 1 };
  return echoing("lag", value, sized, "n");
}
