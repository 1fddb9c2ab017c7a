/**
 * Rows as Parquet: flat optional columns, one Snappy page for each in a row group. The library writes the headers
 * and the footer. The pages are made here, since it needs a JavaScript value for each cell and a bigint for each
 * integer, which takes several times as long in the `training` benchmark.
 */
import { ByteWriter } from "hyparquet-writer/src/bytewriter.js";
import { writePageHeader } from "hyparquet-writer/src/datapage.js";
import { writeMetadata } from "hyparquet-writer/src/metadata.js";
import { snappyCompressor } from "hysnappy";
import { Sink } from "../../codec/sink.js";
import { encodeText } from "../../core/text.js";
import type { ColumnType } from "../types.js";
import type { Encoded, Encoder } from "./encoder.js";
import { type GridData, GridReader, type OutColumn } from "./grid.js";
import { ColumnPages } from "./parquet-column.js";

// The writer has its own version of the reader's types, and does not export them.
type Metadata = Parameters<typeof writeMetadata>[1];
type PageHeader = Parameters<typeof writePageHeader>[1];
type SchemaElement = Metadata["schema"][number];
export type RowGroup = Metadata["row_groups"][number];
type ColumnChunk = RowGroup["columns"][number];

const MAGIC = encodeText("PAR1");

const ELEMENTS: Record<ColumnType, Omit<SchemaElement, "name">> = {
  str: { type: "BYTE_ARRAY", converted_type: "UTF8", logical_type: { type: "STRING" } },
  i64: { type: "INT64" },
  f64: { type: "DOUBLE" },
  bool: { type: "BOOLEAN" },
  datetime: {
    type: "INT64",
    converted_type: "TIMESTAMP_MILLIS",
    logical_type: { type: "TIMESTAMP", isAdjustedToUTC: true, unit: "MILLIS" },
  },
  bytes: { type: "BYTE_ARRAY" },
  json: { type: "BYTE_ARRAY", converted_type: "JSON", logical_type: { type: "JSON" } },
};

export class ParquetEncoder implements Encoder {
  private readonly compress = snappyCompressor();
  private readonly sink = new Sink(1 << 16);
  private pages: ColumnPages | undefined;

  constructor(private readonly columns: OutColumn[]) {}

  head(): Encoded {
    return { bytes: MAGIC, escaped: 0 };
  }

  encode(data: GridData): Encoded {
    const { columns, sink } = this;
    const pages = (this.pages ??= new ColumnPages(data.nums.length / columns.length));
    const grid = new GridReader(data);
    const rows = data.cells / columns.length;
    sink.at = 0;
    const chunks = columns.map((column, position) => {
      pages.encode(grid, column, position, columns.length);
      return this.writeChunk(column, pages, rows);
    });
    const size = chunks.reduce((sum, chunk) => sum + chunk.meta_data!.total_uncompressed_size, 0n);
    const group = { columns: chunks, num_rows: BigInt(rows), total_byte_size: size };
    return { bytes: sink.written().slice(), escaped: 0, group };
  }

  private writeChunk({ name, type }: OutColumn, pages: ColumnPages, rows: number): ColumnChunk {
    const { sink } = this;
    const start = sink.at;
    const hasDictionary = pages.dictionarySize > 0;
    const encoding = hasDictionary ? "RLE_DICTIONARY" : "PLAIN";
    let size = 0;
    if (hasDictionary) {
      size += this.writePage(pages.dictionaryPage, {
        type: "DICTIONARY_PAGE",
        dictionary_page_header: { num_values: pages.dictionarySize, encoding: "PLAIN" },
      });
    }
    const dataAt = sink.at;
    size += this.writePage(pages.data, {
      type: "DATA_PAGE",
      data_page_header: {
        num_values: rows,
        encoding,
        definition_level_encoding: "RLE",
        repetition_level_encoding: "RLE",
      },
    });
    return {
      file_offset: 0n,
      meta_data: {
        type: ELEMENTS[type].type!,
        encodings: hasDictionary ? ["PLAIN", "RLE", encoding] : ["PLAIN", "RLE"],
        path_in_schema: [name],
        codec: "SNAPPY",
        num_values: BigInt(rows),
        total_uncompressed_size: BigInt(size),
        total_compressed_size: BigInt(sink.at - start),
        data_page_offset: BigInt(dataAt),
        dictionary_page_offset: hasDictionary ? BigInt(start) : undefined,
        statistics: { null_count: BigInt(rows - pages.count) },
      },
    };
  }

  /** Returns the size that the page would have without compression. */
  private writePage(page: Sink, header: Omit<PageHeader, `${string}_page_size`>): number {
    const compressed = this.compress(page.written());
    const writer = new ByteWriter();
    writePageHeader(writer, {
      ...header,
      uncompressed_page_size: page.at,
      compressed_page_size: compressed.length,
    });
    this.sink.append(writer.getBytes());
    this.sink.append(compressed);
    return writer.offset + page.at;
  }

  tail(groups: { group: RowGroup; offset: number }[]): Uint8Array {
    for (const { group, offset } of groups) {
      for (const { meta_data: chunk } of group.columns) {
        chunk!.data_page_offset += BigInt(offset);
        if (chunk!.dictionary_page_offset !== undefined) chunk!.dictionary_page_offset += BigInt(offset);
      }
    }
    const fields = this.columns.map(({ name, type }): SchemaElement => ({
      name,
      repetition_type: "OPTIONAL",
      ...ELEMENTS[type],
    }));
    const writer = new ByteWriter();
    writeMetadata(writer, {
      version: 2,
      created_by: "freshet",
      schema: [{ name: "root", num_children: fields.length }, ...fields],
      num_rows: groups.reduce((sum, { group }) => sum + group.num_rows, 0n),
      row_groups: groups.map(({ group }) => group),
      metadata_length: 0,
    });
    writer.appendBytes(MAGIC);
    return writer.getBytes();
  }
}
