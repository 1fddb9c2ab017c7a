/** What each operation of an expression does at run time. None can fail: what cannot be computed is null. */
import { areComparable, compareValues, I64_MAX, I64_MIN, Kind, type Value } from "../core/value.js";
import type { Operation } from "../pipeline/expression.js";

export type Step = (result: Value, a: Value, b: Value, c: Value) => void;

function setClamped(result: Value, integer: bigint): void {
  result.setBigInt(integer < I64_MIN ? I64_MIN : integer > I64_MAX ? I64_MAX : integer);
}

/** Gives the result its kind from `result.num`. False if integers overflowed a double, and need redoing. */
function settle(result: Value, a: Value, b: Value): boolean {
  const kinds = a.kind | b.kind;
  if (kinds & ~Kind.Number) result.setNull();
  else if (kinds & ~Kind.Integer) result.setFloat(result.num);
  else if (kinds === Kind.Int && Math.abs(result.num) <= Number.MAX_SAFE_INTEGER)
    result.setInt(result.num + 0);
  else return false;
  return true;
}

function add(result: Value, a: Value, b: Value): void {
  result.num = a.num + b.num;
  if (!settle(result, a, b)) setClamped(result, a.bigInt() + b.bigInt());
}

function subtract(result: Value, a: Value, b: Value): void {
  result.num = a.num - b.num;
  if (!settle(result, a, b)) setClamped(result, a.bigInt() - b.bigInt());
}

function multiply(result: Value, a: Value, b: Value): void {
  result.num = a.num * b.num;
  if (!settle(result, a, b)) setClamped(result, a.bigInt() * b.bigInt());
}

function divide(result: Value, a: Value, b: Value): void {
  if (b.num === 0) return result.setNull();
  result.num = (a.kind | b.kind) === Kind.Int ? Math.trunc(a.num / b.num) : a.num / b.num;
  if (!settle(result, a, b)) setClamped(result, a.bigInt() / b.bigInt());
}

/** The orders of two values for which a comparison holds, as a mask. */
const enum Order {
  Less = 1,
  Equal = 2,
  Greater = 4,
}

export const enum Truth {
  Unknown = -1,
  False,
  True,
}

type Comparison = (a: Value, b: Value) => Truth;

const truthOf = (holds: boolean): Truth => (holds ? Truth.True : Truth.False);

function compareAny(a: Value, b: Value, holds: number): Truth {
  if (!areComparable(a, b) || a.kind === Kind.Json) return Truth.Unknown;
  if (a.kind & Kind.Number && (Number.isNaN(a.num) || Number.isNaN(b.num))) return Truth.False;
  const order = compareValues(a, b);
  return truthOf((holds & (order < 0 ? Order.Less : order > 0 ? Order.Greater : Order.Equal)) !== 0);
}

const arePlainNumbers = (a: Value, b: Value): boolean => ((a.kind | b.kind) & ~(Kind.Int | Kind.Float)) === 0;

/** From the end, since ids tend to start alike. */
function isSameText(a: Value, b: Value): boolean {
  let left = a.end - a.start;
  if (left !== b.end - b.start) return false;
  while (left > 0 && a.bytes[a.start + left - 1] === b.bytes[b.start + left - 1]) left--;
  return left === 0;
}

const less: Comparison = (a, b) =>
  arePlainNumbers(a, b) ? truthOf(a.num < b.num) : compareAny(a, b, Order.Less);

const atMost: Comparison = (a, b) =>
  arePlainNumbers(a, b) ? truthOf(a.num <= b.num) : compareAny(a, b, Order.Less | Order.Equal);

function equal(a: Value, b: Value): Truth {
  if ((a.kind | b.kind) === Kind.Text) return truthOf(isSameText(a, b));
  return arePlainNumbers(a, b) ? truthOf(a.num === b.num) : compareAny(a, b, Order.Equal);
}

const unequal: Comparison = (a, b) =>
  (a.kind | b.kind) === Kind.Text ? truthOf(!isSameText(a, b)) : compareAny(a, b, Order.Less | Order.Greater);

/** These need no register when all that is asked is whether they hold. */
export const COMPARISONS: Partial<Record<Operation, Comparison>> = {
  "<": less,
  "<=": atMost,
  ">": (a, b) => less(b, a),
  ">=": (a, b) => atMost(b, a),
  "==": equal,
  "!=": unequal,
};

