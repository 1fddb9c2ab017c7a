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

/** The room that `writeInteger` needs. It writes whole words, so it may touch three bytes beyond its end. */
export const enum Digits {
  Max = 20,
}

const ZEROS = 0x30303030;

/** The four digits of a number below 10,000, one in each byte and the first in the lowest. It has no branch. */
function fourDigits(small: number): number {
  const hundreds = Math.imul(small, 5243) >> 19;
  const pairs = hundreds | ((small - Math.imul(hundreds, 100)) << 16);
  const tens = (Math.imul(pairs, 103) >> 10) & 0x000f000f;
  return tens | ((pairs - Math.imul(tens, 10)) << 8);
}

/** Writes a number below 10,000 as four digits. */
export function writeFourDigits(view: DataView, at: number, small: number): number {
  view.setInt32(at, fourDigits(small) | ZEROS, true);
  return at + 4;
}

export function writeEightDigits(view: DataView, at: number, small: number): number {
  const high = ((small >>> 0) / 10_000) >>> 0;
  return writeFourDigits(view, writeFourDigits(view, at, high), small - Math.imul(high, 10_000));
}

function writeSmall(view: DataView, at: number, small: number): number {
  const digits = fourDigits(small);
  // The last digit always counts, so that zero has one.
  const counted = digits | (1 << 24);
  const zeroBits = (31 - Math.clz32(counted & -counted)) & ~7;
  view.setInt32(at, (digits | ZEROS) >> zeroBits, true);
  return at + 4 - (zeroBits >> 3);
}

/** Writes a number below 10^8. */
function writeMedium(view: DataView, at: number, small: number): number {
  if (small < 10_000) return writeSmall(view, at, small);
  const high = ((small >>> 0) / 10_000) >>> 0;
  return writeFourDigits(view, writeSmall(view, at, high), small - Math.imul(high, 10_000));
}

/** Writes a safe integer in decimal and returns its end. */
export function writeInteger(view: DataView, at: number, integer: number): number {
  if (integer < 0) view.setUint8(at++, 0x2d);
  const size = Math.abs(integer);
  if (size < 1e8) return writeMedium(view, at, size | 0);
  const high = Math.floor(size / 1e8) | 0;
  return writeEightDigits(view, writeMedium(view, at, high), (size - high * 1e8) | 0);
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
