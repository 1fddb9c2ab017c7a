import { gzipSync } from "node:zlib";
import type { GridData, OutColumn } from "./grid.js";
import type { RowGroup } from "./parquet.js";

export interface Layout {
  format: "csv" | "jsonl" | "parquet";
  isGzipped: boolean;
  columns: OutColumn[];
  /** Whether CSV keeps text that a spreadsheet would run as it is. */
  verbatim: boolean;
}

/** A piece of a file, which does not depend on those before it. */
export interface Encoded {
  bytes: Uint8Array;
  /** How many cells were kept from being formulas. */
  escaped: number;
  /** Parquet's entry for it, with offsets from the piece's start. */
  group?: RowGroup;
}

export interface Encoder {
  head(): Encoded;
  encode(data: GridData): Encoded;
  /** What ends the file, given where each group starts. */
  tail(groups: { group: RowGroup; offset: number }[]): Uint8Array;
}

export async function encoderFor({ format, isGzipped, columns, verbatim }: Layout): Promise<Encoder> {
  if (format === "parquet") return new (await import("./parquet.js")).ParquetEncoder(columns);
  const { CsvEncoder, JsonLinesEncoder } = await import("./text.js");
  const plain = format === "csv" ? new CsvEncoder(columns, verbatim) : new JsonLinesEncoder(columns);
  if (!isGzipped) return plain;
  // A gzip file may be several members in a row.
  const zip = (piece: Encoded) => ({ ...piece, bytes: gzipSync(piece.bytes) });
  return {
    head: () => zip(plain.head()),
    encode: (data) => zip(plain.encode(data)),
    tail: () => plain.tail(),
  };
}
