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

const LONG_BYTES = 64;
const BLOCK_WORDS = 4;
/** Long text is copied here piece by piece, since only an aligned copy can be read a word at a time. */
const PIECE = new Int32Array(1024);
const PIECE_BYTES = new Uint8Array(PIECE.buffer);
const LANES = new Int32Array(2);

const rotate = (bits: number, count: number): number => (bits << count) | (bits >>> (32 - count));
const absorb = (lane: number, word: number): number =>
  Math.imul(rotate((lane + Math.imul(word, 0x85ebca77)) | 0, 13), 0x9e3779b1);

/**
 * Hashes whole blocks into `LANES`, and returns where they end. Four lanes with xxHash's round keep the multiplier
 * busy, and each takes in its neighbour, so that a difference in any word reaches more than 32 bits of state.
 */
function hashBlocks(bytes: Uint8Array, start: number, end: number): number {
  let a = 1,
    b = 2,
    c = 3,
    d = 4;
  end -= (end - start) % (4 * BLOCK_WORDS);
  for (let at = start; at < end; at += PIECE_BYTES.length) {
    const size = Math.min(end - at, PIECE_BYTES.length);
    PIECE_BYTES.set(bytes.subarray(at, at + size));
    for (let word = 0; word < size >> 2; word += BLOCK_WORDS) {
      a = absorb(a, PIECE[word]);
      b = absorb(b, PIECE[word + 1]);
      c = absorb(c, PIECE[word + 2]);
      d = absorb(d, PIECE[word + 3]);
      a = (a + rotate(b, 7)) | 0;
      c = (c + rotate(d, 11)) | 0;
      b ^= c;
      d ^= a;
    }
  }
  LANES[0] = mix32(a + mix32(b)) ^ mix32(c - mix32(d));
  LANES[1] = mix32(d + mix32(c)) ^ mix32(b - mix32(a));
  return end;
}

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
    if (end - start >= LONG_BYTES) {
      at = hashBlocks(bytes, start, end);
      low ^= LANES[0];
      high ^= LANES[1];
    }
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
