import { decodeText, Digits, plainDecimal, writeInteger, writeText } from "./text.js";

/** What a value holds. Each kind is one bit, so that a set of kinds is a mask. */
export const enum Kind {
  Null = 1,
  /** NaN or an infinity. Expressions see it; operators skip it like null. */
  NonFinite = 2,
  /** An integer that a double holds exactly. */
  Int = 4,
  /** A larger integer: its decimal digits are in `bytes`, the nearest double in `num`. */
  Long = 8,
  Float = 16,
  Bool = 32,
  Text = 64,
  Bytes = 128,
  /** A list or map, as JSON text with sorted keys. */
  Json = 256,

  Integer = Int | Long,
  Numeric = Integer | Float,
  Number = Numeric | NonFinite,
  Scalar = Numeric | Bool | Text,
  Usable = Scalar | Bytes | Json,
  /** The kinds whose content is in `bytes`. */
  Spanned = Long | Text | Bytes | Json,
}

export const I64_MIN = -(2n ** 63n);
export const I64_MAX = 2n ** 63n - 1n;

const NO_BYTES = new Uint8Array(0);

/**
 * A register that holds one value at a time. Decoders, expressions and states pass values through
 * registers made at registration, so an event allocates no string, object or boxed number.
 * Text is a span of someone else's bytes, usually the request's, and lasts until the next event.
 */
export class Value {
  kind: Kind = Kind.Null;
  /** The number, or 0 and 1 for a boolean. */
  num = Number.NaN;
  bytes: Uint8Array = NO_BYTES;
  start = 0;
  end = 0;
  /** Set by `hashValue`. */
  hash = Number.NaN;
  private own: Uint8Array = NO_BYTES;
  private ownView: DataView | undefined = undefined;

  static of(plain: unknown): Value {
    const value = new Value();
    if (typeof plain === "string") value.setString(plain);
    else if (typeof plain === "boolean") value.setBool(plain);
    else if (typeof plain === "bigint") value.setBigInt(plain);
    else if (Number.isSafeInteger(plain)) value.setInt(plain as number);
    else if (typeof plain === "number") value.setFloat(plain);
    return value;
  }

  setNull(): void {
    this.kind = Kind.Null;
  }

  setBool(bool: boolean): void {
    this.kind = Kind.Bool;
    this.num = bool ? 1 : 0;
  }

  setInt(integer: number): void {
    this.kind = Kind.Int;
    this.num = integer;
  }

  setFloat(float: number): void {
    this.kind = float - float === 0 ? Kind.Float : Kind.NonFinite;
    this.num = float;
  }

  setBigInt(integer: bigint): void {
    this.setInt(Number(integer));
    if (!Number.isSafeInteger(this.num)) this.setString(integer.toString(), Kind.Long);
  }

  setSpan(kind: Kind, bytes: Uint8Array, start: number, end: number): void {
    this.kind = kind;
    // Storing a pointer costs a write barrier, and most events share their bytes with the one before.
    if (this.bytes !== bytes) this.bytes = bytes;
    this.start = start;
    this.end = end;
  }

  setString(text: string, kind = Kind.Text): void {
    const own = this.scratch(text.length * 3);
    this.setSpan(kind, own, 0, writeText(own, 0, text));
  }

  /** Becomes the text of a scalar, or null for anything else. */
  setTextOf(other: Value): void {
    if (other.kind & (Kind.Text | Kind.Long)) this.setSpan(Kind.Text, other.bytes, other.start, other.end);
    else if (other.kind === Kind.Int) {
      const end = writeInteger(this.scratchView(Digits.Max), 0, other.num);
      this.setSpan(Kind.Text, this.own, 0, end);
    } else if (other.kind === Kind.Bool) this.setString(other.num === 1 ? "true" : "false");
    else if (other.kind & Kind.Number) this.setString(floatText(other.num));
    else this.setNull();
  }

  copy(other: Value): void {
    this.setSpan(other.kind, other.bytes, other.start, other.end);
    this.num = other.num;
  }

  /** Bytes of this register's own, for content that the request does not hold as it is. */
  scratch(size: number): Uint8Array {
    if (this.own.length < size) this.growOwn(size, 0);
    return this.own;
  }

  /** A view of the same bytes, of which the first `kept` stay as they are. */
  scratchView(size: number, kept = 0): DataView {
    if (this.own.length < size) this.growOwn(size, kept);
    return (this.ownView ??= new DataView(this.own.buffer));
  }

  private growOwn(size: number, kept: number): void {
    const own = new Uint8Array(Math.max(size, 2 * this.own.length, 128));
    own.set(this.own.subarray(0, kept));
    this.own = own;
    this.ownView = undefined;
  }

  /** Becomes null, and stops keeping any bytes alive. */
  letGo(): void {
    this.setSpan(Kind.Null, NO_BYTES, 0, 0);
    if (this.own.length <= 4096) return;
    this.own = NO_BYTES;
    this.ownView = undefined;
  }

  get isTrue(): boolean {
    return this.kind === Kind.Bool && this.num === 1;
  }

  string(): string {
    return decodeText(this.bytes, this.start, this.end);
  }

  bigInt(): bigint {
    return BigInt(this.kind === Kind.Long ? this.string() : this.num);
  }
}

function floatText(float: number): string {
  if (Math.abs(float) === Infinity) return float > 0 ? "inf" : "-inf";
  return Object.is(float, -0) ? "-0" : plainDecimal(float);
}

/** Orders two spans by their bytes, which for UTF-8 is the order of code points. */
export function compareSpans(a: Value, b: Value): number {
  const lengthA = a.end - a.start;
  const lengthB = b.end - b.start;
  const shared = Math.min(lengthA, lengthB);
  for (let index = 0; index < shared; index++) {
    const difference = a.bytes[a.start + index] - b.bytes[b.start + index];
    if (difference !== 0) return difference;
  }
  return lengthA - lengthB;
}

/** Orders two numbers or two booleans by value; two integers never lose a digit. */
export function compareNumbers(a: Value, b: Value): number {
  if (a.num !== b.num) return a.num < b.num ? -1 : 1;
  if ((a.kind | b.kind) !== Kind.Long) return 0;
  return Math.sign(Number(a.bigInt() - b.bigInt()));
}

/** Whether two values can be ordered: both numbers, or both of one other kind. */
export function areComparable(a: Value, b: Value): boolean {
  const kinds = a.kind | b.kind;
  return (kinds & ~Kind.Number) === 0 || (a.kind === b.kind && kinds !== Kind.Null);
}

/** Orders two comparable values. */
export function compareValues(a: Value, b: Value): number {
  return a.kind & (Kind.Number | Kind.Bool) ? compareNumbers(a, b) : compareSpans(a, b);
}
