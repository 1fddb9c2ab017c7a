/**
 * A stable sort of more rows than memory holds.
 *
 * Rows collect in a buffer, in the stored form of retained events. A full buffer is sorted and appended to a
 * scratch file as blocks of whole rows. If it starts where the last one ended it lengthens that run, so sorted
 * input is one run and merges for free. Reading merges the runs with one block of each in memory.
 */
import { randomUUID } from "node:crypto";
import { closeSync, openSync, readSync, unlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Sink } from "../codec/sink.js";
import type { Value } from "../core/value.js";
import { cannotWrite } from "../files/out/writer.js";
import { EventReader, writeEvent } from "../storage/event-codec.js";

const BUFFER_BYTES = 32 << 20;
const BLOCK_BYTES = 64 << 10;

/** Bytes in memory, or their place in the scratch file. */
type Block = Uint8Array | { position: number; size: number };

/** Steps through one run. Its rows carry their tag and key whole, where retained events carry steps. */
class Run {
  readonly row = new EventReader();
  readonly blocks: Block[] = [];
  private nextBlock = 0;
  private buffer = new Uint8Array(0);

  constructor(readonly index: number) {}

  next(file: number | undefined): boolean {
    const { row } = this;
    row.ordinal = row.time = 0;
    if (row.next()) return true;
    if (this.nextBlock === this.blocks.length) return false;
    const block = this.blocks[this.nextBlock++];
    if (block instanceof Uint8Array) return row.reset(block).next();
    if (this.buffer.length < block.size) this.buffer = new Uint8Array(block.size + 1024);
    if (readSync(file!, this.buffer, 0, block.size, block.position) < block.size)
      throw new Error("the scratch file of a sort was cut short");
    return row.reset(this.buffer.subarray(0, block.size)).next();
  }

  precedes({ row, index }: Run): boolean {
    return this.row.time < row.time || (this.row.time === row.time && this.index < index);
  }
}

export class Sorter {
  count = 0;
  keyMin = Infinity;
  keyMax = -Infinity;
  /** After `next`: the row's key and tag. */
  key = 0;
  tag = 0;
  private sink = new Sink(BLOCK_BYTES);
  private spare = new Sink(0);
  private keys: Float64Array = new Float64Array(1024);
  private ends: Float64Array = new Float64Array(1024);
  private buffered = 0;
  private isInOrder = true;
  private lastRunKey = Infinity;
  /** A heap once reading has begun, with the current row's run first. */
  private runs: Run[] = [];
  private isReading = false;
  private file: number | undefined = undefined;
  private fileBytes = 0;

  /** The scratch file is made in `directory` if it is needed. It has no name, so nothing can leave it behind. */
  constructor(
    private readonly directory: string,
    private readonly bufferBytes = BUFFER_BYTES,
  ) {}

  /** The key and the tag are whole numbers, 0 or more. */
  add(key: number, tag: number, values: Value[]): void {
    if (this.sink.at >= this.bufferBytes) this.endBuffer(true);
    const index = this.buffered++;
    if (index === this.keys.length) [this.keys, this.ends] = [doubled(this.keys), doubled(this.ends)];
    if (index > 0 && key < this.keys[index - 1]) this.isInOrder = false;
    writeEvent(this.sink, tag, key, values);
    this.keys[index] = key;
    this.ends[index] = this.sink.at;
  }

  /** Ends the adding. */
  finish(): void {
    if (this.buffered > 0) this.endBuffer(false);
    this.spare = this.sink = new Sink(0);
    this.keys = this.ends = new Float64Array(0);
    this.runs = this.runs.filter((run) => run.next(this.file)).sort((a, b) => (a.precedes(b) ? -1 : 1));
  }

  next(): boolean {
    const { runs } = this;
    if (this.isReading && runs.length > 0 && !runs[0].next(this.file)) {
      const last = runs.pop()!;
      if (runs.length > 0) runs[0] = last;
    }
    this.isReading = true;
    if (runs.length === 0) return false;
    if (runs.length > 1) siftDown(runs);
    this.key = runs[0].row.time;
    this.tag = runs[0].row.ordinal;
    return true;
  }

  /** Puts the row in registers, which hold it until `next`. */
  decode(values: Value[]): void {
    this.runs[0].row.decode(values);
  }

  close(): void {
    if (this.file !== undefined) closeSync(this.file);
    this.file = undefined;
  }

  private endBuffer(spills: boolean): void {
    if (!this.isInOrder) this.sortBuffer();
    const { keys, ends, buffered, runs, sink } = this;
    if (keys[0] < this.lastRunKey) runs.push(new Run(runs.length));
    const { blocks } = runs.at(-1)!;
    for (let index = 0, start = 0; index < buffered; index++) {
      const size = ends[index] - start;
      if (size < BLOCK_BYTES && index < buffered - 1) continue;
      blocks.push(
        spills ? { position: this.fileBytes + start, size } : sink.bytes.subarray(start, start + size),
      );
      start += size;
    }
    if (spills) this.spill(sink.written());
    this.lastRunKey = keys[buffered - 1];
    this.keyMin = Math.min(this.keyMin, keys[0]);
    this.keyMax = Math.max(this.keyMax, this.lastRunKey);
    this.count += buffered;
    this.buffered = sink.at = 0;
    this.isInOrder = true;
  }

  private sortBuffer(): void {
    const { sink, spare, buffered } = this;
    const keys = this.keys.slice(0, buffered);
    const ends = this.ends.slice(0, buffered);
    const order = new Uint32Array(buffered)
      .map((_, index) => index)
      .sort((a, b) => keys[a] - keys[b] || a - b);
    spare.at = 0;
    spare.reserve(sink.at);
    order.forEach((from, to) => {
      spare.append(sink.bytes, from === 0 ? 0 : ends[from - 1], ends[from]);
      this.keys[to] = keys[from];
      this.ends[to] = spare.at;
    });
    [this.sink, this.spare] = [spare, sink];
  }

  private spill(bytes: Uint8Array): void {
    try {
      if (this.file === undefined) {
        const path = join(this.directory, `.freshet-sort-${randomUUID()}`);
        this.file = openSync(path, "wx+", 0o600);
        unlinkSync(path);
      }
      writeFileSync(this.file, bytes);
    } catch (error) {
      throw cannotWrite(`a scratch file in ${this.directory}`, error);
    }
    this.fileBytes += bytes.length;
  }
}

function doubled(numbers: Float64Array): Float64Array {
  const larger = new Float64Array(2 * numbers.length);
  larger.set(numbers);
  return larger;
}

function siftDown(heap: Run[]): void {
  const run = heap[0];
  let at = 0;
  for (let child = 1; child < heap.length; child = 2 * at + 1) {
    if (child + 1 < heap.length && heap[child + 1].precedes(heap[child])) child++;
    if (!heap[child].precedes(run)) break;
    heap[at] = heap[child];
    at = child;
  }
  heap[at] = run;
}
