import { HASH_RANGE } from "../core/hash.js";
import { numbers, type Slot } from "../memory/layout.js";
import { Entry, SortedMap } from "../memory/sorted-map.js";
import { Distinct, EXACT_DISTINCT_MAX, Membership } from "./distinct.js";
import { EXACT_FREQUENT_MAX, Frequent, SURVIVORS } from "./frequent.js";
import { defineOperator, type Example } from "./operator.js";
import { BUFFER_LENGTH_MAX, fraction, integer, grouped } from "./params.js";
import { BINS_MAX, EXACT_VALUES_MAX, Quantiles } from "./quantiles.js";
import { type Counters, State, type Wiring } from "./state.js";

/** Most categories have small counts, and a logarithm costs more than the rest of a read. */
const SMALL_LOGS = Float64Array.from({ length: 256 }, (_, count) => Math.log2(count));

/** [a count for each value's hash, their total] */
class Categories extends State {
  static readonly id = "categories";
  static override readonly hashesInput = true;
  readonly slots: Slot[] = [numbers(2), "number"];
  private readonly tally: SortedMap;
  private readonly categoriesMax: number;
  private readonly counters: Counters;

  constructor(wiring: Wiring, categoriesMax: number) {
    super(wiring);
    this.tally = new SortedMap(wiring.runtime.heap, 2, HASH_RANGE);
    this.categoriesMax = categoriesMax;
    this.counters = wiring.runtime.counters;
  }

  update(f64: Float64Array, at: number): void {
    const { tally } = this;
    tally.key = this.input.hash;
    const entry = tally.upsert(f64, at, this.categoriesMax);
    if (entry < 0) this.counters.categoriesCapped++;
    else {
      tally.f64[entry + Entry.Count]++;
      f64[at + 1]++;
    }
  }

  override merge(to: Float64Array, toAt: number, from: Float64Array, fromAt: number): void {
    this.tally.merge(to, toAt, from, fromAt);
    to[toAt + 1] += from[fromAt + 1];
  }

  entropy(f64: Float64Array, at: number): number {
    const tally = this.tally.open(f64, at);
    const logTotal = Math.log2(f64[at + 1]);
    let bits = 0;
    for (let index = 0; index < tally.length; index++) {
      const count = tally.f64[tally.entry(index) + Entry.Count];
      bits += count * (logTotal - (count < SMALL_LOGS.length ? SMALL_LOGS[count | 0] : Math.log2(count)));
    }
    return tally.length === 0 ? 0 : bits / f64[at + 1];
  }
}

const FILTER_BITS_MAX = 2 ** 31;

function filterShape(expectedCount: number, falsePositiveRate: number): { bits: number; probes: number } {
  const ideal = (-expectedCount * Math.log(falsePositiveRate)) / Math.LN2 ** 2;
  const bits = Math.min(Math.ceil(ideal / 64) * 64, FILTER_BITS_MAX);
  return { bits, probes: Math.ceil((bits / expectedCount) * Math.LN2) };
}

export const letters: Example["events"] = ["b", "a", "c", "a", "b", "a"].map((x, index) => [index * 1000, x]);

export const sketchOperators = [
  defineOperator({
    name: "n_unique",
    summary: "The number of distinct values.",
    input: "any",
    window: "bucketed",
    state: Distinct,
    returns: "i64",
    read: (state, f64, at, out) => out.int(state.estimate(f64, at)),
    errorBound: `Exact up to ${grouped(EXACT_DISTINCT_MAX)} values; then a HyperLogLog with a standard error of 1.6 %`,
    memory: "8 bytes a value in each bucket, and 4 KB once there are more",
    example: { events: letters },
  }),
  defineOperator({
    name: "quantile",
    summary: "The value below which the share `q` of the values lies.",
    input: "numeric",
    window: "bucketed",
    params: { q: fraction({ fallback: 0.5, code: "invalid_percentile_q" }) },
    state: Quantiles,
    returns: "f64?",
    read: (state, f64, at, out, { q }) => out.float(state.quantile(f64, at, q)),
    errorBound: `Exact, interpolating between ranks, up to ${EXACT_VALUES_MAX} values; then within 1.01 % of the value at that rank, doubling each time the values fill more than ${grouped(BINS_MAX)} bins (about 18 powers of ten)`,
    memory: "40 bytes a bucket and 16 for each value or bin, shared by all quantiles of the field",
    example: { events: [10, 20, 40, 80].map((x, index) => [index * 1000, x]), params: { q: 0.75 } },
  }),
  defineOperator({
    name: "top_k",
    summary: "The `k` most frequent values with their counts, by count and then by value.",
    input: "scalar",
    window: "bucketed",
    params: { k: integer(SURVIVORS, { fallback: 10, code: "invalid_top_k_k" }) },
    state: Frequent,
    returns: "top_k<T>",
    read: (state, f64, at, out, { k }) => state.writeTop(f64, at, k, out),
    errorBound: `Exact up to ${grouped(EXACT_FREQUENT_MAX)} distinct values; then a count is never too low, and too high by at most 0.1 % of the events`,
    memory: `16 bytes and a value for each of up to ${grouped(EXACT_FREQUENT_MAX)} values a bucket`,
    example: { events: letters, params: { k: 2 } },
  }),
  defineOperator({
    name: "bloom_member",
    summary: "Whether the latest value had been seen before.",
    input: "scalar",
    window: "none",
    windowCode: "window_not_supported",
    params: {
      expected_n: integer(2 ** 24, { fallback: 1024, alias: "capacity" }),
      target_fpr: fraction({ fallback: 0.01, alias: "fpr", code: "invalid_bloom_fpr" }),
    },
    state: Membership,
    config: ({ expected_n, target_fpr }) => filterShape(expected_n, target_fpr),
    returns: "bool",
    read: (state, f64, at, out) => out.bool(state.wasMember(f64, at)),
    errorBound:
      "Never wrongly false; wrongly true at the rate `target_fpr` up to `expected_n` values, and more often beyond",
    memory: "8 bytes a value, then a filter of 1.2 KB with the defaults",
    example: { events: letters },
  }),
  defineOperator({
    name: "entropy",
    summary: "The Shannon entropy of the values, in bits.",
    input: "scalar",
    window: "bucketed",
    params: { max_categories: integer(BUFFER_LENGTH_MAX, { fallback: 1024 }) },
    state: Categories,
    config: ({ max_categories }) => max_categories,
    returns: "f64",
    read: (state, f64, at, out) => out.float(state.entropy(f64, at)),
    errorBound: "Exact, but once a bucket holds `max_categories` values, events with a new one are left out",
    memory: "16 bytes a value in each bucket",
    example: { events: letters },
  }),
];
