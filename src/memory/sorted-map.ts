import { clearSlots, copySlots, type Heap, slotOf } from "./heap.js";
import { List } from "./list.js";

/** The slots of a map's entry. A set has only the first, a tally the first two. */
export const enum Entry {
  Key,
  Count,
  Cell,
}

const SCANNED_MAX = 8;

/**
 * A list kept in order of a numeric key. Against a hash table it wastes no space, merges in one pass,
 * and has one order whatever its history, so float sums over it come out the same after a restart.
 */
export class SortedMap extends List {
  /** The key that `upsert` looks for. It is a field because V8 would box a double argument. */
  key = Number.NaN;
  /** Whether the latest `upsert` added its entry. */
  wasAdded = false;

  /** The keys are spread evenly from zero up to one over this; 0 if nothing is known of them. */
  private readonly keyScale: number;

  /** `keyRange` is given if the keys are spread evenly below it, as hashes are. */
  constructor(heap: Heap, width: number, keyRange = Infinity) {
    super(heap, width);
    this.keyScale = 1 / keyRange;
  }

  /**
   * Where the entry for `key` is in `f64`, after adding it if there is room; -1 if it is new and there is none.
   * Finding an entry sets only `f64` and `length`; otherwise the map is left open.
   */
  upsert(owner: Float64Array, at: number, lengthMax = 2 ** 30): number {
    const { width, key } = this;
    const pointer = owner[at] | 0;
    const f64 = (this.f64 = this.heap.f64Of(pointer));
    const first = slotOf(pointer) + 1;
    const length = (this.length = f64[first - 1] | 0);
    const end = first + length * width;
    let entry = first;
    if (length > SCANNED_MAX) {
      entry += this.indexNear(f64, first) * width;
      while (entry > first && f64[entry] > key) entry -= width;
    }
    while (entry < end && f64[entry] < key) entry += width;
    this.wasAdded = false;
    if (entry < end && f64[entry] === key) return entry;
    this.open(owner, at);
    return length < lengthMax ? this.insert(owner, at, entry - first, lengthMax) : -1;
  }

  /** An index close to the key's. Even keys tell where to look, which saves most of a search's cache misses. */
  private indexNear(f64: Float64Array, first: number): number {
    const { length, width, key, keyScale } = this;
    if (keyScale > 0) {
      const guess = (key * keyScale * length) | 0;
      const better = guess + (((key - f64[first + guess * width]) * keyScale * length) | 0);
      return Math.max(0, Math.min(better, length - 1));
    }
    let low = 0;
    for (let span = length; span > SCANNED_MAX; span -= span >> 1) {
      if (f64[first + (low + (span >> 1)) * width] <= key) low += span >> 1;
    }
    return low;
  }

  private insert(owner: Float64Array, at: number, offset: number, lengthMax: number): number {
    const last = this.push(owner, at, lengthMax);
    const { f64, width } = this;
    const entry = this.block + 1 + offset;
    if (last - entry > 32) f64.copyWithin(entry + width, entry, last);
    else for (let slot = last - 1; slot >= entry; slot--) f64[slot + width] = f64[slot];
    clearSlots(f64, entry, width);
    f64[entry] = this.key;
    this.wasAdded = true;
    return entry;
  }

  /** Adds another map's entries and counts to the owner's. Cells are borrowed, not copied. */
  merge(owner: Float64Array, at: number, otherOwner: Float64Array, otherAt: number): void {
    const { heap, width } = this;
    const { f64: b, block: blockB, length: lengthB } = this.open(otherOwner, otherAt);
    const { f64: a, block: blockA, length: lengthA } = this.open(owner, at);
    if (lengthB === 0) return;
    const pointer = heap.allocate(1 + (lengthA + lengthB) * width);
    const to = heap.pageOf(pointer).f64;
    const endA = blockA + 1 + lengthA * width;
    const endB = blockB + 1 + lengthB * width;
    let nextA = blockA + 1;
    let nextB = blockB + 1;
    let next = slotOf(pointer) + 1;
    while (nextA < endA && nextB < endB) {
      const key = b[nextB];
      while (nextA < endA && a[nextA] < key) for (let slot = 0; slot < width; slot++) to[next++] = a[nextA++];
      for (let slot = 0; slot < width; slot++) to[next++] = b[nextB++];
      if (nextA < endA && a[nextA] === key) {
        if (width > Entry.Count) to[next - width + Entry.Count] += a[nextA + Entry.Count];
        nextA += width;
      }
    }
    copySlots(to, next, a, nextA, endA - nextA);
    copySlots(to, next, b, nextB, endB - nextB);
    to[slotOf(pointer)] = (next + (endA - nextA) + (endB - nextB) - slotOf(pointer) - 1) / width;
    this.free(owner, at);
    owner[at] = pointer;
    this.open(owner, at);
  }
}
