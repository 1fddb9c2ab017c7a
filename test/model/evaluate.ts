import type { Expression } from "./parse.js";
import { clampInt, compareScalars, isNumeric, isScalar, kindRank, plainDecimal } from "./values.js";
import type { Row, Value } from "./values.js";

const arithmetic =
  (onInts: (a: bigint, b: bigint) => bigint, onFloats: (a: number, b: number) => number) =>
  (a: Value, b: Value): Value => {
    if (typeof a === "bigint" && typeof b === "bigint") return clampInt(onInts(a, b));
    return isNumeric(a) && isNumeric(b) ? onFloats(Number(a), Number(b)) : null;
  };

const divide = arithmetic(
  (a, b) => a / b,
  (a, b) => a / b,
);

const comparison =
  (holds: (order: number) => boolean) =>
  (a: Value, b: Value): Value => {
    if (!isScalar(a) || !isScalar(b) || kindRank(a) !== kindRank(b)) return null;
    if (Number.isNaN(a) || Number.isNaN(b)) return false;
    return holds(typeof a === typeof b ? compareScalars(a, b) : compareScalars(Number(a), Number(b)));
  };

/** Three-valued logic, where `decisive` is the operand that settles the result alone. */
const logic =
  (decisive: boolean) =>
  (a: Value, b: Value): Value => {
    if (a === decisive || b === decisive) return decisive;
    return a === null || b === null ? null : !decisive;
  };

function toInt(x: Value): Value {
  if (typeof x === "string")
    return /^[+-]?\d+$/.test(x) && clampInt(BigInt(x)) === BigInt(x) ? BigInt(x) : null;
  if (typeof x !== "number") return isScalar(x) ? BigInt(x) : null;
  return Number.isNaN(x) ? null : clampInt(BigInt(Math.trunc(Math.max(-1e19, Math.min(x, 1e19)))));
}

function toFloat(x: Value): Value {
  if (typeof x !== "string") return isScalar(x) ? Number(x) : null;
  if (/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(x)) return Number(x);
  if (/^[+-]?inf(inity)?$/i.test(x)) return x.startsWith("-") ? -Infinity : Infinity;
  return /^[+-]?nan$/i.test(x) ? NaN : null;
}

function toBool(x: Value): Value {
  if (typeof x === "string") return x === "true" ? true : x === "false" ? false : null;
  return isScalar(x) ? Boolean(x) : null;
}

function quadkey(lat: Value, lon: Value, zoom: Value): Value {
  if (!isNumeric(lat) || !isNumeric(lon) || typeof zoom !== "bigint" || zoom < 1n || zoom > 24n) return null;
  if (!Number.isFinite(Number(lat) + Number(lon))) return null;
  const n = 2 ** Number(zoom);
  const radians = (Math.max(-85.05112878, Math.min(Number(lat), 85.05112878)) * Math.PI) / 180;
  const row = Math.max(0, Math.min(Math.floor((n * (1 + Math.sin(radians))) / 2), n - 1));
  return BigInt(Math.floor((n * (Number(lon) + 180)) / 360) * n + row);
}

const FUNCTIONS: Record<string, (...args: Value[]) => Value> = {
  "+": arithmetic(
    (a, b) => a + b,
    (a, b) => a + b,
  ),
  "-": arithmetic(
    (a, b) => a - b,
    (a, b) => a - b,
  ),
  "*": arithmetic(
    (a, b) => a * b,
    (a, b) => a * b,
  ),
  "/": (a, b) => (b === 0 || b === 0n ? null : divide(a, b)),
  "<": comparison((order) => order < 0),
  "<=": comparison((order) => order <= 0),
  ">": comparison((order) => order > 0),
  ">=": comparison((order) => order >= 0),
  "==": comparison((order) => order === 0),
  "!=": comparison((order) => order !== 0),
  and: logic(false),
  or: logic(true),
  not: (x) => (typeof x === "boolean" ? !x : null),
  isnull: (x) => x === null,
  "cast str": (x) => (typeof x === "number" ? plainDecimal(x) : isScalar(x) ? String(x) : null),
  "cast int": toInt,
  "cast float": toFloat,
  "cast bool": toBool,
  quadkey,
};

export function evaluate(e: Expression, row: Row): Value {
  if ("literal" in e) return e.literal;
  if ("column" in e) return row.get(e.column) ?? null;
  return FUNCTIONS[e.call](...e.args.map((arg) => evaluate(arg, row)));
}
