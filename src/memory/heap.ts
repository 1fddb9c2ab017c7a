/**
 * An allocator for everything that grows, outside the JavaScript heap.
 *
 * Memory is a set of pages that never move. A page holds blocks of one size class, and goes back to a
 * common pool when its last block is freed, so entities that outgrow a class together leave no waste
 * behind. A block too large for any class gets a page of its own. Sizes are in slots of 8 bytes.
 *
 * A pointer is `page << 14 | slot >> 1`: 31 bits, which V8 never boxes, for 32 GiB. Pointer 0 is null,
 * and reads as a block of no size whose first slot is 0.
 */
import assert from "node:assert";

const enum Address {
  OffsetBits = 14,
  OffsetMask = (1 << OffsetBits) - 1,
  PageSlots = 2 << OffsetBits,
  PagesMax = 1 << (31 - OffsetBits),
  ClassSlotsMax = PageSlots / 2,
}

export const HEAP_BYTES_MAX = Address.PagesMax * Address.PageSlots * 8;
const POOLED_PAGES_MAX = 64;

/** For each even size, its class's size: four classes to a doubling. */
const CLASS_SLOTS = Uint16Array.from({ length: Address.ClassSlotsMax / 2 + 1 }, (_, pairs) => {
  const step = Math.max(1, 1 << Math.max(0, 29 - Math.clz32(pairs)));
  return 2 * Math.ceil(pairs / step) * step;
});

/** Zeroed memory, seen three ways. */
export class Slots {
  readonly f64: Float64Array;
  readonly i32: Int32Array;
  readonly u8: Uint8Array;

  constructor(count: number) {
    this.f64 = new Float64Array(count);
    this.i32 = new Int32Array(this.f64.buffer);
    this.u8 = new Uint8Array(this.f64.buffer);
  }
}

export class Page extends Slots {
  readonly id: number;
  blockSlots = 0;
  liveBlocks = 0;
  /** The first slot never handed out. Slots beyond it are untouched, and so cost no resident memory. */
  fresh = 0;
  /** The latest freed block, or -1. Each freed block holds the one before. */
  freed = -1;
  /** Its place among its class's pages that have room, or -1. */
  openIndex = -1;

  constructor(id: number, slots: number) {
    super(slots);
    this.id = id;
  }
}

/** The index of a block's first slot in its page. */
export const slotOf = (pointer: number): number => (pointer & Address.OffsetMask) << 1;

export class Heap {
  /** Bytes in live blocks. */
  usedBytes = 0;
  /** Bytes in freed blocks of pages that are still in use. */
  freedBytes = 0;
  /** Bytes in pages that hold a live block or stand ready for their class. */
  pageBytes = 0;
  /** Set while memory is at its limit. Allocating still works, but whatever is optional should not. */
  isScarce = false;
  /** Set while it is scarce only for counting what was freed, which may be used again. */
  mayReuse = false;
  private readonly pages: Page[] = [new Page(0, 2)];
  /** The same pages' `f64`, one cache miss closer. */
  private readonly pageSlots = [this.pages[0].f64];
  private readonly vacantIds: number[] = [];
  private readonly pool: Page[] = [];
  /** Pages with room, by half their class's size. */
  private readonly open: (Page[] | undefined)[] = Array.from(CLASS_SLOTS, () => undefined);

  pageOf(pointer: number): Page {
    return this.pages[pointer >>> Address.OffsetBits];
  }

  f64Of(pointer: number): Float64Array {
    return this.pageSlots[pointer >>> Address.OffsetBits];
  }

  /** A block's first slot. Reading it brings the block into the cache. */
  peek(pointer: number): number {
    return this.pageSlots[pointer >>> Address.OffsetBits][(pointer & Address.OffsetMask) << 1];
  }

  bytesOf(pointer: number): number {
    // Callers read the pointer from a slot, and a double would make V8 recompile `pageOf` for the worse.
    return this.pageOf(pointer | 0).blockSlots * 8;
  }

  /** A block of at least `slots`, with whatever it held before. */
  allocate(slots: number): number {
    if (slots > Address.ClassSlotsMax) return this.take(this.addPage(slots, slots));
    const blockSlots = CLASS_SLOTS[(slots + 1) >> 1];
    const open = (this.open[blockSlots >> 1] ??= []);
    if (open.length === 0) this.markOpen(this.addPage(Address.PageSlots, blockSlots));
    const page = open[open.length - 1];
    const pointer = this.take(page);
    if (page.freed < 0 && page.fresh + blockSlots > Address.PageSlots) this.markClosed(page);
    return pointer;
  }

  free(pointer: number): void {
    const page = this.pageOf(pointer);
    const slot = slotOf(pointer);
    page.f64[slot] = page.freed;
    page.freed = slot;
    page.liveBlocks--;
    this.usedBytes -= page.blockSlots * 8;
    this.freedBytes += page.blockSlots * 8;
    if (page.blockSlots > Address.ClassSlotsMax) return this.removePage(page);
    if (page.openIndex < 0) this.markOpen(page);
    // A class keeps its last page, or a block that comes and goes would fetch one every time.
    if (page.liveBlocks === 0 && this.openPages(page).length > 1) {
      this.markClosed(page);
      this.removePage(page);
    }
  }

  private take(page: Page): number {
    let slot = page.freed;
    if (slot >= 0) {
      page.freed = page.f64[slot] | 0;
      this.freedBytes -= page.blockSlots * 8;
    } else {
      slot = page.fresh;
      page.fresh += page.blockSlots;
    }
    page.liveBlocks++;
    this.usedBytes += page.blockSlots * 8;
    return (page.id << Address.OffsetBits) | (slot >> 1);
  }

  private openPages(page: Page): Page[] {
    return this.open[page.blockSlots >> 1]!;
  }

  private markOpen(page: Page): void {
    page.openIndex = this.openPages(page).push(page) - 1;
  }

  private markClosed(page: Page): void {
    const open = this.openPages(page);
    const last = open.pop()!;
    if (last !== page) open[(last.openIndex = page.openIndex)] = last;
    page.openIndex = -1;
  }

  private addPage(slots: number, blockSlots: number): Page {
    const page =
      (slots === Address.PageSlots ? this.pool.pop() : undefined) ??
      new Page(this.vacantIds.pop() ?? this.pages.length, slots);
    assert(page.id < Address.PagesMax, "admission must keep the heap within its address space");
    this.pages[page.id] = page;
    this.pageSlots[page.id] = page.f64;
    this.pageBytes += slots * 8;
    page.blockSlots = blockSlots;
    page.fresh = 0;
    page.freed = -1;
    return page;
  }

  private removePage(page: Page): void {
    this.pageBytes -= page.u8.length;
    this.freedBytes -= page.fresh * 8;
    if (page.f64.length === Address.PageSlots && this.pool.length < POOLED_PAGES_MAX) this.pool.push(page);
    else {
      this.pages[page.id] = this.pages[0];
      this.pageSlots[page.id] = this.pageSlots[0];
      this.vacantIds.push(page.id);
    }
  }
}

/** Copies slots that hold numbers. Overlapping runs must move towards the front. */
export function copySlots(
  to: Float64Array,
  at: number,
  from: Float64Array,
  start: number,
  count: number,
): void {
  if (count > 48) to.set(from.subarray(start, start + count), at);
  else for (let index = 0; index < count; index++) to[at + index] = from[start + index];
}

export function clearSlots(f64: Float64Array, at: number, count: number): void {
  if (count > 48) f64.fill(0, at, at + count);
  else for (let index = 0; index < count; index++) f64[at + index] = 0;
}
