/**
 * The most frequent values: an exact tally that turns into a Misra-Gries summary when it fills.
 *
 * A full tally keeps its 1,024 largest counts and takes the next largest, d, off each of them; the sum of
 * every d is the offset. Count plus offset is never below the truth. Each cut removes at least 1,025 d from
 * the counts, so the offset, and with it the error, is at most a 1,025th of the events. Summaries merge by
 * adding, with the same bound.
 */
import { HASH_RANGE } from "../core/hash.js";
import { Label, type Output } from "../core/output.js";
import { areComparable, compareValues, Kind, Value } from "../core/value.js";
import { copySlots } from "../memory/heap.js";
import type { Slot } from "../memory/layout.js";
import { Entry, SortedMap } from "../memory/sorted-map.js";
import { State, type Wiring } from "./state.js";

export const SURVIVORS = 1024;
export const EXACT_FREQUENT_MAX = 2 * SURVIVORS;
const VALUE = new Label("value");
const COUNT = new Label("count");

const enum Part {
  Tally,
  Offset,
}

const kindOrder = ({ kind }: Value): number => (kind === Kind.Text ? 0 : kind === Kind.Bool ? 2 : 1);

export class Frequent extends State {
  static readonly id = "frequent";
  static override readonly hashesInput = true;
  readonly slots: Slot[] = [["number", "number", "cell"], "number"];
  private readonly tally: SortedMap;
  private readonly other = new Value();
  private readonly ranked = new Int32Array(SURVIVORS + 1);

  constructor(wiring: Wiring) {
    super(wiring);
    this.tally = new SortedMap(wiring.runtime.heap, 3, HASH_RANGE);
  }

  override get valuesMax(): number {
    return EXACT_FREQUENT_MAX;
  }

  update(f64: Float64Array, at: number): void {
    const { tally } = this;
    tally.key = this.input.hash;
    let entry = tally.upsert(f64, at + Part.Tally, EXACT_FREQUENT_MAX);
    if (entry < 0) {
      this.cut(f64, at, true);
      entry = tally.upsert(f64, at + Part.Tally);
    }
    tally.f64[entry + Entry.Count]++;
    if (tally.wasAdded) this.cells.store(tally.f64, entry + Entry.Cell, this.input);
  }

  override merge(to: Float64Array, toAt: number, from: Float64Array, fromAt: number): void {
    this.tally.merge(to, toAt + Part.Tally, from, fromAt + Part.Tally);
    to[toAt + Part.Offset] += from[fromAt + Part.Offset];
    if (this.tally.length > 2 * EXACT_FREQUENT_MAX) this.cut(to, toAt, false);
  }

  /** Needs the state's tally open. */
  private cut(owner: Float64Array, at: number, ownsCells: boolean): void {
    const { tally } = this;
    const { f64, length } = tally;
    const counts = new Float64Array(length);
    for (let index = 0; index < length; index++) counts[index] = f64[tally.entry(index) + Entry.Count];
    const cutoff = counts.sort()[length - 1 - SURVIVORS];
    let tiesKept = counts.lastIndexOf(cutoff) - (length - 1 - SURVIVORS);
    let kept = 0;
    for (let index = 0; index < length; index++) {
      const entry = tally.entry(index);
      const left = (f64[entry + Entry.Count] -= cutoff);
      if (left > 0 || (left === 0 && tiesKept-- > 0))
        copySlots(f64, tally.entry(kept++), f64, entry, tally.width);
      else if (ownsCells) this.cells.release(f64, entry + Entry.Cell);
    }
    tally.setLength(kept);
    owner[at + Part.Offset] += cutoff;
  }

  /** By count descending, then strings, numbers and booleans, each ascending. */
  private precedes(entry: number, otherEntry: number): boolean {
    const { f64 } = this.tally;
    const lead = f64[entry + Entry.Count] - f64[otherEntry + Entry.Count];
    if (lead !== 0) return lead > 0;
    const { held, other } = this;
    this.cells.load(f64, entry + Entry.Cell, held);
    this.cells.load(f64, otherEntry + Entry.Cell, other);
    return (areComparable(held, other) ? compareValues(held, other) : kindOrder(held) - kindOrder(other)) < 0;
  }

  writeTop(f64: Float64Array, at: number, k: number, out: Output): void {
    const { ranked } = this;
    const tally = this.tally.open(f64, at + Part.Tally);
    let size = 0;
    for (let index = 0; index < tally.length; index++) {
      const entry = tally.entry(index);
      if (size === k && !this.precedes(entry, ranked[k - 1])) continue;
      let low = 0;
      for (let high = size; low < high;) {
        const middle = (low + high) >> 1;
        if (this.precedes(entry, ranked[middle])) high = middle;
        else low = middle + 1;
      }
      for (let rank = size; rank > low; rank--) ranked[rank] = ranked[rank - 1];
      ranked[low] = entry;
      if (size < k) size++;
    }
    out.beginList(size);
    for (let rank = 0; rank < size; rank++) {
      out.beginMap(2);
      out.label(VALUE);
      this.writeCell(tally.f64, ranked[rank] + Entry.Cell, out);
      out.label(COUNT);
      out.int(tally.f64[ranked[rank] + Entry.Count] + f64[at + Part.Offset]);
      out.endMap();
    }
    out.endList();
  }
}
