import { createReadStream, fstatSync } from "node:fs";
import { stat } from "node:fs/promises";
import { addAbortSignal, pipeline, Readable } from "node:stream";
import { getSystemErrorMap } from "node:util";
import { createGunzip } from "node:zlib";
import { FileError } from "./errors.js";
import type { Format, ReadOptions } from "./types.js";

/** Small enough that a chunk's cells are collected while young; larger chunks read more slowly. */
const CHUNK_BYTES = 64 * 1024;
const HEAD_BYTES = 8;
const GZIP_MAGIC = "\x1f\x8b";

/** The bytes of a file or of standard input, gunzipped if need be. */
export interface Source {
  /** What messages call it. */
  name: string;
  /** Set when the same bytes can be read at random from this path. */
  seekablePath: string | undefined;
  format: Format;
  chunks: AsyncIterable<Buffer>;
  progress(): number | undefined;
  close(): void;
}

export const nameOfSource = (path: string): string => (path === "-" ? "standard input" : path);

/** Opens a path, or standard input for "-". */
export async function openSource(path: string, { format, signal }: ReadOptions): Promise<Source> {
  const name = nameOfSource(path);
  const fail = (error: unknown): never => {
    throw error instanceof FileError ? error : new FileError(name, {}, describeReadError(error));
  };
  const stats = path === "-" ? fstatSync(0) : await stat(path).catch(fail);
  const stream = path === "-" ? process.stdin : createReadStream(path, { highWaterMark: CHUNK_BYTES });
  if (signal !== undefined) addAbortSignal(signal, stream);
  let bytesRead = 0;
  async function* counted(): AsyncGenerator<Buffer> {
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      bytesRead += chunk.length;
      yield chunk;
    }
  }

  try {
    const stored = await peek(counted(), fail);
    const gzipped = stored.head.startsWith(GZIP_MAGIC);
    const { head, chunks } = gzipped ? await peek(gunzip(stored.chunks), fail) : stored;
    if (head === "") throw new FileError(name, {}, "is empty");
    return {
      name,
      seekablePath: path !== "-" && stats.isFile() && !gzipped ? path : undefined,
      format: format ?? detectFormat(name, head),
      chunks,
      progress: () => (stats.isFile() && stats.size > 0 ? Math.min(1, bytesRead / stats.size) : undefined),
      close: () => void stream.destroy(),
    };
  } catch (error) {
    stream.destroy();
    throw error;
  }
}

function gunzip(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  // An error destroys the last stream, which throws it to whoever iterates.
  return pipeline(Readable.from(chunks), createGunzip({ chunkSize: CHUNK_BYTES }), () => {});
}

/** Looks at the first bytes, one character each, without consuming them. */
async function peek(chunks: AsyncIterable<Buffer>, fail: (error: unknown) => never) {
  const iterator = chunks[Symbol.asyncIterator]();
  const next = () => iterator.next().catch(fail);
  let first = Buffer.alloc(0);
  while (first.length < HEAD_BYTES) {
    const { done, value } = await next();
    if (done) break;
    first = Buffer.concat([first, value]);
  }
  async function* all(): AsyncGenerator<Buffer> {
    yield first;
    for (let step = await next(); !step.done; step = await next()) yield step.value;
  }
  return { head: first.toString("latin1", 0, 256), chunks: all() };
}

function detectFormat(name: string, head: string): Format {
  if (head.startsWith("PAR1\x15") || head.startsWith("PAR1\x19")) return "parquet";
  if (head.startsWith("PK\x03\x04")) {
    throw new FileError(name, {}, "is a workbook or a ZIP archive; save the sheet as CSV, or unpack it");
  }
  const extension = /\.(\w+)(\.gz)?$/i.exec(name)?.[1]?.toLowerCase();
  if (extension === "csv" || extension === "tsv") return "csv";
  if (extension === "json" || extension === "jsonl" || extension === "ndjson") return "json";
  if (extension === "parquet") return "parquet";
  return /^(\xef\xbb\xbf)?\s*[[{]/.test(head) ? "json" : "csv";
}

export function describeReadError(error: unknown): string {
  const { code, errno, message } = error as NodeJS.ErrnoException;
  if (code?.startsWith("Z_")) return `the gzip data is damaged or cut short (${message})`;
  if (code === "EISDIR") return "is a directory";
  return (errno === undefined ? undefined : getSystemErrorMap().get(errno)?.[1]) ?? message;
}
