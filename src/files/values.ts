import { JsonReader } from "../codec/json-reader.js";
import { MalformedError } from "../codec/reader.js";
import { encodeJson, readDocument } from "../codec/tree.js";
import { quote } from "../core/errors.js";
import { decodeText, encodeText, plainDecimal } from "../core/text.js";
import type { Dialect } from "./dialect.js";
import { CellError } from "./errors.js";
import { NumberReader, readShortInteger, toInt64 } from "./numbers.js";
import { readEpoch, TimeReader } from "./times.js";
import type { Column, ColumnType } from "./types.js";

/** How spreadsheets, R, pandas and databases write "no value" in a column that is not text. */
const NO_VALUE = /^(|-|null|none|nan|nat|na|n\/a|#n\/a|<na>|\\N)$/i;
const TRUE = /^(true|t|yes|y|1|1\.0)$/i;
const FALSE = /^(false|f|no|n|0|0\.0)$/i;
const COUNT = /^-?\d+([.,]\d+)?(e\+?\d+)?$/i;

const strictUtf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/** Turns one column's cells into values of its type. */
export class ValueReader {
  private readonly numbers: NumberReader;
  private readonly times: TimeReader;
  private readonly isCsv: boolean;
  private readonly convert: (cell: unknown) => unknown;

  constructor(
    private readonly column: Column,
    private readonly dialect: Dialect,
  ) {
    // "1.000" among whole numbers is as likely a thousand as a one.
    this.numbers = new NumberReader(dialect.mark, dialect.separator === ";" || column.type === "i64");
    this.times = new TimeReader(dialect.order);
    this.isCsv = dialect.separator !== undefined;
    const converters: Record<ColumnType, (cell: unknown) => unknown> = {
      str: (cell) => this.toText(cell),
      i64: (cell) => this.toInteger(cell),
      f64: (cell) => this.toFloat(cell),
      bool: toBoolean,
      datetime: (cell) => this.toTime(cell),
      bytes: (cell) => (cell instanceof Uint8Array ? cell : this.toText(cell)),
      json: (cell) => this.toJson(cell),
    };
    this.convert = converters[column.type];
  }

  /** Converts cells `start` to `end`. It stops at a bad one, whose index is then `start + values.length`. */
  read(cells: ArrayLike<unknown>, start: number, end: number): { values: unknown[]; fault?: string } {
    // oxlint-disable-next-line unicorn/no-new-array -- Sized once; growing it shows in the cli benchmark.
    const values = new Array<unknown>(end - start);
    let count = 0;
    const stop = (fault: string) => ({ values: values.slice(0, count), fault });
    try {
      for (; count < values.length; count++) {
        const cell = cells[start + count];
        values[count] = cell === undefined || cell === null ? null : this.convert(cell);
        if (values[count] === null && !this.column.optional) return stop(describeAbsence(cell));
      }
      return { values };
    } catch (error) {
      if (!(error instanceof CellError)) throw error;
      return stop(`${describeCell(cells[start + count])} ${error.message}`);
    }
  }

  private toText(cell: unknown): string | null {
    // CSV writes null and "" alike, so the column decides.
    if (typeof cell === "string") return cell === "" && this.isCsv && this.column.optional ? null : cell;
    if (typeof cell === "number") return Number.isNaN(cell) ? null : plainDecimal(cell);
    if (cell instanceof Date) return new Date(timeOf(cell)).toISOString();
    if (!(cell instanceof Uint8Array)) return decodeText(encodeJson(toTree(cell)));
    try {
      return strictUtf8.decode(cell);
    } catch {
      throw new CellError("is not UTF-8 text");
    }
  }

  private toInteger(cell: unknown): number | bigint | null {
    const short =
      typeof cell === "string" ? readShortInteger(cell) : typeof cell === "bigint" ? Number(cell) : cell;
    if (Number.isSafeInteger(short)) return short as number;
    const number = this.toNumber(cell);
    return number === null ? null : toInt64(number);
  }

  private toFloat(cell: unknown): number | null {
    const number = this.toNumber(cell);
    if (number === null) return null;
    const float = Number(number);
    if (!Number.isFinite(float)) throw new CellError("is not a finite number");
    return float;
  }

  private toNumber(cell: unknown): number | bigint | string | null {
    if (typeof cell === "bigint") return cell;
    if (typeof cell === "number") return Number.isNaN(cell) ? null : cell;
    if (typeof cell === "string") return isNoValue(cell) ? null : this.numbers.read(cell.trim());
    if (cell instanceof Date) return timeOf(cell);
    throw new CellError("is not a number");
  }

  private toTime(cell: unknown): number | null {
    const sameDay = typeof cell === "string" ? this.times.readSameDay(cell) : NaN;
    if (!Number.isNaN(sameDay)) return sameDay;
    if (cell instanceof Date) return timeOf(cell);
    if (typeof cell === "string" && !isNoValue(cell) && !COUNT.test(cell))
      return this.times.read(cell.trim());
    if (typeof cell === "object" || typeof cell === "boolean") throw new CellError("is not a date or time");
    const count = this.toNumber(cell);
    if (count === null) return null;
    const exact = typeof count !== "string" ? count : /^\d{16,}$/.test(count) ? BigInt(count) : Number(count);
    return readEpoch(exact, this.dialect.timeUnit);
  }

  private toJson(cell: unknown): unknown {
    if (!this.isCsv || typeof cell !== "string") return toTree(cell);
    try {
      return cell === "" ? null : readDocument(new JsonReader().reset(encodeText(cell)));
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      if (/^[[{]/.test(cell)) throw new CellError(`is not valid JSON: ${error.message}`);
      return cell;
    }
  }
}

export function isNoValue(text: string): boolean {
  const first = text.charCodeAt(0);
  return !(first >= 0x30 && first <= 0x39) && NO_VALUE.test(text.trim());
}

function toBoolean(cell: unknown): boolean | null {
  if (typeof cell === "boolean") return cell;
  const text = typeof cell === "string" ? cell.trim() : describeCell(cell);
  if (TRUE.test(text)) return true;
  if (FALSE.test(text)) return false;
  if (NO_VALUE.test(text)) return null;
  throw new CellError("is not true or false");
}

function timeOf(date: Date): number {
  const ms = date.getTime();
  if (Number.isNaN(ms)) throw new CellError("is out of range");
  return ms;
}

/** Parquet's times, binary values and typed arrays as JSON can hold them. */
export function toTree(cell: unknown): unknown {
  if (cell === null || typeof cell !== "object") return cell ?? null;
  if (cell instanceof Date) return timeOf(cell);
  if (cell instanceof Uint8Array) return Buffer.from(cell).toString("base64");
  if (Symbol.iterator in cell) return Array.from(cell as Iterable<unknown>, toTree);
  return Object.fromEntries(Object.entries(cell).map(([name, member]) => [name, toTree(member)]));
}

function describeCell(cell: unknown): string {
  if (typeof cell === "string") return quote(cell);
  if (cell instanceof Date) return "a timestamp";
  if (cell instanceof Uint8Array) return "a binary value";
  if (typeof cell === "object") return Array.isArray(cell) ? "a list" : "an object";
  return (cell as number | bigint | boolean).toString();
}

function describeAbsence(cell: unknown): string {
  if (cell === undefined) return "is missing, but a value is required";
  const what = cell === null ? "is null" : cell === "" ? "is empty" : `${describeCell(cell)} means no value`;
  return `${what}, but a value is required`;
}
