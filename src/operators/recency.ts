import { numbers } from "../memory/layout.js";
import { defineOperator, type Example } from "./operator.js";
import { keptCount } from "./params.js";
import { Kept } from "./point.js";
import { State, type Wiring } from "./state.js";

/** Each holds its arrival time plus one, so that 0 means never. */
const enum Seen {
  First,
  Last,
}

class SeenState extends State {
  static readonly id = "seen";
  readonly slots = numbers(2);

  update(f64: Float64Array, at: number): void {
    const stamp = this.clock.now + 1;
    if (f64[at + Seen.First] === 0) f64[at + Seen.First] = stamp;
    f64[at + Seen.Last] = stamp;
  }
}

class Arrivals extends Kept {
  static readonly id = "arrivals";

  constructor(wiring: Wiring, lengthMax: number) {
    super(wiring, lengthMax, numbers(1));
  }

  update(f64: Float64Array, at: number): void {
    const entry = this.rotate(f64, at);
    this.list.f64[entry] = this.clock.now;
  }
}

const enum Run {
  Matches,
  Longest,
  Misses,
}

class Runs extends State {
  static readonly id = "runs";
  readonly slots = numbers(3);

  update(f64: Float64Array, at: number): void {
    if (++f64[at + Run.Matches] > f64[at + Run.Longest]) f64[at + Run.Longest]++;
    f64[at + Run.Misses] = 0;
  }

  override miss(f64: Float64Array, at: number): void {
    f64[at + Run.Matches] = 0;
    f64[at + Run.Misses]++;
  }
}

const example: Example = {
  params: { where: "x == 'ok'" },
  events: [
    [1000, "no"],
    [2000, "ok"],
    [3000, "ok"],
    [4500, "ok"],
    [6000, "no"],
    [7000, "no"],
  ],
  readAt: 10_000,
};

const seen = {
  window: "none",
  state: SeenState,
  memory:
    "16 bytes, shared by `first_seen`, `last_seen`, `age`, `has_seen`, `time_since` and `first_seen_in_window`",
  example,
} as const;

const arrival = (name: string, summary: string, slot: Seen) =>
  defineOperator({
    ...seen,
    name,
    summary,
    returns: "timestamp?",
    read: (_, f64, at, out) => (f64[at + slot] === 0 ? out.null() : out.int(f64[at + slot] - 1)),
  });

const elapsed = (name: string, summary: string, slot: Seen) =>
  defineOperator({
    ...seen,
    name,
    summary,
    returns: "i64?",
    read: ({ clock }, f64, at, out) =>
      f64[at + slot] === 0 ? out.null() : out.int(clock.now + 1 - f64[at + slot]),
  });

const streak = (name: string, summary: string, slot: Run) =>
  defineOperator({
    name,
    summary,
    ignoresField: true,
    window: "none",
    state: Runs,
    returns: "i64",
    read: (_, f64, at, out) => out.int(f64[at + slot]),
    memory: "24 bytes, shared by the three streak operators",
    example,
  });

export const recencyOperators = [
  arrival("first_seen", "When the first match arrived, in epoch milliseconds.", Seen.First),
  arrival("last_seen", "When the latest match arrived, in epoch milliseconds.", Seen.Last),
  elapsed("age", "Milliseconds since the first match.", Seen.First),
  defineOperator({
    ...seen,
    name: "has_seen",
    summary: "Whether any event has matched. Only eviction resets it.",
    returns: "bool",
    read: (_, f64, at, out) => out.bool(f64[at + Seen.First] !== 0),
  }),
  elapsed("time_since", "Milliseconds since the latest match.", Seen.Last),
  defineOperator({
    name: "time_since_last_n",
    summary: "Milliseconds since the `n`-th latest match; null until there are `n`.",
    window: "none",
    params: { n: keptCount },
    state: Arrivals,
    config: ({ n }) => n,
    returns: "i64?",
    read(state, f64, at, out, { n }) {
      const list = state.list.open(f64, at);
      if (list.length === n) out.int(state.clock.now - list.f64[list.entry(0)]);
      else out.null();
    },
    memory: "up to `8 n` bytes",
    example: { ...example, params: { ...example.params, n: 2 } },
  }),
  defineOperator({
    ...seen,
    name: "first_seen_in_window",
    summary: "Whether any event matched within the window. Despite the name, it looks at the latest match.",
    window: "exact-required",
    returns: "bool",
    read: ({ clock }, f64, at, out, { windowMs }) =>
      out.bool(f64[at + Seen.Last] !== 0 && clock.now + 1 - f64[at + Seen.Last] < windowMs),
    example: { ...example, params: { ...example.params, window: "6s" } },
  }),
  streak("streak", "The current run of matching events. Time passing does not end it.", Run.Matches),
  streak("max_streak", "The longest run of matching events so far.", Run.Longest),
  streak("negative_streak", "The current run of events that do not match.", Run.Misses),
];
