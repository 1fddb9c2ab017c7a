/** Rows as CSV (RFC 4180, with LF) and as JSON Lines. Numbers are spelt as a server spells them. */
import { Char } from "../../codec/json-reader.js";
import { JsonWriter } from "../../codec/json-writer.js";
import { Sink } from "../../codec/sink.js";
import { Label } from "../../core/output.js";
import { Kind, Value } from "../../core/value.js";
import type { Encoded, Encoder } from "./encoder.js";
import { type GridData, GridReader, type OutColumn } from "./grid.js";
import { spellBytes } from "./spelling.js";

const LF = 0x0a;
const APOSTROPHE = 0x27;
const DATE_MS_MAX = 8.64e15;

const bytesAmong = (characters: string) =>
  Uint8Array.from({ length: 256 }, (_, byte) => Number(characters.includes(String.fromCharCode(byte))));
/** A spreadsheet may split at a semicolon or a tab too, which would start a cell in the middle of a text. */
const NEEDS_QUOTES = bytesAmong('",;\t\r\n');
const STARTS_FORMULA = bytesAmong("=+-@\t\r");
const HARMLESS = /^[+-](\d*\.?\d*)(e[+-]?\d+)?$/i;

abstract class LineEncoder implements Encoder {
  protected readonly sink = new Sink(1 << 16);
  protected readonly json = new JsonWriter(this.sink);
  protected escaped = 0;
  private readonly isIso: boolean[];
  private readonly iso = new Value();
  private isoMs = Number.NaN;

  constructor(protected readonly columns: OutColumn[]) {
    this.isIso = columns.map(({ type, isEpoch }) => type === "datetime" && !isEpoch);
  }

  protected abstract writeCell(value: Value, column: number): void;
  protected abstract endRow(): void;

  head(): Encoded {
    return this.take();
  }

  encode(data: GridData): Encoded {
    const { isIso } = this;
    const reader = new GridReader(data);
    for (let at = 0; at < data.cells;) {
      for (let column = 0; column < isIso.length; column++) {
        const value = reader.cell(at++);
        this.writeCell(isIso[column] ? this.spellTime(value) : spellBytes(value), column);
      }
      this.endRow();
    }
    return this.take();
  }

  tail(): Uint8Array {
    return new Uint8Array(0);
  }

  private spellTime(value: Value): Value {
    if (value.kind !== Kind.Int || Math.abs(value.num) > DATE_MS_MAX) return value;
    if (value.num !== this.isoMs) this.iso.setString(new Date((this.isoMs = value.num)).toISOString());
    return this.iso;
  }

  private take(): Encoded {
    const encoded = { bytes: this.sink.written().slice(), escaped: this.escaped };
    this.sink.at = this.escaped = 0;
    return encoded;
  }
}

export class JsonLinesEncoder extends LineEncoder {
  private readonly labels = this.columns.map(({ name }) => new Label(name));

  protected writeCell(value: Value, column: number): void {
    const { json } = this;
    if (column === 0) json.begin().beginMap();
    json.label(this.labels[column]);
    json.value(value);
  }

  protected endRow(): void {
    this.json.endMap();
    this.sink.byte(LF);
  }
}

export class CsvEncoder extends LineEncoder {
  /** Unless it is `verbatim`, text that a spreadsheet would run as a formula gets an apostrophe before it. */
  constructor(
    columns: OutColumn[],
    private readonly verbatim: boolean,
  ) {
    super(columns);
  }

  override head(): Encoded {
    this.columns.forEach(({ name }, column) => this.writeCell(Value.of(name), column));
    this.endRow();
    return super.head();
  }

  protected writeCell(value: Value, column: number): void {
    if (column > 0) this.sink.byte(Char.Comma);
    if (value.kind & (Kind.Text | Kind.Json)) this.writeText(value);
    else if (value.kind !== Kind.Null) this.json.begin().value(value);
  }

  protected endRow(): void {
    this.sink.byte(LF);
  }

  private writeText(value: Value): void {
    const { bytes, start, end } = value;
    const { sink } = this;
    const isFormula =
      !this.verbatim && end > start && STARTS_FORMULA[bytes[start]] === 1 && !HARMLESS.test(value.string());
    // Quotes are all that tells the empty text from null.
    let needsQuotes = Number(start === end);
    for (let index = start; index < end; index++) needsQuotes |= NEEDS_QUOTES[bytes[index]];
    let at = sink.reserve(2 * (end - start) + 3);
    const to = sink.bytes;
    if (needsQuotes) to[at++] = Char.Quote;
    if (isFormula) {
      to[at++] = APOSTROPHE;
      this.escaped++;
    }
    for (let index = start; index < end; index++) {
      if ((to[at++] = bytes[index]) === Char.Quote) to[at++] = Char.Quote;
    }
    if (needsQuotes) to[at++] = Char.Quote;
    sink.at = at;
  }
}
