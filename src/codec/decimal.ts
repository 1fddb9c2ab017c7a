/**
 * Between decimal digits and doubles, without making a string.
 *
 * Up to 15 digits and a power of ten up to 10^22 are both exact doubles, so one division rounds
 * correctly. The 16 and 17 digits that Python and JavaScript print for most floats need more: they are
 * carried as the sum of two doubles, and the answer is given only when it is clear of a rounding tie.
 */
import { writeEightDigits } from "../core/text.js";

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

/** `writeShortest` makes at most `0.000` and 17 digits. */
export const SHORTEST_BYTES_MAX = 22;
const POWER_MIN = -4;
const POWER_MAX = 14;
const DECADES = Float64Array.from({ length: POWER_MAX - POWER_MIN + 2 }, (_, index) =>
  Number(`1e${index + POWER_MIN}`),
);
const EXPONENT_MIN = -14;
const HALF_GAPS = Float64Array.from({ length: 64 }, (_, index) => 2 ** (index + EXPONENT_MIN - 53));
/** Far more than the error in the last nine digits below, and far less than a digit. */
const DOUBT = 1e-5;
const POINT = 0x2e;
const ZERO = 0x30;
const bits = new DataView(new ArrayBuffer(8));

/**
 * Writes a positive double as `String` would, and returns the end; or returns -1 if it is whole, very large, very
 * small or too close to call.
 *
 * The double is scaled, exactly, to 17 digits and a fraction. The shortest decimal that reads back as it is the
 * first rounding, to 15, 16 or 17 digits, that lies within half the gap between doubles.
 */
export function writeShortest(view: DataView, at: number, size: number): number {
  if (!(size >= DECADES[0] && size < DECADES[DECADES.length - 1]) || Math.floor(size) === size) return -1;
  bits.setFloat64(0, size, true);
  const top = bits.getInt32(4, true);
  // The gap below a power of two is narrower than the gap above.
  if (((top << 12) | bits.getInt32(0, true)) === 0) return -1;
  const exponent = (top >> 20) - 1023;
  let power = (exponent * 1233) >> 12;
  if (size >= DECADES[power + 1 - POWER_MIN]) power++;
  const scale = POWERS_OF_TEN[16 - power];
  const halfGap = HALF_GAPS[exponent - EXPONENT_MIN] * scale;

  const scaled = size * scale;
  // One less keeps `low` positive, whichever way the division and the product rounded.
  let high = ((scaled * 1e-9) | 0) - 1;
  const low = scaled - high * 1e9 + productError(size, scale);
  let rounded = Math.floor(low * 0.01 + 0.5) * 100;
  for (let unit = 10; ; unit = 1) {
    const distance = Math.abs(rounded - low);
    if (Math.abs(distance - halfGap) < DOUBT) return -1;
    if (distance < halfGap) break;
    rounded = Math.floor(low / unit + 0.5) * unit;
    if (Math.abs(rounded - low) > unit / 2 - DOUBT) return -1;
  }
  const carry = (rounded / 1e9) | 0;
  high += carry;
  if (high >= 1e8 || high < 1e7) return -1;

  // The digits go one place to the right, and those before the point then move left.
  const first = at + (power < 0 ? 1 - power : 1);
  const last = (rounded - carry * 1e9) | 0;
  const ninth = (last / 1e8) | 0;
  view.setInt32(at + 1, ZERO * 0x01010101);
  view.setUint8(at, ZERO);
  view.setUint8(writeEightDigits(view, first, high), ZERO + ninth);
  let end = writeEightDigits(view, first + 9, last - ninth * 1e8);
  while (view.getUint8(end - 1) === ZERO) end--;
  for (let index = at; index <= at + power; index++) view.setUint8(index, view.getUint8(index + 1));
  view.setUint8(at + 1 + Math.max(power, 0), POINT);
  return end;
}
