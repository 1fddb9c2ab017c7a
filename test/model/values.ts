/** A bigint is an int and a number is a float, so the model never has to guess which it holds. */
export type Value = null | boolean | bigint | number | string | Value[] | { [key: string]: Value };
export type Scalar = boolean | bigint | number | string;
export type Row = Map<string, Value>;

export const INT_MAX = 2n ** 63n - 1n;
export const INT_MIN = -(2n ** 63n);

export const clampInt = (x: bigint) => (x > INT_MAX ? INT_MAX : x < INT_MIN ? INT_MIN : x);

export const isNumeric = (x: unknown): x is bigint | number => typeof x === "bigint" || typeof x === "number";

export const isScalar = (x: Value): x is Scalar => typeof x !== "object";

/** What a pushed value becomes in a column of the given type. */
export function asColumnValue(pushed: unknown, type: string): Value {
  if (pushed == null) return null;
  if (isNumeric(pushed)) {
    if (type === "f64") return Number(pushed);
    return Number.isSafeInteger(pushed) ? BigInt(pushed) : pushed;
  }
  if (Array.isArray(pushed)) return pushed.map((item) => asColumnValue(item, "json"));
  if (typeof pushed !== "object") return pushed as Value;
  return Object.fromEntries(Object.entries(pushed).map(([key, item]) => [key, asColumnValue(item, "json")]));
}

/** Strings come before numbers, and numbers before booleans. */
export const kindRank = (x: Scalar) => (typeof x === "string" ? 0 : isNumeric(x) ? 1 : 2);

/** The total order of scalars. UTF-8 bytes sort as code points do. */
export function compareScalars(a: Scalar, b: Scalar): number {
  if (kindRank(a) !== kindRank(b)) return kindRank(a) - kindRank(b);
  if (typeof a === "string") return Buffer.compare(Buffer.from(a), Buffer.from(b as string));
  return a < b ? -1 : a > b ? 1 : 0;
}

/** Text that two values share exactly when they are equal by value. */
export function identity(x: Value): string {
  if (typeof x === "string") return JSON.stringify(x);
  if (typeof x === "number" && Number.isInteger(x)) return String(BigInt(x));
  if (x === null || isScalar(x)) return String(x);
  if (Array.isArray(x)) return `[${x.map(identity).join()}]`;
  const members = Object.entries(x).map(([key, item]) => `${identity(key)}:${identity(item)}`);
  return `{${members.sort().join()}}`;
}

/** The shortest digits that round-trip, never with an exponent. */
export function plainDecimal(x: number): string {
  if (Number.isNaN(x)) return "NaN";
  if (x < 0 || Object.is(x, -0)) return `-${plainDecimal(-x)}`;
  if (x === Infinity) return "inf";
  const [mantissa, exponent] = x.toExponential().split("e");
  const digits = mantissa.replace(".", "");
  const point = Number(exponent) + 1;
  if (point <= 0) return `0.${"0".repeat(-point)}${digits}`;
  if (point >= digits.length) return digits.padEnd(point, "0");
  return `${digits.slice(0, point)}.${digits.slice(point)}`;
}

export function groupBy<T, K>(items: T[], keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)!.push(item);
  }
  return groups;
}
