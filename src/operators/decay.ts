import { copySlots } from "../memory/heap.js";
import { numbers } from "../memory/layout.js";
import { addMoment, Moment } from "./moments.js";
import { defineOperator, type Example } from "./operator.js";
import { duration } from "./params.js";
import { State, type Wiring } from "./state.js";

abstract class Decaying extends State {
  /** The natural logarithm of the weight that is left after one millisecond. */
  protected readonly decayPerMs: number;

  constructor(wiring: Wiring, halfLifeMs: number) {
    super(wiring);
    this.decayPerMs = -Math.LN2 / halfLifeMs;
  }
}

/** The latest millisecond's moments come first; the mean and variance are from before it. */
const enum Weighted {
  Time = Moment.Slots,
  Weight,
  Mean,
  Variance,
  Latest,
  Slots,
}

/** An exponentially weighted mean and variance, in which all values of one millisecond are one observation. */
class WeightedMoments extends Decaying {
  static readonly id = "weighted_moments";
  readonly slots = numbers(Weighted.Slots);

  update(f64: Float64Array, at: number): void {
    const gapMs = this.clock.now - f64[at + Weighted.Time];
    if (f64[at + Moment.Count] === 0) f64[at + Weighted.Weight] = 1;
    else if (gapMs > 0) {
      f64[at + Weighted.Variance] = weightedVariance(f64, at);
      f64[at + Weighted.Mean] = weightedMean(f64, at);
      f64[at + Weighted.Weight] = -Math.expm1(gapMs * this.decayPerMs);
      f64[at + Moment.Count] = f64[at + Moment.Mean] = f64[at + Moment.Squares] = 0;
    }
    addMoment(f64, at, this.input.num);
    f64[at + Weighted.Time] = this.clock.now;
    f64[at + Weighted.Latest] = this.input.num;
  }
}

function weightedMean(f64: Float64Array, at: number): number {
  const before = f64[at + Weighted.Mean];
  const weight = f64[at + Weighted.Weight];
  return weight === 1 ? f64[at + Moment.Mean] : before + weight * (f64[at + Moment.Mean] - before);
}

/** NaN while there is no value. */
function weightedVariance(f64: Float64Array, at: number): number {
  const weight = f64[at + Weighted.Weight];
  const shift = f64[at + Moment.Mean] - f64[at + Weighted.Mean];
  const between = weight === 1 ? 0 : (1 - weight) * (f64[at + Weighted.Variance] + weight * shift * shift);
  return between + (weight * f64[at + Moment.Squares]) / f64[at + Moment.Count];
}

/** [time of the latest event + 1, the total as of then]. Without an input, each event adds 1. */
class DecayedTotal extends Decaying {
  static readonly id = "decayed_total";
  readonly slots = numbers(2);

  totalNow(f64: Float64Array, at: number): number {
    const gapMs = this.clock.now + 1 - f64[at];
    return gapMs === 0 ? f64[at + 1] : f64[at + 1] * Math.exp(gapMs * this.decayPerMs);
  }

  update(f64: Float64Array, at: number): void {
    f64[at + 1] = this.totalNow(f64, at) + (this.input === undefined ? 1 : this.input.num);
    f64[at] = this.clock.now + 1;
  }
}

const enum Gauge {
  IsSet,
  /** Whether a value was held before the first of these events, and which. */
  WasHeld,
  HeldBefore,
  FirstTime,
  /** The integral from the first of these events to the last. */
  Area,
  LastTime,
  Last,
  Slots,
}

/** Carries [whether any value was ever set, the latest], since a value holds after its bucket has died. */
class GaugeArea extends State {
  static readonly id = "gauge_area";
  readonly slots = numbers(Gauge.Slots);
  override readonly carriedSlots = numbers(2);

  update(f64: Float64Array, at: number): void {
    const { now } = this.clock;
    const carried = at + this.carriedDistance;
    if (f64[at + Gauge.IsSet] === 0) {
      f64[at + Gauge.IsSet] = 1;
      f64[at + Gauge.WasHeld] = f64[carried];
      f64[at + Gauge.HeldBefore] = f64[carried + 1];
      f64[at + Gauge.FirstTime] = now;
    } else f64[at + Gauge.Area] += f64[at + Gauge.Last] * (now - f64[at + Gauge.LastTime]);
    f64[at + Gauge.LastTime] = now;
    f64[carried] = 1;
    f64[carried + 1] = f64[at + Gauge.Last] = this.input.num;
  }

