import { Cells } from "./cells.js";
import { clearSlots, type Heap } from "./heap.js";
import { List } from "./list.js";

/**
 * What a slot holds: a plain number, a cell with a stored value, a cell with bytes that its state changes in
 * place, or a pointer to a list whose entries have these slots.
 */
export type Slot = "number" | "cell" | "bytes" | readonly Slot[];

export const numbers = (count: number): Slot[] => Array.from({ length: count }, () => "number");

/** A run of slots. Knowing what each holds is enough to free, measure or store any state. */
export class Layout {
  readonly width: number;
  readonly numberSlots: number[] = [];
  readonly cellSlots: number[] = [];
  readonly lists: { slot: number; list: List; entries: Layout }[] = [];
  readonly cells: Cells;
  private readonly byteSlots: number[] = [];

  constructor(heap: Heap, slots: readonly Slot[]) {
    this.width = slots.length;
    this.cells = new Cells(heap);
    for (const [slot, content] of slots.entries()) {
      if (content === "number") this.numberSlots.push(slot);
      else if (typeof content === "string") this.cellSlots.push(slot);
      else
        this.lists.push({ slot, list: new List(heap, content.length), entries: new Layout(heap, content) });
      if (content === "bytes") this.byteSlots.push(slot);
    }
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
      if (entries.numberSlots.length === entries.width) continue;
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
