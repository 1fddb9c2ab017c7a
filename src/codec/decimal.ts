/**
 * Decimal digits to the nearest double, without making a string.
 *
 * Up to 15 digits and a power of ten up to 10^22 are both exact doubles, so one division rounds
 * correctly. The 16 and 17 digits that Python and JavaScript print for most floats need more: they are
 * carried as the sum of two doubles, and the answer is given only when it is clear of a rounding tie.
 */
export const POWERS_OF_TEN = Float64Array.from({ length: 23 }, (_, power) => Number(`1e${power}`));

/** The rounding error of `a * b`, exactly (Dekker's product). */
function productError(a: number, b: number): number {
  const splitA = a * 134217729;
  const splitB = b * 134217729;
  const highA = splitA - (splitA - a);
  const highB = splitB - (splitB - b);
  const lowA = a - highA;
  const lowB = b - highB;
  return highA * highB - a * b + highA * lowB + lowA * highB + lowA * lowB;
}

/** `(high * lowScale + low) / divisor`, correctly rounded, or NaN if that is too close to call. */
export function divideLongDecimal(high: number, low: number, lowScale: number, divisor: number): number {
  const product = high * lowScale;
  const quotient = product / divisor;
  const remainder = product - quotient * divisor - productError(quotient, divisor);
  const correction = (remainder + productError(high, lowScale) + low) / divisor;
  const margin = quotient * 2 ** -70;
  const result = quotient + (correction + margin);
  return result === quotient + (correction - margin) ? result : Number.NaN;
}
