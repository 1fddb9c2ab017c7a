/**
 * Quantiles: a sorted tally that is exact while it is small, and then a UDDSketch (Epicoco et al., 2020).
 *
 * At level 0 the keys are the values themselves. At level 1 a value counts in bin `floor(log_g |x|)`, and
 * each further level joins neighbouring bins. A bin's key is `sign * (bin + BIN_OFFSET)`, or 0 for zero,
 * so keys are in the order of their values at every level.
 */
import { numbers, type Slot } from "../memory/layout.js";
import { Entry, SortedMap } from "../memory/sorted-map.js";
import { State, type Wiring } from "./state.js";

export const EXACT_VALUES_MAX = 256;
export const BINS_MAX = 2048;
const LOG_GAMMA = Math.log(1.01 / 0.99);
const BIN_OFFSET = 1 << 20;

const enum Part {
  Tally,
  Count,
  Level,
  Min,
  Max,
}

/** The key at level `to` for a key at level `from`. */
function keyAt(key: number, from: number, to: number): number {
  if (key === 0 || from === to) return key + 0;
  const size = Math.abs(key);
  const bin =
    from === 0 ? Math.floor(Math.log(size) / LOG_GAMMA) >> (to - 1) : (size - BIN_OFFSET) >> (to - from);
  return key < 0 ? -bin - BIN_OFFSET : bin + BIN_OFFSET;
}

export class Quantiles extends State {
  static readonly id = "quantiles";
  readonly slots: Slot[] = [numbers(2), ...numbers(4)];
  private readonly tally: SortedMap;
  private readonly spare = new Float64Array(1);

  constructor(wiring: Wiring) {
    super(wiring);
    this.tally = new SortedMap(wiring.runtime.heap, 2);
  }

  update(f64: Float64Array, at: number): void {
    const { tally } = this;
    const value = this.input.num;
    const isFirst = f64[at + Part.Count]++ === 0;
    if (isFirst || value < f64[at + Part.Min]) f64[at + Part.Min] = value;
    if (isFirst || value > f64[at + Part.Max]) f64[at + Part.Max] = value;
    tally.key = keyAt(value, 0, f64[at + Part.Level] | 0);
    const entry = tally.upsert(f64, at + Part.Tally);
    tally.f64[entry + Entry.Count]++;
    this.keepBounded(f64, at);
  }

  /** Needs the state's tally open. */
  private keepBounded(f64: Float64Array, at: number): void {
    while (
      f64[at + Part.Level] === 0 ? f64[at + Part.Count] > EXACT_VALUES_MAX : this.tally.length > BINS_MAX
    ) {
      this.coarsen(f64, at + Part.Tally, f64[at + Part.Level], ++f64[at + Part.Level]);
    }
  }

  private coarsen(owner: Float64Array, at: number, from: number, to: number): void {
    const tally = this.tally.open(owner, at);
    if (from === to || tally.length === 0) return;
    const { f64 } = tally;
    let kept = 0;
    for (let index = 0; index < tally.length; index++) {
      const key = keyAt(f64[tally.entry(index)], from, to);
      const count = f64[tally.entry(index) + Entry.Count];
      const isNew = kept === 0 || f64[tally.entry(kept - 1)] !== key;
      const entry = tally.entry(isNew ? kept++ : kept - 1);
      f64[entry] = key;
      f64[entry + Entry.Count] = isNew ? count : f64[entry + Entry.Count] + count;
    }
    tally.setLength(kept);
  }

  override merge(to: Float64Array, toAt: number, from: Float64Array, fromAt: number): void {
    if (from[fromAt + Part.Count] === 0) return;
    const { tally, spare } = this;
    const isFirst = to[toAt + Part.Count] === 0;
    if (isFirst || from[fromAt + Part.Min] < to[toAt + Part.Min])
      to[toAt + Part.Min] = from[fromAt + Part.Min];
    if (isFirst || from[fromAt + Part.Max] > to[toAt + Part.Max])
      to[toAt + Part.Max] = from[fromAt + Part.Max];
    to[toAt + Part.Count] += from[fromAt + Part.Count];
    const level = Math.max(to[toAt + Part.Level], from[fromAt + Part.Level]);
    this.coarsen(to, toAt + Part.Tally, to[toAt + Part.Level], level);
    to[toAt + Part.Level] = level;
    if (from[fromAt + Part.Level] === level) tally.merge(to, toAt + Part.Tally, from, fromAt + Part.Tally);
    else {
      tally.merge(spare, 0, from, fromAt + Part.Tally);
      this.coarsen(spare, 0, from[fromAt + Part.Level], level);
      tally.merge(to, toAt + Part.Tally, spare, 0);
      tally.free(spare, 0);
      tally.open(to, toAt + Part.Tally);
    }
    this.keepBounded(to, toAt);
  }

  /** NaN while there is no value. */
  quantile(f64: Float64Array, at: number, q: number): number {
    if (f64[at + Part.Count] === 0) return Number.NaN;
    const tally = this.tally.open(f64, at + Part.Tally);
    const position = q * (f64[at + Part.Count] - 1);
    const rank = Math.floor(position);
    let entry = tally.entry(0);
    let passed = tally.f64[entry + Entry.Count];
    while (passed <= rank) passed += tally.f64[(entry += tally.width) + Entry.Count];
    const key = tally.f64[entry];
    const level = f64[at + Part.Level];
    if (level === 0) {
      if (position === rank || passed > rank + 1) return key;
      return key * (rank + 1 - position) + tally.f64[entry + tally.width] * (position - rank);
    }
    const binWidth = LOG_GAMMA * 2 ** (level - 1);
    const middle =
      (Math.sign(key) * Math.exp((Math.abs(key) - BIN_OFFSET) * binWidth) * (1 + Math.exp(binWidth))) / 2;
    return Math.min(Math.max(middle, f64[at + Part.Min]), f64[at + Part.Max]);
  }
}
