import { quote } from "../../core/errors.js";
import { plainDecimal } from "../../core/text.js";
import type { FieldType, NumericType } from "./field.js";
import { describe } from "./options.js";

export type Literal = string | number | bigint | boolean;
export type Condition = Expr<"bool">;

type Numeric = Expr<NumericType> | number | bigint;

/** What an expression of each type can be compared with. */
interface Comparable {
  str: Expr<"str"> | string;
  i64: Numeric;
  bigint: Numeric;
  f64: Numeric;
  bool: Expr<"bool"> | boolean;
  datetime: Expr<"datetime">;
  bytes: Expr<"bytes">;
  json: never;
}

type TypeOf<Operand> =
  Operand extends Expr<infer Type>
    ? Type
    : Operand extends number
      ? `${Operand}` extends `${bigint}`
        ? "i64"
        : "f64"
      : Operand extends bigint
        ? "bigint"
        : Operand extends string
          ? "str"
          : "bool";

type Widest<Types> = "f64" extends Types ? "f64" : "bigint" extends Types ? "bigint" : "i64";

/** A `bigint` meets only whole plain numbers, so its type does not hang on a number's run-time value. */
type Arithmetic<Type, Operand> = Expr<
  [Type, Operand] extends ["bigint", number] ? "bigint" : Widest<Type | TypeOf<Operand>>
>;

/** The types that a value can be cast to, and their names in an expression. */
const CAST_NAMES = { str: "str", i64: "int", bigint: "int", f64: "float", bool: "bool" };

export type CastType = keyof typeof CAST_NAMES;

export function castName(type: CastType): string {
  if (Object.hasOwn(CAST_NAMES, type)) return CAST_NAMES[type];
  throw new TypeError(`cast() takes one of ${Object.keys(CAST_NAMES).join(", ")}; got ${describe(type)}`);
}

/**
 * A value computed on the server from each event. As in SQL, a null operand gives null, and a
 * condition matches only when it is true.
 * @example e.amount.gt(100).and(e.country.ne(e.card_country))
 */
export class Expr<out Type extends FieldType = FieldType> {
  readonly type: Type;
  protected readonly source: string;

  constructor(type: Type, source: string) {
    this.type = type;
    this.source = source;
  }

  /** The expression in the server's syntax. */
  get text(): string {
    return this.source;
  }

  /** `==` */
  eq(other: Comparable[Type]): Condition {
    return binary("bool", this, "==", other);
  }

  /** `!=` */
  ne(other: Comparable[Type]): Condition {
    return binary("bool", this, "!=", other);
  }

  /** `>` */
  gt(other: Comparable[Type]): Condition {
    return binary("bool", this, ">", other);
  }

  /** `>=` */
  gte(other: Comparable[Type]): Condition {
    return binary("bool", this, ">=", other);
  }

  /** `<` */
  lt(other: Comparable[Type]): Condition {
    return binary("bool", this, "<", other);
  }

  /** `<=` */
  lte(other: Comparable[Type]): Condition {
    return binary("bool", this, "<=", other);
  }

  /** Whether the value equals any of these. */
  isIn(others: readonly Comparable[Type][]): Condition {
    return or(...others.map((other) => this.eq(other)));
  }

  /** Whether the value is null or missing. */
  isNull(): Condition {
    return new Expr("bool", `(${this.text} == null)`);
  }

  isNotNull(): Condition {
    return new Expr("bool", `(${this.text} != null)`);
  }

  and(this: Condition, other: Condition): Condition {
    return and(this, other);
  }

  or(this: Condition, other: Condition): Condition {
    return or(this, other);
  }

  not(this: Condition): Condition {
    return not(this);
  }

  /** `+` */
  add<Self extends NumericType, Other extends Numeric>(this: Expr<Self>, other: Other) {
    return arithmetic(this, "+", other);
  }

  /** `-` */
  sub<Self extends NumericType, Other extends Numeric>(this: Expr<Self>, other: Other) {
    return arithmetic(this, "-", other);
  }

  /** `*` */
  mul<Self extends NumericType, Other extends Numeric>(this: Expr<Self>, other: Other) {
    return arithmetic(this, "*", other);
  }

  /** `/`, which keeps the fraction even between integers. Dividing by zero gives null. */
  div(this: Expr<NumericType>, other: Numeric): Expr<"f64"> {
    const isInteger = this.type === "i64" || this.type === "bigint";
    return binary("f64", isInteger ? this.cast("f64") : this, "/", other);
  }

  /** Divides integers and truncates toward zero. Dividing by zero gives null. */
  intDiv<Self extends "i64" | "bigint">(this: Expr<Self>, other: Expr<"i64" | "bigint"> | number | bigint) {
    if (operand(other).type === "f64") throw new TypeError("intDiv() needs an integer; use div()");
    return binary(this.type, this, "/", other);
  }

