import { decodeText } from "../core/text.js";
import { Kind, type Value } from "../core/value.js";
import { divideLongDecimal, POWERS_OF_TEN } from "./decimal.js";
import { Format } from "./frame.js";
import { Reader, Shape } from "./reader.js";

export const enum Char {
  Space = 0x20,
  Quote = 0x22,
  Plus = 0x2b,
  Comma = 0x2c,
  Minus = 0x2d,
  Point = 0x2e,
  Zero = 0x30,
  Colon = 0x3a,
  OpenList = 0x5b,
  Backslash = 0x5c,
  CloseList = 0x5d,
  E = 0x65,
  F = 0x66,
  N = 0x6e,
  T = 0x74,
  U = 0x75,
  OpenMap = 0x7b,
  CloseMap = 0x7d,
  Delete = 0x7f,
  /** Setting this bit lowers the case of a letter. */
  LowerCase = 1 << 5,
}

const enum Word {
  True = 0x74727565,
  Alse = 0x616c7365,
  Null = 0x6e756c6c,
}

const UNESCAPED = new Uint8Array(256);
for (const pair of ['""', "\\\\", "//", "b\b", "f\f", "n\n", "r\r", "t\t"]) {
  UNESCAPED[pair.charCodeAt(0)] = pair.charCodeAt(1);
}

const isDigit = (byte: number): boolean => (byte - Char.Zero) >>> 0 <= 9;

/**
 * Flags, in their top bits, the bytes of a word that a string cannot simply copy: controls, the quote, the
 * backslash and all from 0x7f up. Bytes above the lowest one flagged may be flagged wrongly.
 */
const stopsIn = (word: number): number =>
  (((word ^ 0x02020202) - 0x21212121) | ((word ^ 0x5c5c5c5c) - 0x01010101) | (word + 0x01010101) | word) &
  0x80808080;

const firstStop = (stops: number): number => (31 - Math.clz32(stops & -stops)) >> 3;

/** Unescaping writes at most part of a word and then one character before it looks for room again. */
const STEP_BYTES_MAX = 8;

/**
 * Where the string at `at` closes, if it is all printable ASCII with no escape. Otherwise zero or less: the
 * negated position up to which it is. `size` is the length of `view`, which V8 is slow to ask for.
 */
export function plainStringEnd(view: DataView, size: number, at: number, end: number): number {
  if (at >= end || view.getUint8(at) !== Char.Quote) return 0;
  for (at++; at + 4 <= size && at < end; at += 4) {
    const stops = stopsIn(view.getInt32(at, true));
    if (stops === 0) continue;
    at += firstStop(stops);
    return at < end && view.getUint8(at) === Char.Quote ? at : -at;
  }
  return -at;
}

/** Strict RFC 8259. Integers keep every digit, and a number's spelling decides whether it is one. */
export class JsonReader extends Reader {
  readonly format = Format.Json;

  /** The next byte that is not white space, or -1 at the end. */
  peek(): number {
    const byte = this.byteAt(this.at);
    return byte > Char.Space ? byte : this.skipSpace();
  }

  private skipSpace(): number {
    for (; ; this.at++) {
      const byte = this.byteAt(this.at);
      if (byte !== Char.Space && byte !== 0x0a && byte !== 0x0d && byte !== 0x09) return byte;
    }
  }

  private byteAt(at: number): number {
    return at < this.end ? this.bytes[at] : -1;
  }

  shape(): Shape {
    const byte = this.peek();
    return byte === Char.OpenMap ? Shape.Map : byte === Char.OpenList ? Shape.List : Shape.Scalar;
  }

  scalar(into: Value): boolean {
    const byte = this.peek();
    if (byte === Char.Quote) this.string(into);
    else if (isDigit(byte) || byte === Char.Minus) this.number(into);
    else if (byte === Char.OpenMap || byte === Char.OpenList) return false;
    else this.keyword(byte, into);
    return true;
  }

  open(): number {
    this.at++;
    return -1;
  }

  nextMember(left: number): boolean {
    return this.next(left, Char.CloseMap);
  }

  nextItem(left: number): boolean {
    return this.next(left, Char.CloseList);
  }

  private next(left: number, close: number): boolean {
    const byte = this.peek();
    if (byte === close) {
      this.at++;
      return false;
    }
    if (left !== -1) this.expect(Char.Comma, close === Char.CloseMap ? "',' or '}'" : "',' or ']'");
    return true;
  }

