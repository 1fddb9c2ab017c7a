import type { Place } from "./errors.js";

export const FORMATS = ["csv", "json", "jsonl", "parquet"] as const;
export const DATE_ORDERS = ["dmy", "mdy"] as const;
export const DECIMAL_MARKS = ["point", "comma"] as const;
export const TIME_UNITS = ["s", "ms", "us", "ns", "excel"] as const;

export type Format = (typeof FORMATS)[number];
export type DateOrder = (typeof DATE_ORDERS)[number];
export type DecimalMark = (typeof DECIMAL_MARKS)[number];
export type TimeUnit = (typeof TIME_UNITS)[number];

/**
 * What a column's values become:
 *
 * | Type       | Value                                       |
 * | ---------- | ------------------------------------------- |
 * | `str`      | string                                      |
 * | `i64`      | number, or bigint past 2^53                 |
 * | `f64`      | finite number                               |
 * | `bool`     | boolean                                     |
 * | `datetime` | whole epoch milliseconds                    |
 * | `bytes`    | Uint8Array from Parquet, string from text   |
 * | `json`     | any tree, with bigint for integers past 2^53 |
 */
export type ColumnType = "str" | "i64" | "f64" | "bool" | "datetime" | "bytes" | "json";

/** A column that the caller wants. Several may read the same column of the file, each as its own type. */
export interface Column {
  name: string;
  type: ColumnType;
  /** An optional column may be absent from the file, and its empty cells become null. */
  optional?: boolean;
}

export interface ReadOptions {
  columns: readonly Column[];
  /** By default the file's first bytes and its extension decide. */
  format?: Format;
  /** These three settle what a file leaves ambiguous. */
  dateOrder?: DateOrder;
  decimal?: DecimalMark;
  timeUnit?: TimeUnit;
  /** Whether batches also carry the columns that were not asked for. */
  keepsOthers?: boolean;
  /** How many rows to pass over without checking their values. */
  skip?: number;
  /** Ends a read that is waiting on a pipe, with an error. */
  signal?: AbortSignal;
}

/** A column that was not asked for, as the file has it. */
export interface OtherColumn {
  name: string;
  /** Undefined where a row lacks it. */
  cells: ArrayLike<unknown>;
  /** What the cells do not show: that text is CSV's spelling of any type, or that whole numbers are floats. */
  holds?: "spellings" | "floats";
}

/** Consecutive rows, stored by column. */
export interface Batch {
  length: number;
  /** One array for each of the wanted columns, in their order. */
  columns: unknown[][];
  /** Empty without `keepsOthers`. In JSON the list grows at its end, as rows bring new names. */
  others: OtherColumn[];
  /**
   * Callers keep this long after the values. It must not share a closure's scope with them, or they
   * would all outlive the young generation, which nearly doubles the time in the push benchmark.
   */
  placeOf: (index: number) => Place;
  /** The share of the file that has been read, from 0 to 1; undefined for a pipe. */
  progress: number | undefined;
}

/** What a format's reader yields: cells as the file has them, with undefined where it has none. */
export interface CellBatch extends Omit<Batch, "columns"> {
  columns: ArrayLike<unknown>[];
  /** Set by CSV, where every cell is text that a person may have typed. */
  separator?: string;
  /** Rows that are malformed as a whole, by index, with the cause. They count as rows, so they can be skipped. */
  faults?: Map<number, string>;
  /** Set by JSON, where each row has names of its own. */
  namesOf?(index: number): string[];
}

/** The most text that one row may take. A server refuses a larger event anyway. */
export const ROW_BYTES_MAX = 4 * 1024 * 1024;