  /** Converts the value, or gives null if it cannot be converted. */
  cast<To extends CastType>(type: To): Expr<To> {
    return new Expr(type, `cast(${this.text}, ${castName(type)})`);
  }

  /** Without this, JavaScript would take `e.amount > 5` for false. */
  [Symbol.toPrimitive](): never {
    throw new TypeError(`${this.source} has no value here; use its methods, such as .gt(5) or .add(1)`);
  }
}

const KEYWORD = /^(and|or|not|true|false|null)$/;
const NAME = /^[A-Za-z_]\w*(\.[A-Za-z_]\w*)*$/;

/** An expression that is just one field, such as `e.amount`. */
export class Column<out Type extends FieldType = FieldType> extends Expr<Type> {
  get name(): string {
    return this.source;
  }

  override get text(): string {
    if (NAME.test(this.name) && !KEYWORD.test(this.name)) return this.name;
    throw new TypeError(`an expression cannot name the field ${quote(this.name)}; rename() it first`);
  }
}

/**
 * A constant, for the left of an operator or for a new column. Other operands need no wrapping.
 * @example bv.lit(100).sub(e.discount)
 */
export function lit<Value extends Literal>(value: Value): Expr<TypeOf<Value>>;
export function lit(value: Literal): Expr {
  if (typeof value === "string") return new Expr("str", `'${value.replace(/['\\]/g, "\\$&")}'`);
  if (typeof value === "boolean") return new Expr("bool", String(value));
  if (typeof value === "bigint") return new Expr("bigint", String(value));
  if (Number.isSafeInteger(value)) return new Expr("i64", String(value));
  if (!Number.isFinite(value)) {
    const hint = value === null ? "; use isNull()" : "";
    throw new TypeError(`an expression cannot hold ${describe(value)}${hint}`);
  }
  return new Expr("f64", plainDecimal(value) + (Number.isInteger(value) ? ".0" : ""));
}

const operand = (value: Expr | Literal): Expr => (value instanceof Expr ? value : lit(value));

function binary<Type extends FieldType>(type: Type, left: Expr, sign: string, right: Expr | Literal) {
  return new Expr(type, `(${left.text} ${sign} ${operand(right).text})`);
}

function arithmetic<Self extends NumericType, Other extends Numeric>(
  left: Expr<Self>,
  sign: string,
  right: Other,
): Arithmetic<Self, Other> {
  if (left.type === "bigint" && typeof right === "number" && !Number.isSafeInteger(right)) {
    throw new TypeError(`${left.text} is a bigint; cast("f64") it before using it with ${right}`);
  }
  const types = [left.type, operand(right).type];
  const type = types.includes("f64") ? "f64" : types.includes("bigint") ? "bigint" : "i64";
  return binary(type, left, sign, right) as Arithmetic<Self, Other>;
}

export function conditionText(place: string, condition: unknown): string {
  if (condition instanceof Expr && condition.type === "bool") return condition.text;
  throw new TypeError(`${place} needs a condition, such as e.status.eq("ok"); got ${describe(condition)}`);
}

/** Joins as a balanced tree, so that a long list stays within the server's nesting limit. */
function join(word: "and" | "or", conditions: Condition[]): string {
  if (conditions.length === 0) return String(word === "and");
  if (conditions.length === 1) return conditionText(`${word}()`, conditions[0]);
  const half = Math.ceil(conditions.length / 2);
  return `(${join(word, conditions.slice(0, half))} ${word} ${join(word, conditions.slice(half))})`;
}

/**
 * True when every condition is.
 * @example bv.and(e.status.eq("ok"), e.amount.gt(100))
 */
export const and = (...conditions: Condition[]): Condition => new Expr("bool", join("and", conditions));

/**
 * True when any condition is.
 * @example bv.or(e.status.eq("declined"), e.amount.gt(5000))
 */
export const or = (...conditions: Condition[]): Condition => new Expr("bool", join("or", conditions));

/**
 * True when the condition is false.
 * @example bv.not(e.succeeded)
 */
export const not = (condition: Condition): Condition =>
  new Expr("bool", `(not ${conditionText("not()", condition)})`);

/**
 * The number of the map cell that holds a point, on a grid of 2^zoom by 2^zoom; `zoom` is 1 to 24.
 * @example bv.nUnique(bv.quadkey(e.lat, e.lon, 7), { window: "1d" })
 */
export const quadkey = (lat: Expr<NumericType>, lon: Expr<NumericType>, zoom: number): Expr<"i64"> =>
  new Expr("i64", `quadkey(${[lat, lon, zoom].map((part) => operand(part).text).join(", ")})`);
