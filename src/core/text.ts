const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** What no string in an event may hold: a control character other than tab, LF and CR. */
export const CONTROL_CHARACTER = /[^\P{Cc}\t\n\r]/u;

export const encodeText = (text: string): Uint8Array => encoder.encode(text);

export const decodeText = (bytes: Uint8Array, start = 0, end = bytes.length): string =>
  decoder.decode(bytes.subarray(start, end));

/** Writes UTF-8 into space that the caller has reserved (three bytes a code unit) and returns its end. */
export function writeText(bytes: Uint8Array, at: number, text: string): number {
  // The library call costs more than copying a short ASCII string does.
  let index = 0;
  if (text.length <= 64) {
    for (let code; index < text.length && (code = text.charCodeAt(index)) < 0x80; index++) {
      bytes[at + index] = code;
    }
  }
  return at + (index === text.length ? index : encoder.encodeInto(text, bytes.subarray(at)).written);
}

/** Copies bytes and returns the end of the copy. Short runs avoid the view that `set` needs. */
export function copyBytes(to: Uint8Array, at: number, from: Uint8Array, start: number, end: number): number {
  if (end - start > 48) to.set(from.subarray(start, end), at);
  else for (let index = start, next = at; index < end; index++) to[next++] = from[index];
  return at + end - start;
}

/** The longest text that `writeInteger` makes. */
export const enum Digits {
  Max = 17,
}

/** Writes a safe integer in decimal and returns its end. */
export function writeInteger(bytes: Uint8Array, at: number, integer: number): number {
  if (integer < 0) bytes[at++] = 0x2d;
  const size = Math.abs(integer);
  if (size < 1e9) return writeDigits(bytes, at, size | 0, digitCount(size | 0));
  const high = Math.floor(size / 1e9) | 0;
  return writeDigits(bytes, writeDigits(bytes, at, high, digitCount(high)), (size - high * 1e9) | 0, 9);
}

function digitCount(small: number): number {
  let count = 1;
  for (let bound = 10; bound <= small; bound *= 10) count++;
  return count;
}

/** Writes the last `count` digits of a 31-bit integer, padded with zeros, and returns their end. */
export function writeDigits(bytes: Uint8Array, at: number, small: number, count: number): number {
  for (let index = at + count - 1; index >= at; index--) {
    const rest = ((small >>> 0) / 10) >>> 0;
    bytes[index] = 0x30 + small - rest * 10;
    small = rest;
  }
  return at + count;
}

/** The shortest decimal that reads back as the same number, never with an exponent. */
export function plainDecimal(number: number): string {
  const text = String(number);
  const match = /^(-?)(\d)\.?(\d*)e([+-]\d+)$/.exec(text);
  if (match === null) return text;
  const [, sign, first, rest, exponent] = match;
  const shift = Number(exponent);
  return sign + (shift < 0 ? `0.${"0".repeat(-shift - 1)}${first}${rest}` : first + rest.padEnd(shift, "0"));
}
