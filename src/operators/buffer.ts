import { HASH_RANGE, hashValue } from "../core/hash.js";
import type { Output } from "../core/output.js";
import { Kind, Value } from "../core/value.js";
import type { Key } from "../memory/key.js";
import type { Slot } from "../memory/layout.js";
import { Entry, SortedMap } from "../memory/sorted-map.js";
import { Histogram, HourlyMoments, HOURS_PER_DAY, WeekHours } from "./histograms.js";
import { defineOperator, type Example } from "./operator.js";
import { BUFFER_LENGTH_MAX, integer, type Param } from "./params.js";
import { Kept, Latest, readKept } from "./point.js";
import { letters } from "./sketch.js";
import { State, type Wiring } from "./state.js";

function hashOf(text: string): number {
  const value = Value.of(text);
  hashValue(value);
  return value.hash;
}

/** [a count and the text of each tracked category, the number of all usable events] */
class Mix extends State {
  static readonly id = "mix";
  static override readonly hashesInput = true;
  readonly slots: Slot[] = [["number", "number", "cell"], "number"];
  private readonly tally: SortedMap;
  private readonly categoriesMax: number;
  private readonly allowed: Set<number> | undefined;

  constructor(wiring: Wiring, tracked: number | string[]) {
    super(wiring);
    this.tally = new SortedMap(wiring.runtime.heap, 3, HASH_RANGE);
    this.categoriesMax = typeof tracked === "number" ? tracked : tracked.length;
    this.allowed = typeof tracked === "number" ? undefined : new Set(tracked.map(hashOf));
  }

  override get valuesMax(): number {
    return this.categoriesMax;
  }

  update(f64: Float64Array, at: number): void {
    const { tally, held, input } = this;
    if (input.kind === Kind.Float && !Number.isInteger(input.num)) return;
    f64[at + 1]++;
    const text = input.kind === Kind.Text ? input : held;
    if (text === held) {
      held.setTextOf(input);
      hashValue(held);
    }
    tally.key = text.hash;
    let entry = tally.upsert(f64, at, 0);
    if (entry < 0 && this.allowed?.has(text.hash) !== false)
      entry = tally.upsert(f64, at, this.categoriesMax);
    if (entry < 0) return;
    tally.f64[entry + Entry.Count]++;
    if (tally.wasAdded) this.cells.store(tally.f64, entry + Entry.Cell, text);
  }

  writeShares(f64: Float64Array, at: number, out: Output): void {
    const tally = this.tally.open(f64, at);
    out.beginMap(tally.length);
    for (let index = 0; index < tally.length; index++) {
      this.cells.load(tally.f64, tally.entry(index) + Entry.Cell, this.held);
      out.key(this.held);
      out.float(tally.f64[tally.entry(index) + Entry.Count] / f64[at + 1]);
    }
    out.endMap();
  }
}

/**
 * Vitter's Algorithm R: [the sample, how many values it was drawn from]. A draw is a hash of the entity's
 * key, the feature's name and that number, so entities draw independently and replay draws the same.
 */
class Reservoir extends Kept {
  static readonly id = "reservoir";
  private readonly key: Key;
  private readonly featureHash: number;

  constructor(wiring: Wiring, { samples, feature }: { samples: number; feature: string }) {
    super(wiring, samples, ["cell"], "number");
    this.key = wiring.key;
    this.featureHash = hashOf(feature) >>> 0;
  }

  update(f64: Float64Array, at: number): void {
    const seen = ++f64[at + 1];
    const index = seen <= this.lengthMax ? seen - 1 : this.draw(seen);
    if (index >= this.lengthMax) return;
    const list = this.list.open(f64, at);
    const entry = index === list.length ? list.push(f64, at, this.lengthMax) : list.entry(index | 0);
    this.cells.store(list.f64, entry, this.input);
  }

  private draw(seen: number): number {
    const { held } = this;
    this.key.span(held);
    hashValue(held);
    held.setInt(Math.floor(held.hash / 4) + this.featureHash + seen);
    hashValue(held);
    return Math.floor((held.hash / HASH_RANGE) * seen);
  }
}

const EDGES_MAX = 1024;

