/** Streams typed rows out of CSV, JSON, JSON Lines and Parquet, gzipped or not, from a file or a pipe. */
import { quoteAll } from "../core/errors.js";
import { Dialect } from "./dialect.js";
import { FileError } from "./errors.js";
import { openSource, type Source } from "./source.js";
import type { Batch, CellBatch, Column, ReadOptions } from "./types.js";
import { ValueReader } from "./values.js";

export { FileError, type Place } from "./errors.js";
export { nameOfSource } from "./source.js";
export type { Batch, Column, ColumnType, OtherColumn, ReadOptions } from "./types.js";

/**
 * Reads `path` ("-" is standard input) in batches of consecutive rows. Every row before a bad one is
 * yielded, and then a `FileError` names the place and the cause. Blank rows are not rows.
 *
 * @example
 * const columns = [{ name: "user_id", type: "str" }, { name: "at", type: "datetime" }] as const;
 * for await (const { length, columns: [users, times] } of readRows("events.csv.gz", { columns })) { ... }
 */
export async function* readRows(path: string, options: ReadOptions): AsyncGenerator<Batch> {
  const { columns, skip = 0 } = options;
  const source = await openSource(path, options);
  const dialect = new Dialect(options);
  let readers: ValueReader[] | undefined;
  let rowCount = 0;
  try {
    for await (const cells of await readCells(source, options)) {
      const start = Math.max(0, skip - rowCount);
      rowCount += cells.length;
      dialect.consider(cells);
      readers ??= columns.map((column) => new ValueReader(column, dialect));
      if (start < cells.length) yield* convert(cells, start, readers, source.name, columns);
    }
  } finally {
    source.close();
  }
  if (skip > rowCount)
    throw new FileError(source.name, {}, `has ${rowCount} rows, fewer than the ${skip} to skip`);
}

async function readCells(source: Source, options: ReadOptions): Promise<AsyncIterable<CellBatch>> {
  if (source.format === "parquet") return (await import("./parquet.js")).readParquet(source, options);
  if (source.format === "csv") return (await import("./csv.js")).readCsv(source, options);
  return (await import("./json.js")).readJson(source, options);
}

const placesFrom = (start: number, placeOf: Batch["placeOf"]) => (index: number) => placeOf(start + index);

/** Yields the rows from `start` up to the first bad one, and then throws for that one. */
function* convert(
  cells: CellBatch,
  start: number,
  readers: ValueReader[],
  file: string,
  wanted: readonly Column[],
): Generator<Batch> {
  let end = cells.length;
  let bad: { reason: string; column?: string } | undefined;
  for (const [index, reason] of cells.faults ?? []) {
    if (index >= start && index < end) [end, bad] = [index, { reason }];
  }
  const columns = readers.map((reader, position) => {
    const { values, fault } = reader.read(cells.columns[position], start, end);
    if (fault !== undefined) {
      end = start + values.length;
      const names = cells.columns[position][end] === undefined ? cells.namesOf?.(end) : undefined;
      const reason = names === undefined ? fault : `${fault}; the row has ${quoteAll(names)}`;
      bad = { reason, column: wanted[position].name };
    }
    return values;
  });
  const length = end - start;
  for (const values of columns) values.length = length;
  const { placeOf, progress } = cells;
  const others = cells.others.map((other) =>
    start === 0 ? other : { ...other, cells: Array.from(other.cells).slice(start) },
  );
  if (length > 0) yield { length, columns, others, placeOf: placesFrom(start, placeOf), progress };
  if (bad !== undefined)
    throw new FileError(file, { ...cells.placeOf(end), column: bad.column }, bad.reason, "row");
}
