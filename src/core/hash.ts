import { Kind, type Value } from "./value.js";

/** A bijection on 32 bits in which every input bit reaches every output bit. */
export function mix32(bits: number): number {
  bits = Math.imul(bits ^ (bits >>> 16), 0x7feb352d);
  bits = Math.imul(bits ^ (bits >>> 15), 0x846ca68b);
  return bits ^ (bits >>> 16);
}

/** Every hash of a value is below this. */
export const HASH_RANGE = 2 ** 53;

const float = new DataView(new ArrayBuffer(8));

/**
 * Sets `value.hash` to 53 well-mixed bits, as an integer that a double holds exactly. Equal values hash
 * alike, 5 and 5.0 included. Sketches store these hashes, so this function is part of the data format.
 */
export function hashValue(value: Value): void {
  let low: number;
  let high: number;
  if (value.kind & Kind.Spanned) {
    const { bytes, start, end } = value;
    low = value.kind;
    high = end - start;
    let at = start;
    for (; at + 4 <= end; at += 4) {
      const word = bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24);
      const mixed = (mix32(low ^ word) + high) | 0;
      high = low ^ Math.imul(word, 0x9e3779b1) ^ ((mixed << 13) | (mixed >>> 19));
      low = mixed;
    }
    let tail = 0;
    for (; at < end; at++) tail = (tail << 8) | bytes[at];
    low ^= tail;
  } else {
    float.setFloat64(0, value.num + 0, true);
    low = float.getInt32(0, true);
    high = float.getInt32(4, true) ^ (value.kind === Kind.Bool ? 0x7ff80001 : 0);
  }
  high ^= mix32(low + 0x6a09e667);
  low ^= mix32(high + 0x3c6ef372);
  high ^= mix32(low + 0x510e527f);
  value.hash = (high >>> 11) * 2 ** 32 + (low >>> 0);
}
