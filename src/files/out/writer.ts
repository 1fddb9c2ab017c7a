import { randomUUID } from "node:crypto";
import { type FileHandle, open, rename, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { FileError } from "../errors.js";
import { describeReadError } from "../source.js";
import { type Encoded, type Encoder, encoderFor, type Layout } from "./encoder.js";
import { Grid, type GridData, newSlab, type Slab } from "./grid.js";

/** A piece is a Parquet row group. */
const PIECE_CELLS = 1 << 20;
const PIECE_ROWS_MIN = 1024;
/** With this many pieces waiting for the other thread, this one encodes the next itself. */
const DELEGATED_MAX = 3;
const UNWRITTEN_MAX = 6;

export function formatOfOutput(path: string): Pick<Layout, "format" | "isGzipped"> {
  const [, extension, gz] = /\.(csv|jsonl|ndjson|parquet(?!\.gz))(\.gz)?$/.exec(path.toLowerCase()) ?? [];
  if (extension === undefined)
    throw new FileError(
      path,
      {},
      "the output's name must end in .parquet, .csv, .jsonl, .csv.gz or .jsonl.gz",
    );
  const format = extension === "csv" || extension === "parquet" ? extension : "jsonl";
  return { format, isGzipped: gz !== undefined };
}

export const cannotWrite = (path: string, error: unknown): FileError =>
  new FileError(path, {}, `cannot be written: ${describeReadError(error)}`);

/**
 * Writes rows to a file that appears whole or not at all. Put cells in `grid`, and `flush` whenever it is full.
 * A file of more than one piece is encoded on a second thread.
 */
export class RowWriter {
  readonly grid: Grid;
  /** How many CSV cells were kept from being formulas. */
  escaped = 0;
  private readonly slabCells: number;
  private readonly spareSlabs: Slab[] = [];
  private readonly groups: Parameters<Encoder["tail"]>[0] = [];
  private readonly unwritten: Promise<void>[] = [];
  private readonly delegated: { resolve(piece: Encoded): void; reject(error: unknown): void }[] = [];
  private worker: Worker | undefined;
  private offset = 0;

  private constructor(
    private readonly path: string,
    private readonly draftPath: string,
    private readonly file: FileHandle,
    private readonly layout: Layout,
    private readonly encoder: Encoder,
  ) {
    const width = layout.columns.length;
    this.slabCells = width * Math.max(PIECE_ROWS_MIN, Math.floor(PIECE_CELLS / width));
    this.grid = new Grid(newSlab(this.slabCells));
    this.enqueue(Promise.resolve(encoder.head()));
  }

  static async open(path: string, options: Pick<Layout, "columns" | "verbatim">): Promise<RowWriter> {
    const layout = { ...formatOfOutput(path), ...options };
    const encoder = await encoderFor(layout);
    const draftPath = join(dirname(path), `.${basename(path)}.${randomUUID().slice(0, 8)}.tmp`);
    const file = await open(draftPath, "wx").catch((error: unknown) => {
      throw cannotWrite(path, error);
    });
    return new RowWriter(path, draftPath, file, layout, encoder);
  }

  async flush(): Promise<void> {
    // The other thread's answers arrive only between turns.
    await setImmediate();
    this.encodeGrid(this.delegated.length < DELEGATED_MAX);
    while (this.unwritten.length > UNWRITTEN_MAX) await this.unwritten.shift();
  }

  /** Writes what is left, and gives the file its name. */
  async commit(): Promise<void> {
    this.encodeGrid(false);
    await this.unwritten.at(-1);
    try {
      await this.file.writeFile(this.encoder.tail(this.groups));
      await this.file.datasync();
      await this.file.close();
      await rename(this.draftPath, this.path);
    } catch (error) {
      throw cannotWrite(this.path, error);
    }
  }

  /** Lets go of everything. Without a `commit` before it, no file is left. */
  async close(): Promise<void> {
    await this.worker?.terminate();
    await this.file.close();
    await rm(this.draftPath, { force: true });
  }

  private encodeGrid(delegates: boolean): void {
    const data = this.grid.take(this.spareSlabs.pop() ?? newSlab(this.slabCells));
    if (data.cells === 0) return;
    const piece = delegates ? this.delegate(data) : (async () => this.encoder.encode(data))();
    this.enqueue(piece.finally(() => this.spareSlabs.push({ kinds: data.kinds, nums: data.nums })));
  }

  private delegate(data: GridData): Promise<Encoded> {
    this.worker ??= new Worker(new URL("worker.js", import.meta.url), {
      workerData: this.layout,
      execArgv: [],
    })
      .on("message", (piece: Encoded) => this.delegated.shift()!.resolve(piece))
      .on("error", (error) => this.delegated[0]?.reject(error));
    this.worker.postMessage(data);
    return new Promise((resolve, reject) => this.delegated.push({ resolve, reject }));
  }

  /** Pieces are written in order, and a failure passes down the line until it is awaited. */
  private enqueue(piece: Promise<Encoded>): void {
    const write = async ({ bytes, escaped, group }: Encoded) => {
      if (group !== undefined) this.groups.push({ group, offset: this.offset });
      this.offset += bytes.length;
      this.escaped += escaped;
      await this.file.writeFile(bytes);
    };
    const encoded = piece.catch((error: unknown) => Promise.reject(cannotWrite(this.path, error)));
    const written = Promise.all([encoded, this.unwritten.at(-1)]).then(([ready]) =>
      write(ready).catch((error: unknown) => Promise.reject(cannotWrite(this.path, error))),
    );
    written.catch(() => {});
    this.unwritten.push(written);
  }
}
