import type { Value } from "../core/value.js";
import type { Clock } from "../operators/clock.js";
import type { Expression } from "../pipeline/expression.js";
import type { Plan } from "../pipeline/plan.js";
import type { EventRow } from "./feeds.js";

/** Whoever retains events for an engine. It hears of everything in order, and no result depends on it. */
export interface Keeper {
  /** A registration or a reset has replaced the plan. */
  define(before: Plan, after: Plan, now: number): void;
  /** What retains the event that is in the row; undefined if it is not retained. */
  recorder(row: EventRow, clock: Clock): (() => void) | undefined;
  /** Forgets the events so far in which the field named `column`, or one of the `keys`, has this text. */
  erase(event: string, column: string, keys: Expression[], text: Value): void;
}