const edges: Param<number[]> = {
  expects: "a strictly increasing list of 1 to 1,024 numbers",
  parse(raw) {
    if (!Array.isArray(raw) || raw.length === 0 || raw.length > EDGES_MAX) return undefined;
    const list = raw.map((edge: unknown) =>
      typeof edge === "number" || typeof edge === "bigint" ? Number(edge) : NaN,
    );
    return list.every((edge, index) => edge > (list[index - 1] ?? -Infinity)) ? list : undefined;
  },
  isSize: true,
};

const categories: Param<string[] | null> = {
  expects: "a list of up to 65,536 strings",
  parse: (raw) =>
    Array.isArray(raw) && raw.length <= BUFFER_LENGTH_MAX && raw.every((item) => typeof item === "string")
      ? raw
      : undefined,
  fallback: null,
};

const length = integer(BUFFER_LENGTH_MAX, { isSize: true });
const amounts: Example["events"] = [
  [0, 10],
  [1000, 20],
  [2000, 30],
];
const weekHours = {
  window: "none",
  state: WeekHours,
  memory: "16 bytes for each hour of the week that has a match, shared by the two clock histograms",
  example: { events: [[0], [1000], [7_200_000]] } as Example,
} as const;

export const bufferOperators = [
  defineOperator({
    name: "histogram",
    summary: "Counts between the edges in `buckets`. Each range includes its lower edge.",
    input: "numeric",
    window: "none",
    params: { buckets: edges },
    state: Histogram,
    config: ({ buckets }) => buckets,
    returns: "map<i64>",
    read: (state, f64, at, out) => state.writeCounts(f64, at, out),
    memory: "16 bytes for each range that has a value",
    example: { events: amounts, params: { buckets: [15, 30] } },
  }),
  defineOperator({
    ...weekHours,
    name: "hour_of_day_histogram",
    summary: "A list of 24 counts, by the UTC hour of arrival.",
    returns: "list<i64>",
    read(state, f64, at, out) {
      const counts = state.gather(f64, at, HOURS_PER_DAY);
      out.beginList(HOURS_PER_DAY);
      for (let hour = 0; hour < HOURS_PER_DAY; hour++) out.int(counts[hour]);
      out.endList();
    },
  }),
  defineOperator({
    ...weekHours,
    name: "dow_hour_histogram",
    summary: "168 counts, keyed `Mon-00` to `Sun-23` by the UTC day and hour of arrival.",
    returns: "map<i64>",
    read: (state, f64, at, out) => state.writeCounts(f64, at, out),
  }),
  defineOperator({
    name: "seasonal_deviation",
    summary:
      "The latest value's z-score among all values that arrived in the same UTC hour of the day, itself included.",
    input: "numeric",
    window: "none",
    state: HourlyMoments,
    returns: "f64?",
    read: (state, f64, at, out) => out.float(state.score(f64, at)),
    memory: "24 bytes, and 32 for each hour of the day that has a value",
    example: { events: amounts },
  }),
  defineOperator({
    name: "event_type_mix",
    summary:
      "Each category's share of all usable events. It tracks those in `categories`, or else the first `max_categories` seen, so the shares may add up to less than 1. Numbers with a fraction are skipped.",
    input: "scalar",
    window: "none",
    params: { categories, max_categories: integer(BUFFER_LENGTH_MAX, { fallback: 256 }) },
    state: Mix,
    config: (params) => params.categories ?? params.max_categories,
    returns: "map<f64>",
    read: (state, f64, at, out) => state.writeShares(f64, at, out),
    memory: "16 bytes and a value for each tracked category",
    example: { events: letters, params: { max_categories: 2 } },
  }),
  defineOperator({
    name: "most_recent_n",
    summary: "The latest `n` values, oldest first: `last_n` with a higher limit and no window.",
    input: "any",
    window: "none",
    params: { n: length },
    state: Latest,
    config: ({ n }) => ({ length: n, isTimed: false }),
    returns: "list<T>",
    read: readKept,
    memory: "up to `n` values",
    example: { events: letters, params: { n: 3 } },
  }),
  defineOperator({
    name: "reservoir_sample",
    summary: "A uniform sample of the values. The same events always give the same sample.",
    input: "any",
    window: "none",
    params: { samples: length },
    state: Reservoir,
    config: ({ samples, feature }) => ({ samples, feature }),
    returns: "list<T>",
    read: readKept,
    memory: "up to `samples` values",
    example: { events: letters, params: { samples: 3 } },
  }),
];
