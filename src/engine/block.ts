import type { Key } from "../memory/key.js";
import type { Rows } from "../memory/rows.js";
import type { Operator } from "../operators/operator.js";
import { Scope } from "../operators/scope.js";
import type { Runtime, State } from "../operators/state.js";
import { Window } from "../operators/window.js";
import type { FeaturePlan, StatePlan } from "../pipeline/feature.js";
import type { Registers } from "./registers.js";

export interface LiveState {
  state: State;
  plan: StatePlan;
  /** One of the operators that read it. */
  operator: Operator;
  /** The features that read it. */
  features: string[];
}

/** What states need from the table and the event around them. */
export interface Surroundings {
  runtime: Runtime;
  registers: Registers;
  key: Key;
}

/**
 * The states that one registration added to a table, and their part of every row. A later registration adds a
 * block of its own, so nothing is copied, and a new feature never shares a state that has a past.
 */
export class Block {
  readonly scopes: Scope[];
  states: LiveState[];
  readonly rows: Rows;
  /** What a row reads as before any event reaches it. */
  readonly emptyRow: Float64Array;

  /** The states start at slot `start` of the rows that `makeRows` gives for the whole width. */
  constructor(
    features: FeaturePlan[],
    around: Surroundings,
    start: number,
    makeRows: (width: number) => Rows,
  ) {
    const { runtime, registers, key } = around;
    const scopes = new Map<unknown, Scope>();
    const states = new Map<string, LiveState>();
    for (const { name, operator, state: plan } of features) {
      if (!states.has(plan.id)) {
        const isLifetime = plan.windowMs === Infinity;
        const scopeId = operator.state.readsWindow && !isLifetime ? plan.id : plan.windowMs;
        const scope =
          scopes.get(scopeId) ?? (isLifetime ? new Scope(runtime) : new Window(runtime, plan.windowMs));
        const inputs = plan.inputs.map((input) => registers.value(input));
        const inputType = plan.inputs[0]?.type;
        const state = new operator.state({ runtime, inputs, inputType, key, scope }, plan.config);
        scope.states.push(state);
        scopes.set(scopeId, scope);
        states.set(plan.id, { state, plan, operator, features: [] });
      }
      states.get(plan.id)!.features.push(name);
    }
    this.scopes = [...scopes.values()];
    this.states = [...states.values()];
    let width = start;
    for (const scope of this.scopes) {
      scope.seal(width);
      width += scope.width;
    }
    this.rows = makeRows(width);
    this.emptyRow = new Float64Array(width);
  }

  /** Retires the states that none of these features reads. Returns whether there were any. */
  keepOnly(features: Set<string>): boolean {
    const count = this.states.length;
    this.states = this.states.filter((live) => {
      live.features = live.features.filter((name) => features.has(name));
      if (live.features.length === 0) live.state.scope.retire(live.state);
      return live.features.length > 0;
    });
    return this.states.length < count;
  }

  /** The live states, by scope. */
  groups(): LiveState[][] {
    const groups = this.scopes.map((scope) => this.states.filter(({ state }) => state.scope === scope));
    return groups.filter((states) => states.length > 0);
  }

  heapBytes(row: number): number {
    const page = this.rows.existingPage(row);
    if (page === undefined) return 0;
    return this.scopes.reduce(
      (sum, scope) => sum + scope.heapBytes(page.f64, this.rows.at(row) + scope.offset),
      0,
    );
  }

  mayGrow(row: number): boolean {
    const page = this.rows.existingPage(row);
    return (
      page === undefined ||
      this.scopes.some((scope) => scope.mayGrow(page.f64, this.rows.at(row) + scope.offset))
    );
  }

  expire(row: number, now: number): void {
    const page = this.rows.existingPage(row);
    if (page === undefined) return;
    for (const scope of this.scopes) scope.expire(page.f64, this.rows.at(row) + scope.offset, now);
  }

  release(row: number): void {
    const page = this.rows.existingPage(row);
    if (page === undefined) return;
    for (const scope of this.scopes) scope.release(page.f64, this.rows.at(row) + scope.offset);
  }
}
