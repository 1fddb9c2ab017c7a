import type { Output } from "../core/output.js";
import { Kind } from "../core/value.js";
import type { Param } from "./params.js";
import type { State, StateClass } from "./state.js";

/** The values that an operator can use. It skips an event whose input is anything else. */
export const INPUT_KINDS = {
  numeric: Kind.Numeric,
  scalar: Kind.Scalar,
  any: Kind.Usable,
  point: Kind.Numeric,
};

/** How an operator takes the `window` param. */
export type WindowUse =
  /** Optional; the state is kept per bucket. */
  | "bucketed"
  /** Optional; the state is for life, and the operator compares times itself. */
  | "exact"
  | "exact-required"
  /** Only `"forever"`. */
  | "forever"
  | "none";

/** A feature's checked params. `windowMs` is Infinity for a lifetime. */
export type ParamValues<P> = { [Name in keyof P]: P[Name] extends Param<infer T> ? T : never } & {
  windowMs: number;
  feature: string;
};

export interface Example {
  params?: Record<string, unknown>;
  /** Arrival times, and the field `x` or a `lat` and `lon`. The reference page runs them. */
  events: [at: number, x?: unknown, lon?: number][];
  readAt?: number;
}

export interface Operator<S extends State = State, Config = unknown, P = Record<string, Param<unknown>>> {
  name: string;
  aliases?: string[];
  summary: string;
  /** "point" is a latitude and a longitude. */
  input?: keyof typeof INPUT_KINDS;
  /** Whether a `field` is accepted and has no effect. */
  ignoresField?: boolean;
  window: WindowUse;
  /** Another name for `window`, which wins over it. */
  windowAlias?: string;
  /** The error code for a window that is not accepted. */
  windowCode?: string;
  params?: P;
  state: StateClass<S, Config>;
  /** Features whose state class, config, inputs, `where` and window are all equal share one state. */
  config?(params: ParamValues<P>): Config;
  /** The result's type: `T` stands for the input's, and `?` allows null. */
  returns: string;
  read(this: void, state: S, f64: Float64Array, at: number, out: Output, params: ParamValues<P>): void;
  /** How far the result may be from the truth; exact if absent. */
  errorBound?: string;
  memory: string;
  example: Example;
}

export function defineOperator<S extends State, Config, P extends Record<string, Param<unknown>>>(
  operator: Operator<S, Config, P>,
): Operator {
  return operator as unknown as Operator;
}
