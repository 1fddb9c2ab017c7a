import type { Output } from "../core/output.js";
import { Kind, Value } from "../core/value.js";
import type { Cells } from "../memory/cells.js";
import type { Heap } from "../memory/heap.js";
import type { Key } from "../memory/key.js";
import type { Slot } from "../memory/layout.js";
import type { Clock } from "./clock.js";
import type { Scope } from "./scope.js";

export class Counters {
  evictions = 0;
  bucketsReclaimed = 0;
  categoriesCapped = 0;
}

/** What all states of one engine share. */
export interface Runtime {
  heap: Heap;
  cells: Cells;
  clock: Clock;
  counters: Counters;
}

/** The registers through which a state sees the current event. */
export interface Wiring {
  runtime: Runtime;
  inputs: Value[];
  /** The first input's declared type. */
  inputType: string | undefined;
  key: Key;
  scope: Scope;
}

/** Buckets that lie side by side, `step` slots apart. Their states' slots begin at `start`, and all lie before `end`. */
export interface Buckets {
  f64: Float64Array;
  start: number;
  end: number;
  step: number;
}

/**
 * What an entity remembers for one or more features: a few slots of its row, and the rule that an event
 * applies to them. One instance serves every entity of a table. Slots that are all zero are the empty state.
 */
export abstract class State {
  /** Whether `input.hash` must be set before `update`. */
  static readonly hashesInput: boolean = false;
  /** Whether `update` reads the merged window, which then should hold nothing else. */
  static readonly readsWindow: boolean = false;

  /** In a window, each bucket has its own copy of these. */
  abstract readonly slots: readonly Slot[];
  /** Whether its slots are counters and totals, which a window adds up itself in place of calling `fold`. */
  readonly isAdditive: boolean = false;
  /** Slots that outlive buckets. */
  readonly carriedSlots: readonly Slot[] = [];
  /** Where the slots start within the scope's, and how far beyond them the carried ones lie in a row. */
  offset = 0;
  carriedDistance = 0;

  readonly scope: Scope;
  readonly clock: Clock;
  protected readonly cells: Cells;
  protected readonly input: Value;
  /** A register for looking at a stored value. */
  protected readonly held = new Value();
  private readonly isFloat: boolean;
  private readonly hasSmallValues: boolean;

  constructor({ runtime, inputs, inputType, scope }: Wiring) {
    this.scope = scope;
    this.clock = runtime.clock;
    this.cells = runtime.cells;
    this.input = inputs[0];
    this.isFloat = inputType === "f64";
    this.hasSmallValues = this.isFloat || inputType === "bool";
  }

  /** Where its slots start in a row. */
  get rowOffset(): number {
    return this.scope.offset + this.scope.headerSlots + this.offset;
  }

  /** The most input values that it stores at once, in one bucket. */
  get valuesMax(): number {
    return 1;
  }

  /** Whether an update could take more memory. */
  get mayGrow(): boolean {
    return [...this.slots, ...this.carriedSlots].some(
      (slot) => slot !== "number" && !(slot === "cell" && this.hasSmallValues),
    );
  }

  /** Applies an event that matches `where` and whose inputs are usable. */
  abstract update(f64: Float64Array, at: number): void;

  /** Applies an event that does not match `where`. */
  miss?(f64: Float64Array, at: number): void;

  /**
   * Folds a later bucket into a merged state; either may be empty. The merged state owns its lists and
   * bytes, but only borrows stored values from the buckets.
   */
  merge?(to: Float64Array, toAt: number, from: Float64Array, fromAt: number): void;

  /** Merges the buckets in order. A state may have a faster way to the same result. */
  fold(to: Float64Array, toAt: number, { f64, start, end, step }: Buckets): void {
    for (let at = start + this.offset; at < end; at += step) this.merge!(to, toAt, f64, at);
  }

  /** Writes a stored input in its declared kind. */
  writeCell(f64: Float64Array, at: number, out: Output): void {
    const { held } = this;
    this.cells.load(f64, at, held);
    if (this.isFloat && held.kind === Kind.Int) held.kind = Kind.Float;
    out.value(held);
  }
}

export interface StateClass<S extends State = State, Config = unknown> {
  /** The name under which snapshots store it. */
  readonly id: string;
  readonly hashesInput: boolean;
  readonly readsWindow: boolean;
  new (wiring: Wiring, config: Config): S;
}
