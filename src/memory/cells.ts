/**
 * A cell is any value in one slot.
 *
 * A number is itself. Everything else is an integer tag scaled down by 2^-1020, into a range so close to
 * zero that real data hardly visits it (a number that does is boxed like a string):
 *
 *     0                    empty, so that fresh memory needs no setting up
 *     1, 2, 3              the number zero, false, true
 *     8 + length + 16 * b  text of up to six bytes, which are the digits of b in base 256
 *     -pointer             a heap block: [512 * length + kind] [the number, if it has one] [bytes]
 */
import { copyBytes } from "../core/text.js";
import { Kind, type Value } from "../core/value.js";
import { type Heap, slotOf } from "./heap.js";

const SHRINK = 2 ** -1020;
const EXPAND = 2 ** 1020;
const PLAIN_MIN = 2 ** -960;

const enum Tag {
  Zero = 1,
  False = 2,
  ShortText = 8,
  ShortBytesMax = 6,
}

/** The pointer in a cell, or 0 if it needs no block. */
export const blockOf = (cell: number): number => (cell < 0 && cell > -PLAIN_MIN ? (-cell * EXPAND) | 0 : 0);

/** Whether the cell holds a number, and compares with other such cells as the numbers do. */
export const ordersAsNumber = (cell: number): boolean =>
  Math.abs(cell) >= PLAIN_MIN || cell === Tag.Zero * SHRINK;

export class Cells {
  private readonly heap: Heap;

  constructor(heap: Heap) {
    this.heap = heap;
  }

  /** Replaces what the cell held with a usable value. */
  store(f64: Float64Array, at: number, value: Value): void {
    if (value.kind === Kind.Text && this.overwrite(blockOf(f64[at]), value)) return;
    this.release(f64, at);
    if (value.kind & (Kind.Int | Kind.Float) && Math.abs(value.num) >= PLAIN_MIN) f64[at] = value.num;
    else this.storeTagged(f64, at, value);
  }

  /** One id mostly replaces another of its length, and can take over its block. */
  private overwrite(pointer: number, { bytes, start, end }: Value): boolean {
    const { f64, u8, blockSlots } = this.heap.pageOf(pointer);
    const spareBytes = (blockSlots - 1) * 8 - (end - start);
    if (spareBytes >>> 0 >= 16 || end - start <= Tag.ShortBytesMax) return false;
    f64[slotOf(pointer)] = (end - start) * 512 + Kind.Text;
    copyBytes(u8, (slotOf(pointer) + 1) * 8, bytes, start, end);
    return true;
  }

  private storeTagged(f64: Float64Array, at: number, value: Value): void {
    const { kind, bytes, start } = value;
    const length = kind & Kind.Spanned ? value.end - start : 0;
    if (kind === Kind.Text && length <= Tag.ShortBytesMax) {
      let digits = 0;
      for (let index = length - 1; index >= 0; index--) digits = digits * 256 + bytes[start + index];
      f64[at] = (digits * 16 + Tag.ShortText + length) * SHRINK;
    } else if (kind === Kind.Bool) f64[at] = (Tag.False + value.num) * SHRINK;
    else if (kind & Kind.Numeric && value.num === 0) f64[at] = Tag.Zero * SHRINK;
    else {
      const pointer = this.box(f64, at, kind, length);
      const page = this.heap.pageOf(pointer);
      let content = slotOf(pointer) + 1;
      if (kind & Kind.Numeric) page.f64[content++] = value.num;
      copyBytes(page.u8, content * 8, bytes, start, start + length);
    }
  }

  /** Fills an empty cell with zero bytes, for a state to change in place through `into`. */
  storeZeros(f64: Float64Array, at: number, length: number, into: Value): void {
    this.box(f64, at, Kind.Bytes, length);
    this.load(f64, at, into);
    into.bytes.fill(0, into.start, into.end);
  }

  private box(f64: Float64Array, at: number, kind: Kind, length: number): number {
    const pointer = this.heap.allocate((kind & Kind.Numeric ? 2 : 1) + ((length + 7) >> 3));
    this.heap.pageOf(pointer).f64[slotOf(pointer)] = length * 512 + kind;
    f64[at] = -pointer * SHRINK;
    return pointer;
  }

  /** Loads the cell, as null if it is empty. A whole number comes back as an integer. */
  load(f64: Float64Array, at: number, into: Value): void {
    const cell = f64[at];
    if (Math.abs(cell) < PLAIN_MIN) return this.loadTagged(f64, at, into);
    into.kind = Number.isSafeInteger(cell) ? Kind.Int : Kind.Float;
    into.num = cell;
  }

  private loadTagged(f64: Float64Array, at: number, into: Value): void {
    const tag = f64[at] * EXPAND;
    if (tag < 0) {
      const pointer = -tag | 0;
      const page = this.heap.pageOf(pointer);
      let content = slotOf(pointer);
      const header = page.f64[content++];
      if (header & Kind.Numeric) into.num = page.f64[content++];
      into.setSpan(header & 511, page.u8, content * 8, content * 8 + ((header / 512) | 0));
    } else if (tag >= Tag.ShortText) {
      const bytes = into.scratch(Tag.ShortBytesMax);
      const low = (tag / 16) & 0xffffff;
      const high = (tag / 2 ** 28) | 0;
      for (let index = 0; index < 3; index++) {
        bytes[index] = low >> (8 * index);
        bytes[index + 3] = high >> (8 * index);
      }
      into.setSpan(Kind.Text, bytes, 0, tag & 7);
    } else if (tag === 0) into.setNull();
    else if (tag === Tag.Zero) into.setInt(0);
    else into.setBool(tag !== Tag.False);
  }

  /** Empties the cell and frees its block, if it has one. */
  release(f64: Float64Array, at: number): void {
    const pointer = blockOf(f64[at]);
    if (pointer !== 0) this.heap.free(pointer);
    f64[at] = 0;
  }
}
