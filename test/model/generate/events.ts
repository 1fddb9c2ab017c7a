import type { EventNode, Fields } from "../nodes.js";
import { INT_MAX, INT_MIN } from "../values.js";
import type { Random } from "./random.js";

/**
 * A role limits where a column is used. Only real coordinates feed the geo operators. An `i64` column that holds
 * fractions stays out of arithmetic, casts and keys, where its declared type and its values would disagree.
 */
export interface Column {
  type: string;
  role?: "lat" | "lon" | "fractional";
}

export type Scope = Map<string, Column>;

interface Field extends Column {
  optional?: boolean;
  make(random: Random): unknown;
}

/** U+FFFD and the emoji sort one way by code point and the other way in UTF-16. */
export const STRINGS = [
  ["a", "b", "c", "", "A", "ab", "a|b", "O'Hare", 'say "hi"', "back\\slash", "line\nbreak\t"],
  ["Malmö", "\ufffd", "😀", "__proto__", "constructor", "long ".repeat(40), `${"long ".repeat(40)}er`],
  ["7", "-12", "+3", "2.5", ".5", "1e3", " 1", "0x10", "-Inf", "nan", "true", "false", "null"],
  ["9223372036854775807", "9223372036854775808"],
].flat();

export const BIG_INTS = [
  INT_MAX,
  INT_MAX - 1n,
  INT_MIN,
  INT_MIN + 1n,
  2n ** 53n,
  2n ** 53n + 1n,
  -(2n ** 53n) - 1n,
];

const NESTED = [[], {}, [1, "a", null], [[1.5], [true]], { a: 1, b: [2] }, { b: [2], a: 1 }, { id: INT_MAX }];

/** Repeated, nearby and far-apart places, some on either side of the date line. */
const LATITUDES = [59.9139, 59.914, -33.8688, 0, 89.5, -17.7134];
const LONGITUDES = [10.7522, 10.7523, 151.2093, 179.31, -179.17, -74.006];

const text = (r: Random) => r.pick(r.chance(0.6) ? STRINGS.slice(0, 4) : STRINGS);
const wideInt = (r: Random) =>
  r.chance(0.6) ? r.pick(BIG_INTS) : r.pick([0, -1, 2, 2 ** 31, -(2 ** 32), 2 ** 53 - 1]);

const float = (r: Random) =>
  r.weighted(
    [10, () => r.int(-4, 40) / 2],
    [10, () => r.int(1, 99_999) / 100],
    [3, () => (r.float() - 0.5) * 1000],
    [1, () => r.pick([1e15, -1e15, 1e18, 1e-7, 0.1])],
  );

export const FIELDS: Record<string, Field> = {
  user: { type: "str", make: (r) => r.pick(["u1", "u1", "u1", "u2", "a|b", ""]) },
  shop: { type: "str", optional: true, make: (r) => r.pick(["s1", "s1", "b", "Tromsø 😀"]) },
  account: { type: "i64", make: (r) => r.pick([42, 42, -1, INT_MAX, INT_MAX - 1n]) },
  flag: { type: "bool", make: (r) => r.chance(0.7) },
  opted: { type: "bool", optional: true, make: (r) => r.chance(0.5) },
  amount: { type: "f64", make: float },
  gauge: { type: "f64", optional: true, make: (r) => 1e9 + r.int(0, 3) },
  score: { type: "f64", optional: true, make: float },
  qty: { type: "i64", make: (r) => (r.chance(0.95) ? r.int(-2, 9) : 500) },
  big: { type: "i64", optional: true, make: wideInt },
  loose: { type: "i64", role: "fractional", make: (r) => r.int(-2, 8) / 2 },
  label: { type: "str", optional: true, make: text },
  lat: { type: "f64", role: "lat", make: (r) => r.pick([...LATITUDES, r.float() * 160 - 80]) },
  lon: {
    type: "f64",
    role: "lon",
    optional: true,
    make: (r) => r.pick([...LONGITUDES, r.float() * 360 - 180]),
  },
  stamp: {
    type: "datetime",
    optional: true,
    make: (r) => r.pick(["2031-05-01T10:00:00Z", "2031-05-02", 1.8e12]),
  },
  extra: {
    type: "json",
    optional: true,
    make: (r) => r.pick([text(r), r.int(-2, 14) / 2, wideInt(r), r.chance(0.5), r.pick(NESTED)]),
  },
  id: { type: "str", optional: true, make: (r) => `id${r.int(0, 40)}` },
};

export function eventSchema(names: string[]): EventNode["schema"] {
  return {
    fields: Object.fromEntries(names.map((name) => [name, FIELDS[name].type])),
    optional_fields: names.filter((name) => FIELDS[name].optional),
  };
}

export const scopeOf = (event: EventNode): Scope =>
  new Map(Object.keys(event.schema.fields).map((name) => [name, FIELDS[name]]));

/** Valid fields for an event made by `eventSchema`. Only MessagePack can carry `nonFinite` floats. */
export function randomFields(random: Random, event: EventNode, { nonFinite = false } = {}): Fields {
  const names = Object.keys(event.schema.fields);
  const fields: Fields = {};
  for (const name of random.chance(0.2) ? random.sample(names, names.length) : names) {
    const field = FIELDS[name];
    if (field.optional && random.chance(0.1)) continue;
    if (field.optional && random.chance(0.1)) fields[name] = null;
    else if (nonFinite && field.type === "f64" && random.chance(0.03)) {
      fields[name] = random.pick([NaN, Infinity, -Infinity]);
    } else fields[name] = field.make(random);
  }
  return fields;
}
