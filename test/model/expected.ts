import { inspect } from "node:util";
import type { Value } from "./values.js";

/** A result that the definition fixes only up to a bound. `value` is the ideal one. */
export class Estimate {
  constructor(
    readonly value: Expected,
    readonly bound: string,
    readonly accepts: (actual: unknown) => boolean,
  ) {}
}

export type Expected = Value | Estimate | Expected[] | { [key: string]: Expected };
export type ExpectedRow = Record<string, Expected>;

/** The rounding error allowed for each unit of the magnitudes that a calculation passes through. */
export const ROUNDING = 1e-13;
const RELATIVE_TOLERANCE = 1e-10;

/** A float that rounding leaves undefined, such as a ratio of two numbers that both vanish. */
export const unsettled = (value: number | null) =>
  new Estimate(value, "lost to rounding", (actual) => actual === null || Number.isFinite(actual));

/** A computed float. `slack` is the absolute error that cancellation can add to the relative tolerance. */
export function near(value: number, slack = 0): Estimate {
  const tolerance = Math.abs(value) * RELATIVE_TOLERANCE + slack + 1e-300;
  if (!Number.isFinite(tolerance)) return unsettled(null);
  const accepts = (actual: unknown) => typeof actual === "number" && Math.abs(actual - value) <= tolerance;
  return new Estimate(value, `within ${tolerance}`, accepts);
}

export const intBetween = (value: number, low: number, high: number) =>
  new Estimate(
    value,
    `from ${low} to ${high}`,
    (actual) => typeof actual === "number" && Number.isInteger(actual) && low <= actual && actual <= high,
  );

/** Whether a decoded reply, in which only integers beyond 2^53 are bigints, is what the model expects. */
export function matches(expected: Expected, actual: unknown): boolean {
  if (expected instanceof Estimate) return expected.accepts(actual);
  if (typeof expected === "bigint" && typeof actual === "number") {
    return Number.isInteger(actual) && Math.abs(actual) <= 2 ** 53 && BigInt(actual) === expected;
  }
  if (expected === null || typeof expected !== "object") return actual === expected;
  if (actual === null || typeof actual !== "object") return false;
  return Array.isArray(expected) === Array.isArray(actual) && differingNames(expected, actual).length === 0;
}

/** The members on which two rows disagree, those that only one of them has included. */
export function differingNames(expected: object, actual: object): string[] {
  const [want, got] = [expected as ExpectedRow, actual as Record<string, unknown>];
  const names = new Set([...Object.keys(want), ...Object.keys(got)]);
  return [...names].filter((name) => !Object.hasOwn(want, name) || !matches(want[name], got[name]));
}

export const show = (x: unknown): string =>
  x instanceof Estimate
    ? `${show(x.value)} (${x.bound})`
    : inspect(x, { depth: null, breakLength: Infinity, compact: true, maxArrayLength: 40 });

/** One line for each feature that is wrong; none if the row is right. */
export const rowDifferences = (expected: ExpectedRow, actual: Record<string, unknown>) =>
  differingNames(expected, actual).map(
    (name) => `${name}: expected ${show(expected[name])}, got ${show(actual[name])}`,
  );

/** The ideal result, in the form of a decoded reply. */
export function ideal(expected: Expected): unknown {
  if (expected instanceof Estimate) return ideal(expected.value);
  if (typeof expected === "bigint")
    return Number.isSafeInteger(Number(expected)) ? Number(expected) : expected;
  if (expected === null || typeof expected !== "object") return expected;
  if (Array.isArray(expected)) return expected.map(ideal);
  return Object.fromEntries(Object.entries(expected).map(([name, item]) => [name, ideal(item)]));
}
