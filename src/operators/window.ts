/**
 * The states of a row that share a window.
 *
 * The open bucket lives in the row, so most events touch nothing else. When time moves on it joins a ring
 * of closed buckets, unless no event counted in it. A read folds the live buckets, oldest first. Nothing is
 * ever subtracted, so a huge value leaves no trace when its bucket dies.
 *
 * A busy entity keeps the fold of its closed buckets. That is a prefix of the same fold, so results are
 * the same to the last bit with it or without.
 */
import { clearSlots, copySlots } from "../memory/heap.js";
import { Layout, numbers } from "../memory/layout.js";
import { List } from "../memory/list.js";
import { BUCKETS_PER_WINDOW, type Span } from "./clock.js";
import { Scope } from "./scope.js";
import type { Buckets, Runtime, State } from "./state.js";

export const enum Header {
  OpenBucket,
  /** A list of [bucket number, ...slots]. */
  Closed,
  /** A list of one entry: [the first bucket folded, ...slots]. */
  Folded,
  Slots,
}

/** With fewer closed buckets, folding them again is cheaper than the memory. */
const FOLDED_BUCKETS_MIN = 4;

export class Window extends Scope {
  override readonly span: Span;
  override readonly headerSlots: number = Header.Slots;
  closed!: List;
  private folded!: List;
  private bucket!: Layout;
  private header!: Layout;
  private merged!: Float64Array;
  private run!: Buckets;
  /** The slots of a bucket that merge by adding, and the states that have the others. */
  private addedSlots!: number[];
  private foldingStates!: State[];

  constructor(runtime: Runtime, windowMs: number) {
    super(runtime);
    this.span = runtime.clock.span(windowMs);
  }

  override seal(offset: number): void {
    super.seal(offset);
    const { heap } = this.runtime;
    const slots = this.states.flatMap((state) => state.slots);
    this.bucket = new Layout(heap, slots);
    this.header = new Layout(heap, ["number", ["number", ...slots], numbers(1 + slots.length)]);
    this.closed = new List(heap, 1 + this.bucket.width);
    this.folded = new List(heap, 1 + this.bucket.width);
    this.merged = new Float64Array(this.bucket.width);
    this.run = { f64: this.merged, start: 0, end: 0, step: this.closed.width };
    this.addedSlots = this.states.flatMap((state) =>
      state.isAdditive ? state.slots.map((_, slot) => state.offset + slot) : [],
    );
    this.foldingStates = this.states.filter((state) => !state.isAdditive);
  }

  /** Makes the row's open bucket the current one. Every update comes after this. */
  advance(f64: Float64Array, at: number): void {
    if (f64[at + Header.OpenBucket] !== this.span.current) this.roll(f64, at);
  }

  private roll(f64: Float64Array, at: number): void {
    const { bucket, closed } = this;
    if (f64[at + Header.OpenBucket] !== 0) this.dropBefore(f64, at, this.span.oldest);
    if (f64[at + Header.OpenBucket] !== 0 && !bucket.isEmpty(f64, at + Header.Slots)) {
      this.forgetFold(f64, at);
      const entry = closed.open(f64, at + Header.Closed).push(f64, at + Header.Closed, BUCKETS_PER_WINDOW);
      closed.f64[entry] = f64[at + Header.OpenBucket];
      copySlots(closed.f64, entry + 1, f64, at + Header.Slots, bucket.width);
      clearSlots(f64, at + Header.Slots, bucket.width);
    }
    f64[at + Header.OpenBucket] = this.span.current;
  }

  private dropBefore(f64: Float64Array, at: number, oldest: number): void {
    const { bucket } = this;
    const { counters } = this.runtime;
    if (f64[at + Header.Closed] !== 0) {
      const closed = this.closed.open(f64, at + Header.Closed);
      while (closed.length > 0 && closed.f64[closed.entry(0)] < oldest) {
        this.forgetFold(f64, at);
        bucket.release(closed.f64, closed.entry(0) + 1);
        closed.shift();
        counters.bucketsReclaimed++;
      }
      if (closed.length === 0) closed.free(f64, at + Header.Closed);
    }
    if (f64[at + Header.OpenBucket] < oldest) {
      if (!bucket.isEmpty(f64, at + Header.Slots)) counters.bucketsReclaimed++;
      bucket.release(f64, at + Header.Slots);
      f64[at + Header.OpenBucket] = 0;
    }
  }