  key(into: Value): void {
    if (this.peek() !== Char.Quote) this.unexpected("a name in double quotes");
    this.string(into);
    this.expect(Char.Colon, "':'");
    this.peek();
  }

  finish(): void {
    if (this.peek() !== -1) this.unexpected("the end of the JSON");
  }

  private expect(byte: number, description: string): void {
    if (this.peek() !== byte) this.unexpected(description);
    this.at++;
  }

  private unexpected(wanted: string, at = this.at): never {
    this.fail(at < this.end ? `expected ${wanted}` : `the JSON ends without ${wanted}`, at);
  }

  private keyword(first: number, into: Value): void {
    // "false" is told by its last four letters, and the others by all of theirs.
    const end = this.at + (first === Char.F ? 5 : 4);
    const letters = first === Char.T ? Word.True : first === Char.F ? Word.Alse : Word.Null;
    if (end > this.end || this.view.getInt32(end - 4) !== letters) this.unexpected("a JSON value");
    this.at = end;
    if (first === Char.N) into.setNull();
    else into.setBool(first === Char.T);
  }

  private string(into: Value): void {
    const stop = plainStringEnd(this.view, this.bytes.length, this.at, this.end);
    if (stop < 0) return this.unusualString(into, -stop);
    into.setSpan(Kind.Text, this.bytes, this.at + 1, stop);
    this.at = stop + 1;
  }

  /** Finishes, from `at`, a string that holds an escape or more than printable ASCII, or ends the document. */
  private unusualString(into: Value, at: number): void {
    for (let byte; (byte = this.byteAt(at)) !== Char.Quote; at = this.characterEnd(byte, at)) {
      if (byte === Char.Backslash) return this.escapedString(into);
    }
    into.setSpan(Kind.Text, this.bytes, this.at + 1, at);
    this.at = at + 1;
  }

  /** Checks the unescaped character at `at`, which starts with `byte`. */
  private characterEnd(byte: number, at: number): number {
    if (byte < Char.Space)
      this.unexpected(byte < 0 ? "a closing quote" : "an escape for this control character", at);
    return byte < Char.Delete ? at + 1 : this.character(at, this.end);
  }

  /** Copies a string to the register's own bytes, a word at a time between escapes. */
  private escapedString(into: Value): void {
    const { bytes, view, end } = this;
    let text = into.scratchView(0);
    let room = into.scratch(0).length - STEP_BYTES_MAX;
    let length = 0;
    let at = this.at + 1;
    for (;;) {
      if (length > room) {
        text = into.scratchView(length + STEP_BYTES_MAX, length);
        room = into.scratch(0).length - STEP_BYTES_MAX;
      }
      if (at + 4 <= end) {
        const word = view.getInt32(at, true);
        text.setInt32(length, word, true);
        const stops = stopsIn(word);
        if (stops === 0) {
          at += 4;
          length += 4;
          continue;
        }
        at += firstStop(stops);
        length += firstStop(stops);
      }
      const byte = this.byteAt(at);
      if (byte === Char.Quote) break;
      if (byte !== Char.Backslash) {
        for (const stop = this.characterEnd(byte, at); at < stop; at++) text.setUint8(length++, bytes[at]);
        continue;
      }
      const short = UNESCAPED[this.byteAt(at + 1) & 0xff];
      const code = short !== 0 ? short : this.codePoint(at);
      at += short !== 0 ? 2 : code > 0xffff ? 12 : 6;
      this.noteCharacter(code);
      const trailing = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
      text.setUint8(length++, trailing === 0 ? code : (0xff80 >> trailing) | (code >> (6 * trailing)));
      for (let index = trailing - 1; index >= 0; index--)
        text.setUint8(length++, 0x80 | ((code >> (6 * index)) & 0x3f));
    }
    this.at = at + 1;
    into.setSpan(Kind.Text, into.scratch(0), 0, length);
  }

  /** The character of the `\uXXXX` escape at `at`, or of the surrogate pair that starts with it. */
  private codePoint(at: number): number {
    const code = this.codeUnit(at);
    if (code >> 11 !== 0x1b) return code;
    const low = code < 0xdc00 && this.byteAt(at + 6) === Char.Backslash ? this.codeUnit(at + 6) : 0;
    if (low >> 10 !== 0x37) this.fail("half of a surrogate pair", at);
    return 0x10000 + ((code & 0x3ff) << 10) + (low & 0x3ff);
  }

