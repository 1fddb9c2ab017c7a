import { quote } from "../core/errors.js";
import { findHeader, type Header, HEADER_ROWS_MAX, splitRows } from "./csv-header.js";
import { FileError } from "./errors.js";
import { locateColumns, otherPositions } from "./names.js";
import type { Source } from "./source.js";
import { countLines, validLinesLength, wholeLines } from "./lines.js";
import { type CellBatch, type ReadOptions, ROW_BYTES_MAX } from "./types.js";

const TOTAL = /^\s*(grand )?totals?:?\s*$/i;

/** Reads delimited text with a header row. */
export async function* readCsv(source: Source, options: ReadOptions): AsyncGenerator<CellBatch> {
  const wanted = options.columns;
  const decoder = new TextDecoder();
  let table: CsvTable | undefined;
  let text = "";
  const fail = (reason: string, linesAhead: number) =>
    new FileError(source.name, { line: (table?.line ?? 1) + linesAhead }, reason);

  for await (const bytes of wholeLines(source.chunks)) {
    const validLength = validLinesLength(bytes);
    text += tidy(decoder.decode(bytes.subarray(0, validLength)));
    if (table === undefined) {
      const header = findHeader(text, wanted);
      if (header?.isComplete || countLines(text) > HEADER_ROWS_MAX)
        table = new CsvTable(source, options, header);
    }
    if (table !== undefined) text = yield* table.take(text, false);
    if (validLength < bytes.length) throw fail("is not UTF-8 text; save the file as UTF-8", countLines(text));
    if (text.length > ROW_BYTES_MAX) throw fail("the row is longer than 4 MiB; is a quote left open?", 0);
  }
  table ??= new CsvTable(source, options, findHeader(text, wanted));
  yield* table.take(text, true);
}

/** One kind of line end, and accents joined to their letters, however the file was saved. */
function tidy(text: string): string {
  const lines = text.includes("\r") ? text.replace(/\r\n?/g, "\n") : text;
  return /\p{M}/u.test(lines) ? lines.normalize("NFC") : lines;
}

const isBlank = (cell: string): boolean => cell.trim() === "";

const placesOn = (lines: number[]) => (index: number) => ({ line: lines[index] });

/** Turns the text from the top of a file onward into batches, keeping count of lines. */
class CsvTable {
  /** The line on which the next row starts. */
  line = 1;
  private readonly header: Header;
  /** How many cells a row must have: up to the last one that the header names. */
  private readonly width: number;
  private rowsToHeaderEnd: number;
  private positions: (number | undefined)[] = [];
  /** A row that starts with "Total" waits here until it is known whether the table ends with it. */
  private total: { row: string[]; line: number } | undefined;
  private totalIsData = false;

  constructor(
    private readonly source: Source,
    private readonly options: ReadOptions,
    header: Header | undefined,
  ) {
    if (header === undefined) throw new FileError(source.name, {}, "has no header row");
    this.header = header;
    this.width = header.names.findLastIndex((name) => name !== "") + 1;
    this.rowsToHeaderEnd = header.rowIndex + 1;
  }

  /** Yields the whole rows of `text` and returns what is left of it. */
  *take(text: string, isFinal: boolean): Generator<CellBatch, string> {
    const { rows, quoteError, rest } = splitRows(text, this.header.separator, isFinal);
    const mayBreakLines = text.includes('"');
    const kept: string[][] = [];
    const lines: number[] = [];
    const keep = (row: string[], line: number) => {
      kept.push(row);
      lines.push(line);
    };

    for (const row of quoteError === undefined ? rows : rows.slice(0, quoteError.row)) {
      const line = this.line++;
      if (mayBreakLines) for (const cell of row) this.line += countLines(cell);
      if (this.rowsToHeaderEnd > 0) {
        if (--this.rowsToHeaderEnd > 0) continue;
        this.positions = locateColumns(this.options.columns, this.header.names, this.source.name, { line });
      } else if (!row.every(isBlank) && !this.repeatsHeader(row)) {
        if (this.total !== undefined) {
          keep(this.total.row, this.total.line);
          this.total = undefined;
          this.totalIsData = true;
        }
        if (!this.totalIsData && TOTAL.test(row[0])) this.total = { row, line };
        else keep(row, line);
      }
    }
    if (kept.length > 0) yield this.toBatch(kept, lines);

    if (quoteError !== undefined) {
      const reason =
        quoteError.code === "MissingQuotes"
          ? "a quote is opened and never closed"
          : 'a quoted cell has text after its closing quote; write a quote inside a cell as ""';
      throw new FileError(this.source.name, { line: this.line }, reason);
    }
    if (isFinal && this.total !== undefined) {
      const reason = `the last row starts with ${quote(this.total.row[0])}, so it looks like a sum of the others; delete it`;
      yield { ...this.toBatch([this.total.row], [this.total.line]), faults: new Map([[0, reason]]) };
    }
    return rest;
  }

  /** Files joined with `cat` carry their headers along. */
  private repeatsHeader(row: string[]): boolean {
    const { names } = this.header;
    return row.length > 1 && row.every((cell, position) => cell.trim() === names[position]);
  }

  private toBatch(rows: string[][], lines: number[]): CellBatch {
    const { names, separator } = this.header;
    const faults = new Map<number, string>();
    rows.forEach((row, index) => {
      if (row.length === names.length) return;
      if (row.length >= this.width && row.slice(this.width).every(isBlank)) return;
      const count = `has ${row.length} ${row.length === 1 ? "cell" : "cells"} where the header has ${names.length}`;
      const hint =
        row.length > names.length ? `; put quotes around a value that holds ${quote(separator)}` : "";
      faults.set(index, `${quote(row.join(separator))} ${count}${hint}`);
    });
    const cellsAt = (position: number | undefined) =>
      rows.map((row) => (position === undefined ? undefined : row[position]?.trim()));
    const others = this.options.keepsOthers ? otherPositions(names, this.positions) : [];
    return {
      length: rows.length,
      columns: this.positions.map(cellsAt),
      others: others.map((position) => ({
        name: names[position],
        cells: cellsAt(position),
        holds: "spellings",
      })),
      placeOf: placesOn(lines),
      progress: this.source.progress(),
      separator,
      faults,
    };
  }
}
