import { blockOf, Cells } from "./cells.js";
import { clearSlots, type Heap } from "./heap.js";
import { List } from "./list.js";

/**
 * What a slot holds: a plain number, a cell with a stored value, a cell with bytes that its state changes in
 * place, or a pointer to a list whose entries have these slots.
 */
export type Slot = "number" | "cell" | "bytes" | readonly Slot[];

export const numbers = (count: number): Slot[] => Array.from({ length: count }, () => "number");

export interface ListSlot {
  slot: number;
  list: List;
  entries: Layout;
}

/** A run of slots. Knowing what each holds is enough to free, measure or store any state. */
export class Layout {
  readonly width: number;
  readonly contents: ("number" | "cell" | ListSlot)[];
  /** Whether every slot is a plain number. */
  readonly isFlat: boolean;
  readonly cells: Cells;
  private readonly heap: Heap;
  private readonly cellSlots: number[];
  private readonly byteSlots: number[];
  private readonly lists: ListSlot[];

  constructor(heap: Heap, slots: readonly Slot[]) {
    const holding = (...kinds: Slot[]) => [...slots.keys()].filter((slot) => kinds.includes(slots[slot]));
    this.width = slots.length;
    this.contents = slots.map((content, slot) => {
      if (typeof content === "string") return content === "number" ? "number" : "cell";
      return { slot, list: new List(heap, content.length), entries: new Layout(heap, content) };
    });
    this.isFlat = holding("number").length === slots.length;
    this.cells = new Cells(heap);
    this.heap = heap;
    this.cellSlots = holding("cell", "bytes");
    this.byteSlots = holding("bytes");
    this.lists = this.contents.filter((content) => typeof content === "object");
  }

  /** The bytes of the heap blocks that the slots own. */
  heapBytes(f64: Float64Array, at: number): number {
    let bytes = 0;
    for (const slot of this.cellSlots) bytes += this.heap.bytesOf(blockOf(f64[at + slot]));
    for (const { slot, list, entries } of this.lists) {
      bytes += this.heap.bytesOf(f64[at + slot]);
      if (entries.isFlat) continue;
      list.open(f64, at + slot);
      for (let entry = 0; entry < list.length; entry++)
        bytes += entries.heapBytes(list.f64, list.entry(entry));
    }
    return bytes;
  }

  isEmpty(f64: Float64Array, at: number): boolean {
    for (let slot = 0; slot < this.width; slot++) if (f64[at + slot] !== 0) return false;
    return true;
  }

  /** Frees all that the slots own, and zeroes them. */
  release(f64: Float64Array, at: number): void {
    const { cellSlots, lists } = this;
    for (let index = 0; index < cellSlots.length; index++) this.cells.release(f64, at + cellSlots[index]);
    for (let index = 0; index < lists.length; index++) {
      const { slot, list, entries } = lists[index];
      if (entries.isFlat) continue;
      list.open(f64, at + slot);
      for (let entry = 0; entry < list.length; entry++) entries.release(list.f64, list.entry(entry));
    }
    this.releaseMerged(f64, at);
  }

  /** Like `release`, for a merged state, which owns its lists and bytes but borrows its stored values. */
  releaseMerged(f64: Float64Array, at: number): void {
    const { lists, byteSlots } = this;
    for (let index = 0; index < byteSlots.length; index++) this.cells.release(f64, at + byteSlots[index]);
    for (let index = 0; index < lists.length; index++) lists[index].list.free(f64, at + lists[index].slot);
    clearSlots(f64, at, this.width);
  }
}
