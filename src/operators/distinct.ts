/**
 * Sketches of a set of values. Each starts as an exact set of 53-bit hashes, and turns into a fixed array
 * of bytes when the set outgrows its limit.
 */
import { HASH_RANGE, mix32 } from "../core/hash.js";
import { Value } from "../core/value.js";
import { numbers, type Slot } from "../memory/layout.js";
import { SortedMap } from "../memory/sorted-map.js";
import { State, type Wiring } from "./state.js";

const enum Part {
  Hashes,
  Bytes,
  WasMember,
}

abstract class HashSketch extends State {
  static override readonly hashesInput = true;
  protected readonly hashes: SortedMap;

  constructor(wiring: Wiring) {
    super(wiring);
    this.hashes = new SortedMap(wiring.runtime.heap, 1, HASH_RANGE);
  }

  /** Adds `hashes.key` to the bytes that `held` spans. Returns whether it may have been there already. */
  protected abstract addToBytes(): boolean;

  /** Adds every hash of a set to the bytes that `held` spans. */
  protected addSetToBytes(f64: Float64Array, at: number): void {
    const hashes = this.hashes.open(f64, at + Part.Hashes);
    for (let index = 0; index < hashes.length; index++) {
      hashes.key = hashes.f64[hashes.entry(index)];
      this.addToBytes();
    }
  }

  /** Points `held` at the bytes, after moving the exact set into `length` new ones if there are none. */
  protected openBytes(f64: Float64Array, at: number, length: number): void {
    if (f64[at + Part.Bytes] !== 0) return this.cells.load(f64, at + Part.Bytes, this.held);
    this.cells.storeZeros(f64, at + Part.Bytes, length, this.held);
    this.addSetToBytes(f64, at);
    this.hashes.free(f64, at + Part.Hashes);
  }

  /** Adds the input. Returns whether it may have been there already. */
  protected add(f64: Float64Array, at: number, exactMax: number, byteLength: number): boolean {
    const { hashes } = this;
    hashes.key = this.input.hash;
    if (f64[at + Part.Bytes] === 0 && hashes.upsert(f64, at + Part.Hashes, exactMax) >= 0)
      return !hashes.wasAdded;
    this.openBytes(f64, at, byteLength);
    hashes.key = this.input.hash;
    return this.addToBytes();
  }
}

export const EXACT_DISTINCT_MAX = 1024;
const REGISTERS = 4096;
const RANK_MAX = 33;

/**
 * HyperLogLog with 2^12 registers. The estimator is from Otmar Ertl's "New cardinality estimation
 * algorithms for HyperLogLog sketches" (2017): it needs no bias table and no switch to linear counting.
 */
export class Distinct extends HashSketch {
  static readonly id = "distinct";
  readonly slots: Slot[] = [numbers(1), "bytes"];
  private readonly other = new Value();
  private readonly rankCounts = new Int32Array(RANK_MAX + 1);

  protected addToBytes(): boolean {
    const { key } = this.hashes;
    const register = this.held.start + ((key / 2 ** 41) | 0);
    const rank = Math.clz32(key) + 1;
    if (this.held.bytes[register] >= rank) return true;
    this.held.bytes[register] = rank;
    return false;
  }

  update(f64: Float64Array, at: number): void {
    this.add(f64, at, EXACT_DISTINCT_MAX, REGISTERS);
  }

  override merge(to: Float64Array, toAt: number, from: Float64Array, fromAt: number): void {
    if (to[toAt + Part.Bytes] === 0 && from[fromAt + Part.Bytes] === 0) {
      this.hashes.merge(to, toAt + Part.Hashes, from, fromAt + Part.Hashes);
      if (this.hashes.length > EXACT_DISTINCT_MAX) this.openBytes(to, toAt, REGISTERS);
      return;
    }
    const isEmpty = to[toAt + Part.Bytes] === 0 && to[toAt + Part.Hashes] === 0;
    this.openBytes(to, toAt, REGISTERS);
    if (from[fromAt + Part.Bytes] === 0) return this.addSetToBytes(from, fromAt);
    const { bytes, start } = this.held;
    this.cells.load(from, fromAt + Part.Bytes, this.other);
    const { bytes: others, start: otherStart, end: otherEnd } = this.other;
    if (isEmpty) return bytes.set(others.subarray(otherStart, otherEnd), start);
    for (let index = 0; index < REGISTERS; index++) {
      const gain = others[otherStart + index] - bytes[start + index];
      bytes[start + index] += gain & ~(gain >> 31);
    }
  }

  estimate(f64: Float64Array, at: number): number {
    if (f64[at + Part.Bytes] === 0) return this.hashes.open(f64, at + Part.Hashes).length;
    this.openBytes(f64, at, REGISTERS);
    const { bytes, start, end } = this.held;
    const counts = this.rankCounts.fill(0);
    for (let index = start; index < end; index++) counts[bytes[index]]++;
    // The paper's correction for saturated registers only matters beyond 10^12 values, and is left out.
    let sum = 0;
    for (let rank = RANK_MAX; rank >= 1; rank--) sum = (sum + counts[rank]) / 2;
    sum += REGISTERS * emptyRegisterWeight(counts[0] / REGISTERS);
    return Math.round((REGISTERS * REGISTERS) / (2 * Math.LN2 * sum));
  }
}

/** The paper's sigma: x + the sum over k of 2^(k-1) x^(2^k). */
function emptyRegisterWeight(share: number): number {
  let sum = share;
  for (let power = share * share, factor = 1; sum + power * factor !== sum; power *= power, factor *= 2) {
    sum += power * factor;
  }
  return sum;
}

const EXACT_MEMBERS_MAX = 1024;

/** A Bloom filter, and in its last slot whether the latest value was in it already. */
export class Membership extends HashSketch {
  static readonly id = "membership";
  readonly slots: Slot[] = [numbers(1), "bytes", "number"];
  private readonly bits: number;
  private readonly probes: number;
  private readonly exactMax: number;

  constructor(wiring: Wiring, { bits, probes }: { bits: number; probes: number }) {
    super(wiring);
    this.bits = bits;
    this.probes = probes;
    this.exactMax = Math.min(bits / 64, EXACT_MEMBERS_MAX);
  }

  protected addToBytes(): boolean {
    const { bytes, start } = this.held;
    const low = this.hashes.key | 0;
    const high = (this.hashes.key / 2 ** 32) | 0;
    let missing = 0;
    for (let probe = 0; probe < this.probes; probe++) {
      const draw = mix32(low + mix32(high + (probe << 21))) >>> 0;
      const bit = (draw * 2 ** -32 * this.bits) >>> 0;
      missing |= ~bytes[start + (bit >>> 3)] & (1 << (bit & 7));
      bytes[start + (bit >>> 3)] |= 1 << (bit & 7);
    }
    return missing === 0;
  }

  update(f64: Float64Array, at: number): void {
    f64[at + Part.WasMember] = Number(this.add(f64, at, this.exactMax, this.bits / 8));
  }

  wasMember(f64: Float64Array, at: number): boolean {
    return f64[at + Part.WasMember] === 1;
  }
}