  private forgetFold(f64: Float64Array, at: number): void {
    if (f64[at + Header.Folded] === 0) return;
    const folded = this.folded.open(f64, at + Header.Folded);
    this.bucket.releaseMerged(folded.f64, folded.entry(0) + 1);
    folded.free(f64, at + Header.Folded);
  }

  override view(f64: Float64Array, at: number): void {
    super.view(f64, at);
    const { oldest } = this.span;
    const isOpenLive = f64[at + Header.OpenBucket] >= oldest;
    if (isOpenLive && f64[at + Header.Closed] === 0) return;
    const closed = this.closed.open(f64, at + Header.Closed);
    let first = 0;
    while (first < closed.length && closed.f64[closed.entry(first)] < oldest) first++;
    if (isOpenLive && first === closed.length) return;

    this.f64 = this.merged;
    this.at = 0;
    const mayKeep = f64[at + Header.Folded] !== 0 || !this.runtime.heap.isScarce;
    if (closed.length - first < FOLDED_BUCKETS_MIN || !mayKeep) this.foldClosed(this.merged, 0, first);
    else {
      const entry = this.keptFold(f64, at, first);
      this.foldBuckets(this.merged, 0, this.folded.f64, entry + 1, 1);
    }
    if (isOpenLive) this.foldBuckets(this.merged, 0, f64, at + Header.Slots, 1);
  }

  /** The entry of `folded` that holds the closed buckets from `first` on. */
  private keptFold(f64: Float64Array, at: number, first: number): number {
    const firstBucket = this.closed.f64[this.closed.entry(first)];
    const folded = this.folded.open(f64, at + Header.Folded);
    if (folded.length > 0 && folded.f64[folded.entry(0)] === firstBucket) return folded.entry(0);
    this.forgetFold(f64, at);
    const entry = folded.push(f64, at + Header.Folded);
    folded.f64[entry] = firstBucket;
    this.foldClosed(folded.f64, entry + 1, first);
    return entry;
  }

  private foldClosed(to: Float64Array, toAt: number, first: number): void {
    const { closed } = this;
    for (let index = first, count = 0; index < closed.length; index += count) {
      count = closed.runFrom(index);
      this.foldBuckets(to, toAt, closed.f64, closed.entry(index) + 1, count);
    }
  }

  private foldBuckets(
    to: Float64Array,
    toAt: number,
    from: Float64Array,
    fromAt: number,
    count: number,
  ): void {
    const { addedSlots, foldingStates, run } = this;
    const { step } = run;
    const end = fromAt + count * step;
    for (let index = 0; index < addedSlots.length; index++) {
      const slot = addedSlots[index];
      let total = to[toAt + slot];
      for (let at = fromAt + slot; at < end; at += step) total += from[at];
      to[toAt + slot] = total;
    }
    run.f64 = from;
    run.start = fromAt;
    run.end = end;
    for (let index = 0; index < foldingStates.length; index++) {
      const state = foldingStates[index];
      state.fold(to, toAt + state.offset, run);
    }
  }

  override heapBytes(f64: Float64Array, at: number): number {
    return super.heapBytes(f64, at) + this.header.heapBytes(f64, at);
  }

  override mayGrow(f64: Float64Array, at: number): boolean {
    const open = f64[at + Header.OpenBucket];
    return (open !== this.span.current && open >= this.span.oldest) || super.mayGrow(f64, at);
  }

  override endView(): void {
    if (this.f64 === this.merged) this.bucket.releaseMerged(this.merged, 0);
  }

  override expire(f64: Float64Array, at: number, now: number): void {
    if (this.isRetired) this.release(f64, at);
    else if (f64[at + Header.OpenBucket] !== 0) this.dropBefore(f64, at, this.span.oldestAt(now));
  }

  override release(f64: Float64Array, at: number): void {
    this.dropBefore(f64, at, Infinity);
    super.release(f64, at);
  }
}
