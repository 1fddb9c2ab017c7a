import { areComparable, compareValues } from "../core/value.js";
import { numbers, type Slot } from "../memory/layout.js";
import { Additive, readInt, Spread } from "./core.js";
import { addMoment, mergeMoments, Moment, sampleVariance, standardScore } from "./moments.js";
import { defineOperator, type Example } from "./operator.js";
import { duration, type Param } from "./params.js";
import { State, type Wiring } from "./state.js";
import { Regression, residual, slope } from "./trend.js";

/** Times are held plus one, so that 0 means never. */
const enum Step {
  Time,
  Value,
  Rate,
  /** When the earlier event of the rate's pair arrived. */
  RateFrom,
}

class Rate extends State {
  static readonly id = "rate";
  readonly slots = numbers(4);

  update(f64: Float64Array, at: number): void {
    const stamp = this.clock.now + 1;
    const previous = f64[at + Step.Time];
    if (previous !== 0 && stamp > previous) {
      f64[at + Step.Rate] = (this.input.num - f64[at + Step.Value]) / (stamp - previous);
      f64[at + Step.RateFrom] = previous;
    }
    f64[at + Step.Time] = stamp;
    f64[at + Step.Value] = this.input.num;
  }
}

/** [count, the latest value, the one before] */
class LastTwo extends State {
  static readonly id = "last_two";
  readonly slots = numbers(3);

  update(f64: Float64Array, at: number): void {
    f64[at]++;
    f64[at + 2] = f64[at + 1];
    f64[at + 1] = this.input.num;
  }
}

/** [count, the earliest arrival, the latest] */
class Gaps extends State {
  static readonly id = "gaps";
  readonly slots = numbers(3);

  update(f64: Float64Array, at: number): void {
    if (f64[at]++ === 0) f64[at + 1] = this.clock.now;
    f64[at + 2] = this.clock.now;
  }

  override merge(to: Float64Array, toAt: number, from: Float64Array, fromAt: number): void {
    if (from[fromAt] === 0) return;
    if (to[toAt] === 0) to[toAt + 1] = from[fromAt + 1];
    to[toAt] += from[fromAt];
    to[toAt + 2] = from[fromAt + 2];
  }
}

/** The highest running count reached. Carries [the current slice's end, its count]. */
class Bursts extends State {
  static readonly id = "bursts";
  readonly slots = numbers(1);
  override readonly carriedSlots = numbers(2);
  private readonly sliceMs: number;

  constructor(wiring: Wiring, sliceMs: number) {
    super(wiring);
    this.sliceMs = sliceMs;
  }

  update(f64: Float64Array, at: number): void {
    const slice = at + this.carriedDistance;
    if (this.clock.now >= f64[slice]) {
      f64[slice] = (Math.floor(this.clock.now / this.sliceMs) + 1) * this.sliceMs;
      f64[slice + 1] = 0;
    }
    if (++f64[slice + 1] > f64[at]) f64[at] = f64[slice + 1];
  }

  override merge(to: Float64Array, toAt: number, from: Float64Array, fromAt: number): void {
    to[toAt] = Math.max(to[toAt], from[fromAt]);
  }
}

const BASELINE_COUNT_MIN = 5;

/** [...moments, outliers] */
class Outliers extends State {
  static readonly id = "outliers";
  static override readonly readsWindow = true;
  readonly slots = numbers(Moment.Slots + 1);
  private readonly sigma: number;

  constructor(wiring: Wiring, sigma: number) {
    super(wiring);
    this.sigma = sigma;
  }

  update(f64: Float64Array, at: number): void {
    const { scope, offset } = this;
    scope.view(f64, at - offset - scope.headerSlots);
    const baseline = scope.at + offset;
    if (scope.f64[baseline + Moment.Count] >= BASELINE_COUNT_MIN) {
      const deviation = Math.sqrt(sampleVariance(scope.f64, baseline));
      const distance = Math.abs(this.input.num - scope.f64[baseline + Moment.Mean]);
      if (deviation > 0 && distance > this.sigma * deviation) f64[at + Moment.Slots]++;
    }
    scope.endView();
    addMoment(f64, at, this.input.num);
  }

  override merge(to: Float64Array, toAt: number, from: Float64Array, fromAt: number): void {
    mergeMoments(to, toAt, from, fromAt);
    to[toAt + Moment.Slots] += from[fromAt + Moment.Slots];
  }
}

/** Counts changes, and carries the previous value. */
class Changes extends Additive {
  static readonly id = "changes";
  readonly slots = numbers(1);
  override readonly carriedSlots: Slot[] = ["cell"];

