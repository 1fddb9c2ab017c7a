import { createWriteStream } from "node:fs";
import { type FileHandle, mkdtemp, open, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { zstdDecompressSync } from "node:zlib";
import {
  type AsyncBuffer,
  type Compressors,
  type FileMetaData,
  parquetMetadataAsync,
  parquetScan,
  parquetSchema,
  type SchemaElement,
} from "hyparquet";
import { compressors as portableCompressors } from "hyparquet-compressors";
import { JsonReader } from "../codec/json-reader.js";
import { readDocument } from "../codec/tree.js";
import { FileError } from "./errors.js";
import { locateColumns, otherPositions } from "./names.js";
import { describeReadError, type Source } from "./source.js";
import type { CellBatch, ReadOptions } from "./types.js";

const BATCH_ROWS = 4096;

const compressors: Compressors = {
  ...portableCompressors,
  ZSTD(page, length) {
    const bytes = zstdDecompressSync(page, { maxOutputLength: length + 1 });
    return new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length);
  },
};

/** Reads the wanted columns one row group at a time, so memory follows the largest group and not the file. */
export async function* readParquet(source: Source, options: ReadOptions): AsyncGenerator<CellBatch> {
  let handle: FileHandle | undefined;
  try {
    handle = source.seekablePath === undefined ? await spool(source) : await open(source.seekablePath);
    yield* readGroups(await asAsyncBuffer(handle), source.name, options);
  } catch (error) {
    if (error instanceof FileError) throw error;
    throw new FileError(source.name, {}, `cannot be read as Parquet: ${describeReadError(error)}`);
  } finally {
    await handle?.close();
  }
}

async function* readGroups(
  file: AsyncBuffer,
  name: string,
  { columns: wanted, keepsOthers }: ReadOptions,
): AsyncGenerator<CellBatch> {
  const metadata = await parquetMetadataAsync(file);
  const elements = parquetSchema(metadata).children.map((child) => child.element);
  const names = elements.map((element) => element.name);
  const positions = locateColumns(wanted, names, name, {});
  const others = keepsOthers ? otherPositions(names, positions) : [];
  const wholeDecimals = unmarkWholeDecimals(metadata);
  markSmallIntegers(metadata);
  const scan = await parquetScan({ file, metadata, compressors, utf8: false, parsers: { jsonFromBytes } });

  for (const range of scan.ranges) {
    const group: ArrayLike<unknown>[] = [];
    for (const position of [...positions, ...others]) {
      const column = position === undefined ? undefined : names[position];
      const cells = column === undefined ? [] : await scan.readColumn({ column, ...range });
      group.push(
        column !== undefined && wholeDecimals.has(column) ? Array.from(cells, toWholeNumber) : cells,
      );
    }
    for (let start = range.rowStart; start < range.rowEnd; start += BATCH_ROWS) {
      const length = Math.min(BATCH_ROWS, range.rowEnd - start);
      const offset = start - range.rowStart;
      const slices = group.map((cells) => (cells as unknown[]).slice(offset, offset + length));
      yield {
        length,
        columns: slices.slice(0, positions.length),
        others: others.map((position, index) => ({
          name: names[position],
          cells: slices[positions.length + index],
          holds: holdsFloats(elements[position]) ? "floats" : undefined,
        })),
        placeOf: (index) => ({ row: start + index + 1 }),
        progress: (start + length) / Number(metadata.num_rows),
      };
    }
  }
}

const holdsFloats = ({ type, scale }: SchemaElement): boolean =>
  type === "DOUBLE" || type === "FLOAT" || Boolean(scale);

const jsonFromBytes = (bytes: Uint8Array | undefined): unknown =>
  bytes && readDocument(new JsonReader().reset(bytes));

/**
 * Warehouses export ids as DECIMAL(38,0), which the library would round to a float. With the mark gone
 * it hands over the stored integers. Returns the names of those columns.
 */
function unmarkWholeDecimals(metadata: FileMetaData): Set<string> {
  const names = new Set<string>();
  for (const { element } of parquetSchema(metadata).children) {
    const { converted_type: converted, logical_type: logical } = element;
    const isWhole =
      logical?.type === "DECIMAL" ? logical.scale === 0 : converted === "DECIMAL" && !element.scale;
    if (!isWhole) continue;
    element.converted_type = element.logical_type = undefined;
    names.add(element.name);
  }
  return names;
}

/**
 * The library makes a bigint of every INT64 cell, and collecting those is a quarter of the time in the push
 * benchmark. Marked as a decimal, a column comes as numbers: exact where its statistics stay below 2^53.
 */
function markSmallIntegers(metadata: FileMetaData): void {
  const isSmall = (bound: unknown) => typeof bound === "bigint" && Number.isSafeInteger(Number(bound));
  const large = new Set<string | undefined>();
  for (const { meta_data: chunk } of metadata.row_groups.flatMap((group) => group.columns)) {
    const { min_value: min, max_value: max } = chunk?.statistics ?? {};
    if (!isSmall(min) || !isSmall(max)) large.add(chunk?.path_in_schema[0]);
  }
  for (const { element } of parquetSchema(metadata).children) {
    const isPlain = element.converted_type === "INT_64" || !(element.converted_type ?? element.logical_type);
    if (element.type === "INT64" && isPlain && !large.has(element.name)) element.converted_type = "DECIMAL";
  }
}

/** A wide decimal is stored as big-endian two's complement. */
function toWholeNumber(cell: unknown): unknown {
  if (!(cell instanceof Uint8Array)) return cell;
  return BigInt.asIntN(8 * cell.length, BigInt(`0x0${Buffer.from(cell).toString("hex")}`));
}

async function asAsyncBuffer(handle: FileHandle): Promise<AsyncBuffer> {
  const { size } = await handle.stat();
  return {
    byteLength: size,
    async slice(start, end = size) {
      if (start < 0 || end > size) throw new Error("it is damaged or cut short");
      const bytes = new Uint8Array(end - start);
      const { bytesRead } = await handle.read(bytes, 0, bytes.length, start);
      if (bytesRead < bytes.length) throw new Error("it shrank while it was being read");
      return bytes.buffer;
    },
  };
}

/** Parquet's index is at its end, so a pipe or a gzipped file is first copied to a file without a name. */
async function spool(source: Source): Promise<FileHandle> {
  const directory = await mkdtemp(join(tmpdir(), "freshet-"));
  try {
    const path = join(directory, "input.parquet");
    await pipeline(source.chunks, createWriteStream(path));
    return await open(path);
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}
