import { Literal } from "../core/literal.js";
import type { Label, Output } from "../core/output.js";
import { Digits, encodeText, writeInteger } from "../core/text.js";
import { Kind, type Value } from "../core/value.js";
import { SHORTEST_BYTES_MAX, writeShortest } from "./decimal.js";
import { Char } from "./json-reader.js";
import type { Sink } from "./sink.js";

const [NULL, TRUE, FALSE] = ["null", "true", "false"].map((word) => Literal.of(encodeText(word)));

/** For each number of hundredths: `.25` or `.5`, and in the top byte its length. */
const FRACTIONS = Int32Array.from({ length: 100 }, (_, cents) => {
  const digits = ((Char.Zero + Math.floor(cents / 10)) << 8) | ((Char.Zero + (cents % 10)) << 16);
  return Char.Point | digits | ((cents % 10 === 0 ? 2 : 3) << 24);
});

export class JsonWriter implements Output {
  readonly sink: Sink;
  private needsComma = false;

  constructor(sink: Sink) {
    this.sink = sink;
  }

  /** Starts a document. */
  begin(): this {
    this.needsComma = false;
    return this;
  }

  /** Makes room for a value of up to `size` bytes, after a comma if one is due. */
  private next(size: number): Sink {
    const { sink } = this;
    sink.reserve(size + 1);
    if (this.needsComma) sink.bytes[sink.at++] = Char.Comma;
    this.needsComma = true;
    return sink;
  }

  private raw(json: string): void {
    this.next(0).text(json);
  }

  null(): void {
    this.next(0).literal(NULL);
  }

  bool(bool: boolean): void {
    this.next(0).literal(bool ? TRUE : FALSE);
  }

  int(integer: number): void {
    const sink = this.next(Digits.Max);
    sink.at = writeInteger(sink.view, sink.at, integer);
  }

  float(float: number): void {
    // Whole numbers and amounts of money are common, and need none of the general algorithm.
    const hundredths = Math.floor(Math.abs(float) * 100 + 0.5);
    if (hundredths < 1e15 && hundredths / 100 === Math.abs(float)) {
      const sink = this.next(Digits.Max + 3);
      const whole = Math.floor(hundredths / 100);
      const cents = (hundredths - whole * 100) | 0;
      if (float < 0) sink.bytes[sink.at++] = Char.Minus;
      const point = writeInteger(sink.view, sink.at, whole);
      sink.view.setInt32(point, FRACTIONS[cents], true);
      sink.at = point + (FRACTIONS[cents] >> 24);
    } else if (Number.isFinite(float)) this.longFloat(float);
    else this.null();
  }

  private longFloat(float: number): void {
    const sink = this.next(1 + SHORTEST_BYTES_MAX);
    sink.bytes[sink.at] = Char.Minus;
    const end = writeShortest(sink.view, float < 0 ? sink.at + 1 : sink.at, Math.abs(float));
    if (end >= 0) sink.at = end;
    else sink.text(Number.isInteger(float) ? float.toExponential() : String(float));
  }

  string(text: string): void {
    this.raw(JSON.stringify(text));
  }

  value(value: Value): void {
    const { kind } = value;
    if (kind === Kind.Text) this.text(value);
    else if (kind === Kind.Int) this.int(value.num);
    else if (kind === Kind.Float) this.float(value.num);
    else if (kind === Kind.Bool) this.bool(value.num === 1);
    else if (kind & (Kind.Long | Kind.Json)) this.next(0).append(value.bytes, value.start, value.end);
    else this.null();
  }

  private text(value: Value): void {
    const { bytes, start, end } = value;
    const sink = this.next(end - start + 2);
    const to = sink.bytes;
    let at = sink.at;
    to[at++] = Char.Quote;
    for (let index = start; index < end; index++) {
      const byte = bytes[index];
      if (byte < Char.Space || byte === Char.Quote || byte === Char.Backslash) {
        return this.begin().string(value.string());
      }
      to[at++] = byte;
    }
    to[at++] = Char.Quote;
    sink.at = at;
  }

  private open(bracket: number): void {
    this.next(0).byte(bracket);
    this.needsComma = false;
  }

  private close(bracket: number): void {
    this.sink.byte(bracket);
    this.needsComma = true;
  }

  beginList(): void {
    this.open(Char.OpenList);
  }

  endList(): void {
    this.close(Char.CloseList);
  }

  beginMap(): void {
    this.open(Char.OpenMap);
  }

  endMap(): void {
    this.close(Char.CloseMap);
  }

  label(label: Label): void {
    const literal = (label.json ??= Literal.of(encodeText(`${JSON.stringify(label.text)}:`)));
    const sink = this.next(literal.length);
    sink.at = literal.writeAt(sink.view, sink.at);
    this.needsComma = false;
  }

  key(text: Value): void {
    this.text(text);
    this.sink.byte(Char.Colon);
    this.needsComma = false;
  }
}
