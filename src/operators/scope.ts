import { Layout, type Slot } from "../memory/layout.js";
import type { Span } from "./clock.js";
import type { Runtime, State } from "./state.js";

const NO_SLOTS = new Float64Array(0);

/** The states of a row that cover the same stretch of time. This one covers the entity's lifetime. */
export class Scope {
  readonly states: State[] = [];
  /** Undefined for a lifetime. */
  readonly span: Span | undefined = undefined;
  /** Where the scope starts in a row, and how many slots it takes. */
  offset = 0;
  width = 0;
  /** Slots of the scope's own before the states'. */
  readonly headerSlots: number = 0;
  /** After `view`: where the states, as they stand now, can be read. */
  f64: Float64Array = NO_SLOTS;
  at = 0;
  /** After `view`: where the states' slots lie in the row itself. */
  row: Float64Array = NO_SLOTS;
  rowAt = 0;
  protected readonly runtime: Runtime;
  private whole: Layout;
  private readonly retired: { state: State; layout: Layout }[] = [];

  constructor(runtime: Runtime) {
    this.runtime = runtime;
    this.whole = new Layout(runtime.heap, []);
  }

  /** Lays out the states, once all are added: their slots first, then their carried slots. */
  seal(offset: number): void {
    const slots: Slot[] = [];
    for (const state of this.states) state.offset = slots.push(...state.slots) - state.slots.length;
    for (const state of this.states) {
      state.carriedDistance = slots.length - state.offset;
      slots.push(...state.carriedSlots);
    }
    this.offset = offset;
    this.width = this.headerSlots + slots.length;
    this.whole = new Layout(this.runtime.heap, slots);
  }

  /** Readies `f64` and `at` for reading, until `endView`. `at` is where the scope starts in the row. */
  view(f64: Float64Array, at: number): void {
    this.f64 = this.row = f64;
    this.at = this.rowAt = at + this.headerSlots;
  }

  endView(): void {}

  /** Notes that no feature reads the state any more. Its slots stay, and `expire` frees what they own. */
  retire(state: State): void {
    this.retired.push({ state, layout: new Layout(this.runtime.heap, state.slots) });
  }

  get isRetired(): boolean {
    return this.retired.length === this.states.length;
  }

  /** Frees what can no longer be read at or after `now`. */
  expire(f64: Float64Array, at: number, _now: number): void {
    for (const { state, layout } of this.retired) layout.release(f64, at + state.offset);
  }

  heapBytes(f64: Float64Array, at: number): number {
    return this.whole.heapBytes(f64, at + this.headerSlots);
  }

  /** Whether an event now could take more memory. */
  mayGrow(_f64: Float64Array, _at: number): boolean {
    return this.states.some((state) => state.mayGrow);
  }

  /** Frees all that the scope's slots own, and zeroes them. */
  release(f64: Float64Array, at: number): void {
    this.whole.release(f64, at + this.headerSlots);
  }
}