function setTruth(result: Value, truth: Truth): void {
  result.kind = truth === Truth.Unknown ? Kind.Null : Kind.Bool;
  result.num = truth;
}

/** Three-valued logic, in which one operand that equals `decisive` settles the result. */
function connect(result: Value, a: Value, b: Value, decisive: number): void {
  const isDecided = a.kind === Kind.Bool && a.num === decisive;
  if (isDecided || (a.kind & (Kind.Bool | Kind.Null) && b.kind === Kind.Bool && b.num === decisive)) {
    result.setBool(decisive === 1);
  } else if ((a.kind | b.kind) === Kind.Bool) result.setBool(decisive === 0);
  else result.setNull();
}

const INTEGER_TEXT = /^[+-]?0*\d{1,19}$/;
const DECIMAL_TEXT = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;

function toInt(result: Value, a: Value): void {
  if (a.kind & Kind.Number && Math.abs(a.num) <= Number.MAX_SAFE_INTEGER)
    result.setInt(Math.trunc(a.num) + 0);
  else if (a.kind === Kind.Bool) result.setInt(a.num);
  else if (a.kind & Kind.Numeric) setClamped(result, a.bigInt());
  else if (a.kind === Kind.NonFinite && !Number.isNaN(a.num)) result.setBigInt(a.num < 0 ? I64_MIN : I64_MAX);
  else {
    const text = a.kind === Kind.Text ? a.string() : "";
    const integer = INTEGER_TEXT.test(text) ? BigInt(text) : undefined;
    if (integer !== undefined && integer >= I64_MIN && integer <= I64_MAX) result.setBigInt(integer);
    else result.setNull();
  }
}

function toFloat(result: Value, a: Value): void {
  if (a.kind & (Kind.Number | Kind.Bool)) return result.setFloat(a.num);
  const text = a.kind === Kind.Text ? a.string() : "";
  if (DECIMAL_TEXT.test(text)) result.setFloat(Number(text));
  else if (/^[+-]?inf(?:inity)?$/i.test(text)) result.setFloat(text.startsWith("-") ? -Infinity : Infinity);
  else if (/^[+-]?nan$/i.test(text)) result.setFloat(Number.NaN);
  else result.setNull();
}

function toBool(result: Value, a: Value): void {
  if (a.kind & (Kind.Number | Kind.Bool)) return result.setBool(Math.abs(a.num) > 0);
  const text = a.kind === Kind.Text ? a.string() : "";
  if (text === "true" || text === "false") result.setBool(text === "true");
  else result.setNull();
}

const LATITUDE_MAX = 85.05112878;
const ZOOM_MAX = 24;

function quadkey(result: Value, lat: Value, lon: Value, zoom: Value): void {
  if (
    (lat.kind | lon.kind) & ~Kind.Numeric ||
    zoom.kind !== Kind.Int ||
    zoom.num < 1 ||
    zoom.num > ZOOM_MAX
  ) {
    return result.setNull();
  }
  const cells = 1 << zoom.num;
  const sine = Math.sin((Math.min(Math.max(lat.num, -LATITUDE_MAX), LATITUDE_MAX) * Math.PI) / 180);
  const row = Math.min(Math.floor((cells * (1 + sine)) / 2), cells - 1);
  result.setFloat(Math.floor((cells * (lon.num + 180)) / 360) * cells + row);
  toInt(result, result);
}

export const STEPS: Record<Operation, Step> = {
  "+": add,
  "-": subtract,
  "*": multiply,
  "/": divide,
  "<": (result, a, b) => setTruth(result, less(a, b)),
  "<=": (result, a, b) => setTruth(result, atMost(a, b)),
  ">": (result, a, b) => setTruth(result, less(b, a)),
  ">=": (result, a, b) => setTruth(result, atMost(b, a)),
  "==": (result, a, b) => setTruth(result, equal(a, b)),
  "!=": (result, a, b) => setTruth(result, unequal(a, b)),
  and: (result, a, b) => connect(result, a, b, 0),
  or: (result, a, b) => connect(result, a, b, 1),
  not: (result, a) => (a.kind === Kind.Bool ? result.setBool(a.num === 0) : result.setNull()),
  isnull: (result, a) => result.setBool(a.kind === Kind.Null),
  fillna: (result, a, b) => result.copy(a.kind === Kind.Null ? b : a),
  str: (result, a) => result.setTextOf(a),
  int: toInt,
  float: toFloat,
  bool: toBool,
  quadkey,
};