  override merge(to: Float64Array, toAt: number, from: Float64Array, fromAt: number): void {
    if (from[fromAt + Gauge.IsSet] === 0) return;
    if (to[toAt + Gauge.IsSet] === 0) return copySlots(to, toAt, from, fromAt, Gauge.Slots);
    const gapMs = from[fromAt + Gauge.FirstTime] - to[toAt + Gauge.LastTime];
    to[toAt + Gauge.Area] += to[toAt + Gauge.Last] * gapMs + from[fromAt + Gauge.Area];
    to[toAt + Gauge.LastTime] = from[fromAt + Gauge.LastTime];
    to[toAt + Gauge.Last] = from[fromAt + Gauge.Last];
  }

  average(f64: Float64Array, at: number): number {
    const { row, rowAt, span } = this.scope;
    const carried = rowAt + this.offset + this.carriedDistance;
    if (f64[at + Gauge.IsSet] === 0) return row[carried] === 0 ? Number.NaN : row[carried + 1];
    const { now } = this.clock;
    const start =
      span !== undefined && f64[at + Gauge.WasHeld] !== 0 ? span.startMs : f64[at + Gauge.FirstTime];
    if (now === start) return f64[at + Gauge.Last];
    const before = f64[at + Gauge.HeldBefore] * (f64[at + Gauge.FirstTime] - start);
    const after = f64[at + Gauge.Last] * (now - f64[at + Gauge.LastTime]);
    return (before + f64[at + Gauge.Area] + after) / (now - start);
  }
}

const events: Example["events"] = [
  [0, 10],
  [1000, 20],
  [3000, 40],
];

const decaying = {
  window: "forever",
  params: { half_life: duration("aggregation_invalid_half_life") },
  config: ({ half_life }: { half_life: number }) => half_life,
  returns: "f64?",
  example: { events, params: { half_life: "1s" }, readAt: 5000 },
} as const;

const weighted = {
  ...decaying,
  input: "numeric",
  state: WeightedMoments,
  memory: "64 bytes, shared by `ewma`, `ewvar` and `ew_zscore`",
} as const;

const decayedTotal = (name: string, summary: string, input?: "numeric") =>
  defineOperator({
    ...decaying,
    name,
    summary,
    input,
    state: DecayedTotal,
    read: (state, f64, at, out) => (f64[at] === 0 ? out.null() : out.float(state.totalNow(f64, at))),
    memory: "16 bytes",
  });

export const decayOperators = [
  defineOperator({
    ...weighted,
    name: "ewma",
    aliases: ["ema"],
    summary:
      "The exponentially weighted mean. A value's weight comes from the gap before it, and the values of one millisecond count as one observation.",
    read: (_, f64, at, out) => (f64[at + Moment.Count] === 0 ? out.null() : out.float(weightedMean(f64, at))),
  }),
  defineOperator({
    ...weighted,
    name: "ewvar",
    summary: "The exponentially weighted variance, with no small-sample correction.",
    read: (_, f64, at, out) => out.float(weightedVariance(f64, at)),
  }),
  defineOperator({
    ...weighted,
    name: "ew_zscore",
    summary:
      "The latest value's distance from `ewma`, in units of the square root of `ewvar`; null while that is 0.",
    read: (_, f64, at, out) =>
      out.float((f64[at + Weighted.Latest] - weightedMean(f64, at)) / Math.sqrt(weightedVariance(f64, at))),
  }),
  decayedTotal(
    "decayed_sum",
    "The sum of the values, each halved for every half-life of its age.",
    "numeric",
  ),
  decayedTotal("decayed_count", "The number of events, each halved for every half-life of its age."),
  defineOperator({
    name: "twa",
    summary:
      "The time-weighted average, up to now, of a gauge whose values each hold until the next. A value set before the window carries into it.",
    input: "numeric",
    window: "bucketed",
    state: GaugeArea,
    returns: "f64?",
    read: (state, f64, at, out) => out.float(state.average(f64, at)),
    memory: "56 bytes a bucket, and 16",
    example: { events, params: { window: "64s" }, readAt: 5000 },
  }),
];
