import { DURATION_FORM, parseDuration } from "../core/duration.js";

/** 1,024. Loading the locale data behind `toLocaleString` would add 20 ms to every start. */
export const grouped = (count: number): string => String(count).replaceAll(/\B(?=(?:\d{3})+$)/g, ",");

/** One param of an operator: how to check it, and how to describe it in errors and in the reference. */
export interface Param<T> {
  expects: string;
  /** Undefined if `raw` is not acceptable. */
  parse(raw: unknown): T | undefined;
  /** Without one, the param is required. */
  fallback?: T;
  alias?: string;
  /** The error code; `aggregation_invalid_param` unless given. */
  code?: string;
  /** Whether the state would have no bound without this param. */
  isSize?: boolean;
}

type Options<T> = Partial<Param<T>>;

export const integer = (max: number, options: Options<number>): Param<number> => ({
  expects: `an integer from 1 to ${grouped(max)}`,
  parse: (raw) =>
    typeof raw === "number" && Number.isInteger(raw) && raw >= 1 && raw <= max ? raw : undefined,
  ...options,
});

/** How many values a point or recency operator keeps. The code is the one that beava's clients expect. */
export const keptCount = integer(1024, { isSize: true, code: "aggregation_unknown_field" });

export const BUFFER_LENGTH_MAX = 65_536;

export const fraction = (options: Options<number>): Param<number> => ({
  expects: "a number strictly between 0 and 1",
  parse: (raw) => (typeof raw === "number" && raw > 0 && raw < 1 ? raw : undefined),
  ...options,
});

export const duration = (code: string): Param<number> => ({
  expects: `a duration: ${DURATION_FORM}`,
  parse: (raw) => (typeof raw === "string" ? parseDuration(raw) : undefined),
  code,
});
