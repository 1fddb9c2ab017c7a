/**
 * The append-only log, with group commit: what arrives while one block is on its way to the disk goes out
 * in the next. A position counts block bytes from the start of the first segment there ever was.
 *
 * A block's payload is command frames, each run of them after a frame with their arrival time. Its mark is
 * the position that was known to be synced when it was written, which lets recovery tell damage from a
 * write that a crash cut short.
 */
import { beginFrame, endFrame, Format } from "../codec/frame.js";
import { Sink } from "../codec/sink.js";
import { Histogram } from "../core/histogram.js";
import { Internal } from "../engine/command.js";
import { BLOCK_HEADER_BYTES, FILE_HEADER_BYTES, fileHeader, sealBlock } from "./blocks.js";
import type { DataDirectory } from "./directory.js";
import { type File, publishFile } from "./disk.js";

export interface Segment {
  file: File;
  start: number;
  salt: number;
}

export async function createSegment({ disk, segments }: DataDirectory, start: number): Promise<Segment> {
  const { header, salt } = fileHeader("FRESHLOG", start);
  await publishFile(disk, segments.path(start), (file) => file.write(header, 0));
  return { file: await disk.open(segments.path(start), "update"), start, salt };
}

/** Called once the position is reached, or with the error that means it never will be. */
export type Waiter = (failure?: Error) => void;

/** A waiter may go on to run more commands. A bug there must stop the process, not pass for a failure of the disk. */
function tell(waiter: Waiter, failure?: Error): void {
  try {
    waiter(failure);
  } catch (error) {
    process.nextTick(() => {
      throw error;
    });
  }
}

/** A position that only rises, and those who wait for it. */
class Watermark {
  position: number;
  private waiters: { position: number; waiter: Waiter }[] = [];

  constructor(position: number) {
    this.position = position;
  }

  get isAwaited(): boolean {
    return this.waiters.length > 0;
  }

  wait(position: number, waiter: Waiter): void {
    this.waiters.push({ position, waiter });
  }

  raise(position: number): void {
    this.position = Math.max(this.position, position);
    const unreached = this.waiters.findIndex((each) => each.position > this.position);
    for (const { waiter } of this.waiters.splice(0, unreached < 0 ? Infinity : unreached)) tell(waiter);
  }

  fail(failure: Error): void {
    for (const { waiter } of this.waiters.splice(0)) tell(waiter, failure);
  }
}

export interface LogOptions {
  segmentBytes: number;
  /** How long written bytes that nobody waits for may stay unsynced. */
  syncDelayMs: number;
  onFailure(error: Error): void;
}

const BLOCK_BYTES = 1 << 20;
/** A block this large goes out at once; a smaller one first takes in what other sockets have ready. */
const EAGER_BYTES = 32 << 10;
/**
 * A small block whose acks need no sync is written on this thread: the trip through the pool takes longer than the
 * write (the `latency` benchmark). Once such a write has been slow, the pool takes them all for a while.
 */
const SLOW_WRITE_MS = 10;
const SLOW_DISK_MS = 1000;

export class Log {
  /** A failed write or sync is never retried: the kernel may have dropped the pages and forgotten the error. */
  failure: Error | undefined = undefined;
  readonly syncSeconds = new Histogram();
  private readonly directory: DataDirectory;
  private readonly options: LogOptions;
  private segment: Segment;
  private readonly written: Watermark;
  private readonly synced: Watermark;
  /** The block that takes appends, where it starts, and the latest arrival time in it. */
  private block = new Sink(BLOCK_BYTES);
  private blockStart: number;
  private blockTime = Number.NaN;
  /** Closed blocks in order, with null where a new segment is to start. */
  private readonly queue: (Sink | null)[] = [];
  private spare: Sink | undefined = undefined;
  private isWriting = false;
  private isScheduled = false;
  private syncTimer: NodeJS.Timeout | undefined = undefined;
  /** Resolves once every sync that was asked for has ended, well or badly. */
  private lastSync = Promise.resolve();
  private slowUntil = 0;

  /** All up to `position` is synced. */
  constructor(directory: DataDirectory, segment: Segment, position: number, options: LogOptions) {
    this.directory = directory;
    this.segment = segment;
    this.options = options;
    this.blockStart = position;
    this.written = new Watermark(position);
    this.synced = new Watermark(position);
  }

  /** The end of all that has been appended. */
  get position(): number {
    return this.blockStart + this.block.at;
  }

  get unwrittenBytes(): number {
    return this.position - this.written.position;
  }

  /** Appends command frames, or with none only their arrival time. */
  append(now: number, bytes: Uint8Array, start: number, end: number): void {
    if (this.block.at >= BLOCK_BYTES) this.closeBlock();
    const { block } = this;
    if (block.at === 0) block.at = BLOCK_HEADER_BYTES;
    if (now !== this.blockTime) {
      const frame = beginFrame(block, Internal.Time, Format.Json);
      block.reserve(8);
      block.view.setFloat64(block.at, (this.blockTime = now));
      block.at += 8;
      endFrame(block, frame);
    }
    block.append(bytes, start, end);
    this.schedule();
  }

