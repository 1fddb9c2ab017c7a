import type { Output } from "../core/output.js";
import type { Slot } from "../memory/layout.js";
import { List } from "../memory/list.js";
import { readCell } from "./core.js";
import { defineOperator, type Example } from "./operator.js";
import { keptCount } from "./params.js";
import { State, type Wiring } from "./state.js";

class First extends State {
  static readonly id = "first";
  readonly slots: Slot[] = ["cell"];

  update(f64: Float64Array, at: number): void {
    if (f64[at] === 0) this.cells.store(f64, at, this.input);
  }
}

class Last extends State {
  static readonly id = "last";
  readonly slots: Slot[] = ["cell"];

  update(f64: Float64Array, at: number): void {
    this.cells.store(f64, at, this.input);
  }
}

/** A list of up to `lengthMax` entries in the state's first slot. */
export abstract class Kept extends State {
  readonly slots: Slot[];
  readonly list: List;
  protected readonly lengthMax: number;

  constructor(wiring: Wiring, lengthMax: number, entry: Slot[], ...otherSlots: Slot[]) {
    super(wiring);
    this.slots = [entry, ...otherSlots];
    this.list = new List(wiring.runtime.heap, entry.length);
    this.lengthMax = lengthMax;
  }

  override get valuesMax(): number {
    return this.lengthMax;
  }

  /** Where the newest entry goes. Once the list is full that is the oldest one's place, still filled. */
  protected rotate(f64: Float64Array, at: number): number {
    const list = this.list.open(f64, at);
    if (list.length < this.lengthMax) return list.push(f64, at, this.lengthMax);
    return list.rotate();
  }

  /** Writes the values that the open list's entries start with. */
  writeValues(first: number, out: Output): void {
    const { list } = this;
    out.beginList(list.length - first);
    for (let index = first; index < list.length; index++) this.writeCell(list.f64, list.entry(index), out);
    out.endList();
  }
}

class Earliest extends Kept {
  static readonly id = "earliest";

  constructor(wiring: Wiring, lengthMax: number) {
    super(wiring, lengthMax, ["cell"]);
  }

  update(f64: Float64Array, at: number): void {
    const list = this.list.open(f64, at);
    if (list.length === this.lengthMax) return;
    const entry = list.push(f64, at, this.lengthMax);
    this.cells.store(list.f64, entry, this.input);
  }
}

/** Entries are [value], or [value, arrival] if they are timed. */
export class Latest extends Kept {
  static readonly id = "latest";

  constructor(wiring: Wiring, { length, isTimed }: { length: number; isTimed: boolean }) {
    super(wiring, length, isTimed ? ["cell", "number"] : ["cell"]);
  }

  update(f64: Float64Array, at: number): void {
    const entry = this.rotate(f64, at);
    const { list } = this;
    this.cells.store(list.f64, entry, this.input);
    if (list.width > 1) list.f64[entry + 1] = this.clock.now;
  }
}

export function readKept(state: Kept, f64: Float64Array, at: number, out: Output): void {
  state.list.open(f64, at);
  state.writeValues(0, out);
}

const events: Example["events"] = [
  [1000, null],
  [2000, "a"],
  [3000, "b"],
  [5000, "c"],
];
const single = { input: "any", window: "none", returns: "T?", read: readCell, memory: "1 value" } as const;

export const pointOperators = [
  defineOperator({
    ...single,
    name: "first",
    summary: "The first value that is not null. Only eviction resets it.",
    state: First,
    example: { events },
  }),
  defineOperator({
    ...single,
    name: "last",
    summary: "The latest value that is not null.",
    state: Last,
    example: { events },
  }),
  defineOperator({
    name: "first_n",
    summary: "The first `n` values, oldest first.",
    input: "any",
    window: "none",
    params: { n: keptCount },
    state: Earliest,
    config: ({ n }) => n,
    returns: "list<T>",
    read: readKept,
    memory: "up to `n` values",
    example: { events, params: { n: 2 } },
  }),
  defineOperator({
    name: "last_n",
    summary: "The latest `n` values, oldest first; with a window, those of them that are younger than it.",
    input: "any",
    window: "exact",
    params: { n: keptCount },
    state: Latest,
    config: ({ n, windowMs }) => ({ length: n, isTimed: windowMs !== Infinity }),
    returns: "list<T>",
    read(state, f64, at, out, { windowMs }) {
      const list = state.list.open(f64, at);
      const expired = state.clock.now - windowMs;
      let first = 0;
      while (list.width > 1 && first < list.length && list.f64[list.entry(first) + 1] <= expired) first++;
      state.writeValues(first, out);
    },
    memory: "up to `n` values, and 8 bytes for each with a window",
    example: { events, params: { n: 2 } },
  }),
  defineOperator({
    name: "lag",
    summary: "The value `n` events before the latest; null until there are `n + 1`.",
    input: "any",
    window: "none",
    params: { n: keptCount },
    state: Latest,
    config: ({ n }) => ({ length: n + 1, isTimed: false }),
    returns: "T?",
    read(state, f64, at, out, { n }) {
      const list = state.list.open(f64, at);
      if (list.length > n) state.writeCell(list.f64, list.entry(0), out);
      else out.null();
    },
    memory: "up to `n + 1` values",
    example: { events, params: { n: 1 } },
  }),
];
