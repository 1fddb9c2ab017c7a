import { clearSlots, copySlots, type Heap, slotOf } from "./heap.js";

const NO_SLOTS = new Float64Array(0);

/**
 * A cursor over lists of fixed-width entries. A list is a ring in one heap block, after a header slot
 * that holds `length + 2^32 * head`. Its owner is the slot that holds its pointer, 0 while it is empty;
 * methods that may move the list take the owner, and update it.
 */
export class List {
  readonly width: number;
  /** The page that holds the open list's entries. */
  f64: Float64Array = NO_SLOTS;
  length = 0;
  protected readonly heap: Heap;
  protected block = 0;
  private head = 0;
  private capacity = 0;

  constructor(heap: Heap, width: number) {
    this.heap = heap;
    this.width = width;
  }

  open(owner: Float64Array, at: number): this {
    const pointer = owner[at] | 0;
    const page = this.heap.pageOf(pointer);
    const header = page.f64[slotOf(pointer)];
    this.f64 = page.f64;
    this.block = slotOf(pointer);
    this.length = header | 0;
    this.head = (header / 2 ** 32) | 0;
    this.capacity = pointer === 0 ? 0 : ((page.blockSlots - 1) / this.width) | 0;
    return this;
  }

  /** Where an entry starts in `f64`. */
  entry(index: number): number {
    const position = this.head + index;
    return this.block + 1 + (position >= this.capacity ? position - this.capacity : position) * this.width;
  }

  /** How many entries from this one on lie side by side, before the list ends or the ring wraps. */
  runFrom(index: number): number {
    const position = this.head + index;
    return Math.min(this.length - index, position < this.capacity ? this.capacity - position : this.capacity);
  }

  /** Adds a zeroed entry to the open list, which never grows past `lengthMax`, and returns where it is. */
  push(owner: Float64Array, at: number, lengthMax = 2 ** 30): number {
    if (this.length === this.capacity) this.reserve(owner, at, Math.min(lengthMax, this.grownLength()));
    const entry = this.entry(this.length);
    this.setLength(this.length + 1);
    clearSlots(this.f64, entry, this.width);
    return entry;
  }

  /** Drops the first entry. What it owned is the caller's to release. */
  shift(): void {
    this.head = this.head + 1 === this.capacity ? 0 : this.head + 1;
    this.setLength(this.length - 1);
  }

  /** Moves the first entry, as it is, to the end, and returns where it is. */
  rotate(): number {
    const last = this.entry(this.length === this.capacity ? 0 : this.length);
    copySlots(this.f64, last, this.f64, this.entry(0), this.width);
    this.length++;
    this.shift();
    return last;
  }

  /** Frees the open list's block. What its entries owned is the caller's to release. */
  free(owner: Float64Array, at: number): void {
    if (owner[at] !== 0) this.heap.free(owner[at] | 0);
    owner[at] = 0;
    this.length = this.capacity = this.head = 0;
  }

  setLength(length: number): void {
    this.length = length;
    this.f64[this.block] = length + this.head * 2 ** 32;
  }

  private grownLength(): number {
    return this.length < 16 ? Math.max(1, 2 * this.length) : this.length + (this.length >> 1);
  }

  /** Moves the open list to a block with room for `capacity` entries. */
  reserve(owner: Float64Array, at: number, capacity: number): void {
    const { f64, block, length, width, head } = this;
    const beforeWrap = Math.min(length, this.capacity - head) * width;
    const old = owner[at] | 0;
    const pointer = this.heap.allocate(1 + capacity * width);
    const to = this.heap.pageOf(pointer).f64;
    const start = slotOf(pointer);
    to[start] = length;
    copySlots(to, start + 1, f64, block + 1 + head * width, beforeWrap);
    copySlots(to, start + 1 + beforeWrap, f64, block + 1, length * width - beforeWrap);
    if (old !== 0) this.heap.free(old);
    owner[at] = pointer;
    this.open(owner, at);
  }
}