  /** Calls `waiter` once all that has been appended is written, or synced. It may do so at once. */
  wait(needsSync: boolean, waiter: Waiter): void {
    const watermark = needsSync ? this.synced : this.written;
    if (this.failure !== undefined || watermark.position >= this.position) return waiter(this.failure);
    watermark.wait(this.position, waiter);
    if (this.block.at >= EAGER_BYTES && !this.isWriting) void this.writeAll();
    else this.schedule();
  }

  whenSynced(): Promise<void> {
    return new Promise((resolve, reject) =>
      this.wait(true, (failure) => (failure ? reject(failure) : resolve())),
    );
  }

  /** Makes the next append start a new segment, and returns that position. */
  cut(): number {
    this.closeBlock();
    this.queue.push(null);
    // With a block in it, the new segment exists by the time that the log is next synced.
    this.block.at = BLOCK_HEADER_BYTES;
    this.schedule();
    return this.blockStart;
  }

  async close(): Promise<void> {
    try {
      if (this.failure !== undefined) return;
      await this.whenSynced();
      // An empty block, whose mark vouches for all before it.
      this.block.at = BLOCK_HEADER_BYTES;
      await this.whenSynced();
    } finally {
      clearTimeout(this.syncTimer);
      await this.lastSync;
      await this.segment.file.close();
    }
  }

  private closeBlock(): void {
    if (this.block.at === 0) return;
    this.queue.push(this.block);
    this.blockStart = this.position;
    this.block = this.spare ?? new Sink(BLOCK_BYTES);
    this.spare = undefined;
    this.blockTime = Number.NaN;
  }

  private schedule(): void {
    if (this.isWriting || this.failure !== undefined) return;
    if (this.isScheduled) return;
    this.isScheduled = true;
    setImmediate(() => {
      this.isScheduled = false;
      if (!this.isWriting && this.failure === undefined) void this.writeAll();
    });
  }

  private async writeAll(): Promise<void> {
    this.isWriting = true;
    try {
      do {
        this.closeBlock();
        const blocks = this.queue.splice(0);
        for (const block of blocks) {
          const isFull = this.written.position - this.segment.start >= this.options.segmentBytes;
          if (block === null || isFull) await this.startSegment();
          if (block !== null) await this.write(block, blocks.length === 1 && this.synced.isAwaited);
        }
        if (this.synced.isAwaited && this.synced.position < this.written.position) await this.sync();
      } while (this.block.at > 0 || this.queue.length > 0 || this.synced.isAwaited);
      if (this.synced.position < this.written.position) this.syncLater();
    } catch (error) {
      this.fail(error as Error);
    }
    this.isWriting = false;
  }

  private fail(failure: Error): void {
    if (this.failure !== undefined) return;
    this.failure = failure;
    this.options.onFailure(failure);
    this.written.fail(failure);
    this.synced.fail(failure);
  }

  private async write(block: Sink, wantsSync: boolean): Promise<void> {
    if (this.failure !== undefined) throw this.failure;
    const { file, start, salt } = this.segment;
    const bytes = block.written();
    const offset = this.written.position - start;
    sealBlock(bytes, salt, offset, this.synced.position);
    // One call for both spares a turn of the event loop, but vouches for these bytes alone.
    const syncs =
      wantsSync && file.writeSynced !== undefined && this.synced.position === this.written.position;
    const startedAt = performance.now();
    const blocks = bytes.length < EAGER_BYTES && this.written.isAwaited && startedAt >= this.slowUntil;
    await (syncs
      ? file.writeSynced!(bytes, FILE_HEADER_BYTES + offset)
      : file.write(bytes, FILE_HEADER_BYTES + offset, blocks));
    if (blocks && performance.now() - startedAt > SLOW_WRITE_MS)
      this.slowUntil = performance.now() + SLOW_DISK_MS;
    block.at = 0;
    this.spare = block;
    this.written.raise(this.written.position + bytes.length);
    if (syncs) this.noteSync(this.written.position, startedAt);
  }

  /** Of two syncs at once, only one would learn of a failure, so each waits for the one before. */
  private sync(): Promise<void> {
    const done = this.lastSync.then(() => this.syncWritten());
    this.lastSync = done.catch((error: Error) => this.fail(error));
    return done;
  }

  private async syncWritten(): Promise<void> {
    if (this.failure !== undefined) throw this.failure;
    const { position } = this.written;
    if (position === this.synced.position) return;
    const startedAt = performance.now();
    await this.segment.file.sync();
    this.noteSync(position, startedAt);
  }

  private noteSync(position: number, startedAt: number): void {
    this.syncSeconds.observe((performance.now() - startedAt) / 1000);
    this.synced.raise(position);
  }

  /** Writes go on beside this sync, so that an ack which needs none never waits for one. */
  private syncLater(): void {
    const again = () => {
      this.syncTimer = undefined;
      if (this.synced.position < this.written.position) this.syncLater();
    };
    this.syncTimer ??= setTimeout(() => this.sync().then(again, () => {}), this.options.syncDelayMs).unref();
  }

  /** A segment is whole on disk before the next exists, so only the last can have a torn tail. */
  private async startSegment(): Promise<void> {
    if (this.written.position === this.segment.start) return;
    await this.sync();
    const old = this.segment.file;
    this.segment = await createSegment(this.directory, this.written.position);
    await old.close();
  }
}