  update(f64: Float64Array, at: number): void {
    const { cells, held, input } = this;
    const previous = at + this.carriedDistance;
    cells.load(f64, previous, held);
    if (areComparable(input, held) && compareValues(input, held) === 0) return;
    if (f64[previous] !== 0) f64[at]++;
    cells.store(f64, previous, input);
  }
}

const sigma: Param<number> = {
  expects: "a number above 0",
  parse: (raw) => (typeof raw === "number" && raw > 0 ? raw : undefined),
  fallback: 3,
};

const events: Example["events"] = [
  [1000, 10],
  [2000, 14],
  [2500, 14],
  [5000, 24],
];
const example: Example = { events, params: { window: "64s" } };
const windowed = { input: "numeric", window: "bucketed", returns: "f64?", example } as const;
const regression = {
  ...windowed,
  state: Regression,
  memory: "64 bytes a bucket, shared by `trend` and `trend_residual`",
};

export const velocityOperators = [
  defineOperator({
    ...windowed,
    name: "rate_of_change",
    summary:
      "The change per millisecond between the latest two events that are a millisecond or more apart; null once the earlier one has left the window.",
    window: "exact",
    state: Rate,
    read({ clock }, f64, at, out, { windowMs }) {
      const startMs = windowMs === Infinity ? 0 : clock.span(windowMs).startMs;
      if (f64[at + Step.RateFrom] > startMs) out.float(f64[at + Step.Rate]);
      else out.null();
    },
    memory: "32 bytes",
  }),
  defineOperator({
    ...windowed,
    name: "inter_arrival_stats",
    summary: "The mean gap between matches, in milliseconds; null below two.",
    input: undefined,
    state: Gaps,
    read: (_, f64, at, out) =>
      f64[at] < 2 ? out.null() : out.float((f64[at + 2] - f64[at + 1]) / (f64[at] - 1)),
    memory: "24 bytes a bucket",
  }),
  defineOperator({
    name: "burst_count",
    summary:
      "The most matches in any one slice of `sub_window`. Slices are aligned to the epoch and do not slide.",
    window: "bucketed",
    params: { sub_window: duration("aggregation_invalid_sub_window") },
    state: Bursts,
    config: ({ sub_window }) => sub_window,
    returns: "i64",
    read: readInt,
    memory: "8 bytes a bucket, and 16",
    example: { events, params: { window: "64s", sub_window: "1s" } },
  }),
  defineOperator({
    name: "delta_from_prev",
    summary: "The latest value minus the one before; null below two.",
    input: "numeric",
    window: "forever",
    state: LastTwo,
    returns: "f64?",
    read: (_, f64, at, out) => (f64[at] < 2 ? out.null() : out.float(f64[at + 1] - f64[at + 2])),
    memory: "24 bytes",
    example: { events },
  }),
  defineOperator({
    ...regression,
    name: "trend",
    summary:
      "The slope, per millisecond, of the least-squares line; null until the values span two milliseconds.",
    read: (_, f64, at, out) => out.float(slope(f64, at)),
  }),
  defineOperator({
    ...regression,
    name: "trend_residual",
    summary: "How far the latest value lies above the least-squares line, which includes it.",
    read: (_, f64, at, out) => out.float(residual(f64, at)),
  }),
  defineOperator({
    ...windowed,
    name: "outlier_count",
    summary: `How many values, on arrival, lay more than \`sigma\` sample standard deviations from the mean of those live before them. It takes ${BASELINE_COUNT_MIN} of those to judge.`,
    params: { sigma },
    state: Outliers,
    config: (params) => params.sigma,
    returns: "i64",
    read: (_, f64, at, out) => out.int(f64[at + Moment.Slots]),
    memory: "32 bytes a bucket",
    example: { events: [10, 12, 11, 9, 13, 30].map((x, index) => [index * 1000, x]) },
  }),
  defineOperator({
    ...windowed,
    name: "value_change_count",
    summary: "How many values differed from the one before, however old that one is.",
    input: "any",
    state: Changes,
    returns: "i64",
    read: readInt,
    memory: "8 bytes a bucket, and 1 value",
  }),
  defineOperator({
    ...windowed,
    name: "z_score",
    summary:
      "The latest value's distance from the mean, in sample standard deviations, itself included; null below two values or without spread.",
    windowAlias: "baseline_window",
    state: Spread,
    read: (_, f64, at, out) => out.float(standardScore(f64, at, f64[at + Moment.Slots])),
    memory: "32 bytes a bucket, shared with `var` and `std`",
  }),
];
