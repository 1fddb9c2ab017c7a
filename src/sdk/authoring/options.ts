import { DURATION_FORM, parseDuration } from "../../core/duration.js";
import { quote, quoteAll } from "../../core/errors.js";

type Unit = "ms" | "s" | "m" | "h" | "d";

/** A whole number above zero and a unit: `"250ms"`, `"30s"`, `"15m"`, `"1h"` or `"30d"`. */
export type Duration = `${bigint}${Unit}` & `${1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9}${string}`;

/**
 * Checks a duration that is not known until run time.
 * @example bv.count({ window: bv.duration(`${minutes}m`) })
 */
export function duration(text: string): Duration {
  durationMs("duration()", text);
  return text as Duration;
}

export function durationMs(place: string, text: unknown): number {
  const ms = typeof text === "string" ? parseDuration(text) : undefined;
  if (ms === undefined) throw new TypeError(`${place} needs ${DURATION_FORM}; got ${describe(text)}`);
  return ms;
}

/** JavaScript callers have no compiler to catch a misspelt option, which would silently do nothing. */
export function checkOptions(place: string, options: unknown, known: readonly string[]): void {
  if (!isPlainObject(options)) {
    throw new TypeError(`${place} needs an object of options; got ${describe(options)}`);
  }
  for (const name in options) {
    if (options[name] !== undefined && !known.includes(name)) {
      throw new TypeError(`${place} has no option ${quote(name)}; it takes ${quoteAll(known)}`);
    }
  }
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  // Not a comparison with `Object.prototype`, which differs between realms such as Jest's.
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** A wrong value as it appears in a message. */
export function describe(value: unknown): string {
  if (typeof value === "string") return quote(value);
  if (typeof value === "function") return "a function";
  if (typeof value !== "object" || value === null) return String(value);
  return isPlainObject(value) ? "an object" : `an instance of ${value.constructor.name}`;
}

export function mapValues<From, To>(
  record: Readonly<Record<string, From>>,
  map: (value: From, name: string) => To,
): Record<string, To> {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, map(value, name)]));
}