  /** The code unit of the `\uXXXX` escape at `at`. */
  private codeUnit(at: number): number {
    if (this.byteAt(at + 1) !== Char.U) this.fail("invalid escape", at);
    let code = 0;
    for (let index = at + 2; index < at + 6; index++) {
      const byte = this.byteAt(index);
      const letter = (byte | Char.LowerCase) - 0x61;
      if (!isDigit(byte) && letter >>> 0 > 5) this.fail("invalid escape", at);
      code = (code << 4) | (isDigit(byte) ? byte - Char.Zero : letter + 10);
    }
    return code;
  }

  /** Most numbers are a few digits, perhaps with a point among them, and fit integer arithmetic. */
  private number(into: Value): void {
    const { bytes } = this;
    const isNegative = bytes[this.at] === Char.Minus;
    const start = isNegative ? this.at + 1 : this.at;
    const limit = Math.min(this.end, start + 10);
    let digits = 0;
    let point = -1;
    let at = start;
    let digit = 0;
    for (; at < limit; at++) {
      digit = bytes[at] - Char.Zero;
      if (digit >>> 0 <= 9) digits = (Math.imul(digits, 10) + digit) | 0;
      else if (digit === Char.Point - Char.Zero && point < 0) point = at;
      else break;
    }
    const isEnded = at < limit && at > start && ((digit + Char.Zero) | Char.LowerCase) !== Char.E;
    if (
      !isEnded ||
      point === start ||
      point === at - 1 ||
      (bytes[start] === Char.Zero && at > start + 1 && point !== start + 1)
    ) {
      return this.anyNumber(into);
    }
    this.at = at;
    into.kind = point < 0 ? Kind.Int : Kind.Float;
    if (point < 0) into.num = isNegative ? 0 - digits : digits;
    else into.num = (digits / POWERS_OF_TEN[at - point - 1]) * (isNegative ? -1 : 1);
  }

  private anyNumber(into: Value): void {
    const { bytes, end } = this;
    const start = this.at;
    const first = bytes[start] === Char.Minus ? start + 1 : start;
    // The first 15 significant digits gather in `high` and the others in `low`.
    let high = 0;
    let low = 0;
    let lowScale = 1;
    let point = -1;
    let at = first;
    for (; at < end; at++) {
      const digit = bytes[at] - Char.Zero;
      if (digit >>> 0 > 9) {
        if (digit !== Char.Point - Char.Zero || point !== -1) break;
        point = at;
      } else if (high < 1e14) high = high * 10 + digit;
      else {
        low = low * 10 + digit;
        lowScale *= 10;
      }
    }
    const wholeDigits = (point === -1 ? at : point) - first;
    if (wholeDigits === 0 || point === at - 1 || (wholeDigits > 1 && bytes[first] === Char.Zero)) {
      this.fail("invalid number");
    }
    const decimals = point === -1 ? 0 : at - point - 1;
    const hasExponent = (this.byteAt(at) | Char.LowerCase) === Char.E;
    let size = Number.NaN;
    if (hasExponent) at = this.exponentEnd(at + 1);
    else if (decimals < POWERS_OF_TEN.length && lowScale <= 1e7) {
      if (lowScale > 1) size = divideLongDecimal(high, low, lowScale, POWERS_OF_TEN[decimals]);
      else size = decimals === 0 ? high : high / POWERS_OF_TEN[decimals];
    }
    if (Number.isNaN(size)) size = this.unusualNumber(first, at);
    this.at = at;
    if (point !== -1 || hasExponent) into.setFloat(first === start ? size : -size);
    else {
      into.setInt(first === start ? size : 0 - size);
      if (size > Number.MAX_SAFE_INTEGER) into.setSpan(Kind.Long, bytes, start, at);
    }
  }

  private exponentEnd(at: number): number {
    if (this.byteAt(at) === Char.Plus || this.byteAt(at) === Char.Minus) at++;
    if (!isDigit(this.byteAt(at))) this.fail("invalid number");
    while (isDigit(this.byteAt(at))) at++;
    return at;
  }

  private unusualNumber(start: number, end: number): number {
    const size = Number(decodeText(this.bytes, start, end));
    if (size === Infinity) this.fail("number out of range");
    return size;
  }
}
