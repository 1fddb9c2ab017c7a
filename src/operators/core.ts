import type { Output } from "../core/output.js";
import { areComparable, compareValues, Kind, Value } from "../core/value.js";
import { ordersAsNumber } from "../memory/cells.js";
import { numbers, type Slot } from "../memory/layout.js";
import { addMoment, mergeMoments, Moment, sampleVariance } from "./moments.js";
import { defineOperator, type Example } from "./operator.js";
import { type Buckets, State, type Wiring } from "./state.js";

export abstract class Additive extends State {
  override readonly isAdditive = true;
}

class Count extends Additive {
  static readonly id = "count";
  readonly slots = numbers(1);

  update(f64: Float64Array, at: number): void {
    f64[at]++;
  }
}

/** [count, total] */
class Total extends Additive {
  static readonly id = "total";
  readonly slots = numbers(2);

  update(f64: Float64Array, at: number): void {
    f64[at]++;
    f64[at + 1] += this.input.num;
  }
}

/** [matches, misses] */
class Matches extends Additive {
  static readonly id = "matches";
  readonly slots = numbers(2);

  update(f64: Float64Array, at: number): void {
    f64[at]++;
  }

  override miss(f64: Float64Array, at: number): void {
    f64[at + 1]++;
  }
}

/** [...moments, the latest value] */
export class Spread extends State {
  static readonly id = "spread";
  readonly slots = numbers(Moment.Slots + 1);

  update(f64: Float64Array, at: number): void {
    addMoment(f64, at, this.input.num);
    f64[at + Moment.Slots] = this.input.num;
  }

  override merge(to: Float64Array, toAt: number, from: Float64Array, fromAt: number): void {
    mergeMoments(to, toAt, from, fromAt);
    if (from[fromAt + Moment.Count] > 0) to[toAt + Moment.Slots] = from[fromAt + Moment.Slots];
  }
}

/** The value that lies furthest in one direction: 1 for the largest, -1 for the smallest. */
class Extreme extends State {
  static readonly id = "extreme";
  readonly slots: Slot[] = ["cell"];
  private readonly direction: number;
  private readonly other = new Value();

  constructor(wiring: Wiring, direction: number) {
    super(wiring);
    this.direction = direction;
  }

  private beats(value: Value, f64: Float64Array, at: number): boolean {
    const { held } = this;
    this.cells.load(f64, at, held);
    return (
      held.kind === Kind.Null ||
      (areComparable(value, held) && compareValues(value, held) * this.direction > 0)
    );
  }

  update(f64: Float64Array, at: number): void {
    if (this.beats(this.input, f64, at)) this.cells.store(f64, at, this.input);
  }

  override merge(to: Float64Array, toAt: number, from: Float64Array, fromAt: number): void {
    this.cells.load(from, fromAt, this.other);
    if (this.beats(this.other, to, toAt)) to[toAt] = from[fromAt];
  }

  override fold(to: Float64Array, toAt: number, buckets: Buckets): void {
    const { direction } = this;
    const { f64, end, step } = buckets;
    const best = to[toAt];
    if (best !== 0 && !ordersAsNumber(best)) return super.fold(to, toAt, buckets);
    let bound = best === 0 ? -Infinity : best * direction;
    for (let at = buckets.start + this.offset; at < end; at += step) {
      const cell = f64[at];
      if (!ordersAsNumber(cell)) {
        if (cell !== 0) return super.fold(to, toAt, buckets);
      } else if (cell * direction > bound) bound = cell * direction;
    }
    if (bound > -Infinity) to[toAt] = bound * direction;
  }
}

export const readCell = (state: State, f64: Float64Array, at: number, out: Output): void =>
  state.writeCell(f64, at, out);

export const readInt = (_: State, f64: Float64Array, at: number, out: Output): void => out.int(f64[at]);

const example: Example = {
  params: { window: "64s" },
  events: [
    [500, 4],
    [1200, 10],
    [30_000, 7],
  ],
  readAt: 64_000,
};
const numeric = { input: "numeric", window: "bucketed", returns: "f64?", example } as const;
const extreme = {
  input: "scalar",
  window: "bucketed",
  state: Extreme,
  returns: "T?",
  read: readCell,
  memory: "1 value a bucket",
  example,
} as const;

export const coreOperators = [
  defineOperator({
    name: "count",
    summary: "The number of matching events.",
    window: "bucketed",
    state: Count,
    returns: "i64",
    read: readInt,
    memory: "8 bytes a bucket",
    example,
  }),
  defineOperator({
    ...numeric,
    name: "sum",
    summary: "The total, as a float even for an integer field.",
    state: Total,
    read: (_, f64, at, out) => (f64[at] === 0 ? out.null() : out.float(f64[at + 1])),
    memory: "16 bytes a bucket, shared with `mean`",
  }),
  defineOperator({
    ...numeric,
    name: "mean",
    summary: "The total divided by the number of values.",
    state: Total,
    read: (_, f64, at, out) => out.float(f64[at + 1] / f64[at]),
    memory: "16 bytes a bucket, shared with `sum`",
  }),
  defineOperator({
    ...extreme,
    name: "min",
    summary: "The smallest value. Strings order by code point, and `false` comes before `true`.",
    config: () => -1,
  }),
  defineOperator({
    ...extreme,
    name: "max",
    summary: "The largest value. Strings order by code point, and `false` comes before `true`.",
    config: () => 1,
  }),
  defineOperator({
    ...numeric,
    name: "var",
    summary: "The sample variance; null below two values.",
    state: Spread,
    read: (_, f64, at, out) => out.float(sampleVariance(f64, at)),
    memory: "32 bytes a bucket, shared with `std` and `z_score`",
  }),
  defineOperator({
    ...numeric,
    name: "std",
    summary: "The sample standard deviation; null below two values.",
    state: Spread,
    read: (_, f64, at, out) => out.float(Math.sqrt(sampleVariance(f64, at))),
    memory: "32 bytes a bucket, shared with `var` and `z_score`",
  }),
  defineOperator({
    name: "ratio",
    summary: "The share of the entity's events that match `where`.",
    window: "bucketed",
    state: Matches,
    returns: "f64?",
    read: (_, f64, at, out) => out.float(f64[at] / (f64[at] + f64[at + 1])),
    memory: "16 bytes a bucket",
    example: { events: example.events, params: { where: "x > 5" } },
  }),
];
