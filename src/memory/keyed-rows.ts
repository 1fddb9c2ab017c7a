/**
 * Rows found by key. A row keeps its number for life, and starts with its key:
 *
 *     a key of one block   the block, whose last word is never zero
 *     a longer key         [heap pointer] [length] [0] [-1], a word each
 *     a vacant row         [the next vacant row] [0] [0] [0]
 */
import { Kind, type Value } from "../core/value.js";
import { clearSlots, type Heap, slotOf } from "./heap.js";
import { type Key, KeyForm } from "./key.js";
import { KeyIndex } from "./key-index.js";
import { Rows } from "./rows.js";

export const enum KeyedRow {
  KeySlots = KeyForm.BlockWords / 2,
}

const enum Word {
  Pointer,
  Length,
  Last = 3,
}

const LONG_KEY = -1;

export class KeyedRows {
  readonly rows: Rows;
  /** How many rows are in use. */
  size = 0;
  /** One past the highest row ever used. */
  extent = 0;
  protected readonly heap: Heap;
  private readonly index = new KeyIndex();
  private vacant = -1;

  /** `width` counts the key's slots. */
  constructor(heap: Heap, width: number) {
    this.heap = heap;
    this.rows = new Rows(width);
  }

  /** Bytes in the rows that are in use, and in the index. */
  get usedBytes(): number {
    return this.size * this.rows.width * 8 + this.index.bytes;
  }

  get vacantBytes(): number {
    return (this.extent - this.size) * this.rows.width * 8;
  }

  /** The key's row, or -1. */
  find(key: Key): number {
    const { hash } = key;
    const pairs = this.index.arrayOf(hash);
    const mask = pairs.length - 2;
    for (let at = (hash << 1) & mask; ; at = (at + 2) & mask) {
      const row = pairs[at + 1] - 1;
      if (row < 0 || (pairs[at] === hash && this.holds(row, key))) return row;
    }
  }

  /**
   * Reads the index and the row that `find` would for each hash, and overwrites the hashes. The loops that miss the
   * cache are short and free of branches, so that the processor has many of their reads under way at once.
   */
  warm(hashes: Int32Array, count: number): void {
    // V8 drops a read whose value is unused.
    hashes[0] = this.index.guessRows(hashes, count) ^ this.rows.warm(hashes, count);
  }

  private holds(row: number, key: Key): boolean {
    const { i32 } = this.rows.page(row);
    const at = this.rows.at(row) << 1;
    const { words } = key;
    if (key.length >= KeyForm.BlockBytes) return this.holdsLong(i32, at, key);
    return (
      i32[at] === words[0] && i32[at + 1] === words[1] && i32[at + 2] === words[2] && i32[at + 3] === words[3]
    );
  }

  private holdsLong(row: Int32Array, at: number, { words, length }: Key): boolean {
    if (row[at + Word.Last] !== LONG_KEY || row[at + Word.Length] !== length) return false;
    const { i32 } = this.heap.pageOf(row[at + Word.Pointer]);
    const start = slotOf(row[at + Word.Pointer]) << 1;
    for (let word = 0; word << 2 < length; word++) if (i32[start + word] !== words[word]) return false;
    return true;
  }

  /** Gives a zeroed row to a key that has none. */
  add(key: Key): number {
    const { words, length } = key;
    const reused = this.vacant >= 0;
    const row = reused ? this.vacant : this.extent++;
    const { i32 } = this.rows.page(row);
    const at = this.rows.at(row) << 1;
    if (reused) this.vacant = i32[at];
    if (length < KeyForm.BlockBytes) {
      for (let word = 0; word < KeyForm.BlockWords; word++) i32[at + word] = words[word];
    } else {
      const pointer = this.heap.allocate((length + 7) >> 3);
      const block = this.heap.pageOf(pointer).i32;
      for (let word = 0; word << 2 < length; word++) block[(slotOf(pointer) << 1) + word] = words[word];
      i32[at + Word.Pointer] = pointer;
      i32[at + Word.Length] = length;
      i32[at + Word.Last] = LONG_KEY;
    }
    this.size++;
    this.index.add(key.hash, row);
    return row;
  }

  /** Readies a store that is still empty for about this many keys. */
  expect(count: number): void {
    this.index.expect(count);
  }

  isUsed(row: number): boolean {
    return this.rows.page(row).i32[(this.rows.at(row) << 1) + Word.Last] !== 0;
  }

  /** The heap block of a row's key, or 0. */
  private keyBlock(row: number): number {
    const { i32 } = this.rows.page(row);
    const at = this.rows.at(row) << 1;
    return i32[at + Word.Last] === LONG_KEY ? i32[at + Word.Pointer] : 0;
  }

  keyHeapBytes(row: number): number {
    return this.heap.bytesOf(this.keyBlock(row));
  }

  /** Points `into` at the bytes of a used row's key. */
  keyBytes(row: number, into: Value): void {
    const { i32, u8 } = this.rows.page(row);
    const at = this.rows.at(row) << 1;
    const pointer = this.keyBlock(row);
    const start = pointer === 0 ? at * 4 : slotOf(pointer) * 8;
    const length = pointer === 0 ? (i32[at + Word.Last] >>> 24) - 1 : i32[at + Word.Length];
    into.setSpan(Kind.Bytes, pointer === 0 ? u8 : this.heap.pageOf(pointer).u8, start, start + length);
  }

  /** Vacates the key's row. What its other slots owned is the caller's to release first. */
  remove(row: number, { hash }: Key): void {
    this.index.remove(hash, row);
    this.size--;

    const { f64, i32 } = this.rows.page(row);
    const at = this.rows.at(row);
    if (this.keyBlock(row) !== 0) this.heap.free(this.keyBlock(row));
    clearSlots(f64, at, this.rows.width);
    i32[at << 1] = this.vacant;
    this.vacant = row;
  }
}
