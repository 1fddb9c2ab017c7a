/**
 * Rows found by key. A row keeps its number for life, and starts with its key:
 *
 *     a key of up to 15 bytes    [length + 1] [bytes, padded with zeros]
 *     a longer key               [255] [heap pointer] [length], a word each
 *     a vacant row               [0] [the next vacant row], a word each
 *
 * The index is 256 open-addressed shards of (hash, row + 1) pairs. Each doubles on its own, so growing
 * never stalls a request for more than a 256th of the whole.
 */
import { copyBytes } from "../core/text.js";
import { Kind, type Value } from "../core/value.js";
import { clearSlots, type Heap, slotOf } from "./heap.js";
import { type Key, KeyForm } from "./key.js";
import { Rows } from "./rows.js";

export const enum KeyedRow {
  KeySlots = KeyForm.InlineWords / 2,
}

const enum LongKey {
  Marker = 255,
  Pointer = 1,
  Length = 2,
}

const SHARDS = 256;
const EMPTY_SHARD = new Int32Array(2);

export class KeyedRows {
  readonly rows: Rows;
  /** How many rows are in use. */
  size = 0;
  /** One past the highest row ever used. */
  extent = 0;
  private readonly heap: Heap;
  private readonly shards: Int32Array[] = Array.from({ length: SHARDS }, () => EMPTY_SHARD);
  private readonly shardSizes = new Int32Array(SHARDS);
  private indexBytes = 0;
  private vacant = -1;

  /** `width` counts the key's slots. */
  constructor(heap: Heap, width: number) {
    this.heap = heap;
    this.rows = new Rows(width);
  }

  /** Bytes in the rows that are in use, and in the index. */
  get usedBytes(): number {
    return this.size * this.rows.width * 8 + this.indexBytes;
  }

  get vacantBytes(): number {
    return (this.extent - this.size) * this.rows.width * 8;
  }

  keyHeapBytes(row: number): number {
    const { i32 } = this.rows.page(row);
    const at = this.rows.at(row) << 1;
    return i32[at] === LongKey.Marker ? this.heap.bytesOf(i32[at + LongKey.Pointer]) : 0;
  }

  /** The key's row, or -1. */
  find(key: Key): number {
    const { hash } = key;
    const shard = this.shards[hash >>> 24];
    const mask = shard.length - 2;
    for (let at = (hash << 1) & mask; ; at = (at + 2) & mask) {
      const row = shard[at + 1] - 1;
      if (row < 0 || (shard[at] === hash && this.holds(row, key))) return row;
    }
  }

  private holds(row: number, key: Key): boolean {
    const { i32 } = this.rows.page(row);
    const at = this.rows.at(row) << 1;
    const { words, length } = key;
    if (length <= KeyForm.InlineBytesMax) {
      return (
        ((i32[at] ^ words[0]) |
          (i32[at + 1] ^ words[1]) |
          (i32[at + 2] ^ words[2]) |
          (i32[at + 3] ^ words[3])) ===
        0
      );
    }
    return (
      i32[at] === LongKey.Marker &&
      i32[at + LongKey.Length] === length &&
      this.holdsLong(i32[at + LongKey.Pointer], key)
    );
  }

  private holdsLong(pointer: number, { bytes, length }: Key): boolean {
    const { u8 } = this.heap.pageOf(pointer);
    const start = slotOf(pointer) * 8;
    for (let index = 0; index < length; index++) if (u8[start + index] !== bytes[index + 1]) return false;
    return true;
  }

  /** Gives a zeroed row to a key that has none. */
  add(key: Key): number {
    const reused = this.vacant >= 0;
    const row = reused ? this.vacant : this.extent++;
    const { i32 } = this.rows.page(row);
    const at = this.rows.at(row) << 1;
    if (reused) this.vacant = i32[at + 1];
    if (key.length <= KeyForm.InlineBytesMax) {
      for (let word = 0; word < KeyForm.InlineWords; word++) i32[at + word] = key.words[word];
    } else {
      const pointer = this.heap.allocate((key.length + 7) >> 3);
      copyBytes(this.heap.pageOf(pointer).u8, slotOf(pointer) * 8, key.bytes, 1, 1 + key.length);
      i32[at] = LongKey.Marker;
      i32[at + LongKey.Pointer] = pointer;
      i32[at + LongKey.Length] = key.length;
    }
    const shardIndex = key.hash >>> 24;
    // Three quarters full, at two words an entry.
    if (++this.shardSizes[shardIndex] * 8 > this.shards[shardIndex].length * 3) this.grow(shardIndex);
    place(this.shards[shardIndex], key.hash, row + 1);
    this.size++;
    return row;
  }

  private grow(shardIndex: number): void {
    const old = this.shards[shardIndex];
    const shard = new Int32Array(Math.max(16, 2 * old.length));
    for (let at = 0; at < old.length; at += 2) if (old[at + 1] !== 0) place(shard, old[at], old[at + 1]);
    this.indexBytes += shard.byteLength - (old === EMPTY_SHARD ? 0 : old.byteLength);
    this.shards[shardIndex] = shard;
  }

  isUsed(row: number): boolean {
    return this.rows.page(row).i32[this.rows.at(row) << 1] !== 0;
  }

  /** Points `into` at the bytes of a used row's key. */
  keyBytes(row: number, into: Value): void {
    const { i32, u8 } = this.rows.page(row);
    const at = this.rows.at(row) << 1;
    if (i32[at] !== LongKey.Marker) return into.setSpan(Kind.Bytes, u8, at * 4 + 1, at * 4 + u8[at * 4]);
    const pointer = i32[at + LongKey.Pointer];
    const start = slotOf(pointer) * 8;
    into.setSpan(Kind.Bytes, this.heap.pageOf(pointer).u8, start, start + i32[at + LongKey.Length]);
  }

  /** Vacates the key's row. What its other slots owned is the caller's to release first. */
  remove(row: number, { hash }: Key): void {
    const shard = this.shards[hash >>> 24];
    const mask = shard.length - 2;
    let hole = (hash << 1) & mask;
    while (shard[hole + 1] !== row + 1) hole = (hole + 2) & mask;
    // Pull later entries back over the hole, so that no probe meets a gap before its entry.
    for (let at = (hole + 2) & mask; shard[at + 1] !== 0; at = (at + 2) & mask) {
      if (((at - (shard[at] << 1)) & mask) < ((at - hole) & mask)) continue;
      shard[hole] = shard[at];
      shard[hole + 1] = shard[at + 1];
      hole = at;
    }
    shard[hole + 1] = 0;
    this.shardSizes[hash >>> 24]--;
    this.size--;

    const { f64, i32 } = this.rows.page(row);
    const at = this.rows.at(row);
    if (i32[at << 1] === LongKey.Marker) this.heap.free(i32[(at << 1) + LongKey.Pointer]);
    clearSlots(f64, at, this.rows.width);
    i32[(at << 1) + 1] = this.vacant;
    this.vacant = row;
  }
}

function place(shard: Int32Array, hash: number, entry: number): void {
  const mask = shard.length - 2;
  let at = (hash << 1) & mask;
  while (shard[at + 1] !== 0) at = (at + 2) & mask;
  shard[at] = hash;
  shard[at + 1] = entry;
}
