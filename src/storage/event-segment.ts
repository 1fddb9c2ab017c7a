/**
 * A stretch of one event type's retained events, all with the same fields: blocks of events, and an empty block
 * that ends it. Blocks stay in memory until they are synced, so a write that fails can simply be tried again.
 */
import { Sink } from "../codec/sink.js";
import type { Value } from "../core/value.js";
import type { FieldPlan } from "../pipeline/event.js";
import {
  BLOCK_HEADER_BYTES,
  BlockReader,
  DamageError,
  FILE_HEADER_BYTES,
  fileHeader,
  sealBlock,
} from "./blocks.js";
import type { Series } from "./directory.js";
import { type File, publishFile, withFile } from "./disk.js";
import { writeEvent } from "./event-codec.js";

const enum Mark {
  Events,
  End,
}

/** What a snapshot says of a segment. After an erasure its events may be fewer, but lie within these bounds. */
export interface StoredSegment {
  id: number;
  fields: FieldPlan[];
  firstAt: number;
  lastAt: number;
  lastOrdinal: number;
  count: number;
  bytes: number;
}

export interface Chunk {
  blocks: Uint8Array[];
  /** Where to read on, while the segment's `generation` stays the same. */
  next: number;
  /** If the chunk reaches the segment's latest event, that event's ordinal; else 0. */
  through: number;
  generation: number;
}

const BLOCK_BYTES = 128 << 10;
const REMEDY = "Restore a backup; or, to give up the retained events in it, remove the file and restart";

/** Memory that one chunk after another is read into, which costs far less than fresh memory does. */
export class ChunkBuffer {
  /** A chunk ends with the block that takes it to this size. */
  chunkBytes = 1 << 20;
  private bytes = new Uint8Array(0);

  /** Room for a chunk of a file with this many bytes left. */
  take(leftBytes: number): Uint8Array {
    const size = Math.min(leftBytes, this.chunkBytes + 2 * BLOCK_BYTES);
    return this.bytes.length >= size ? this.bytes : (this.bytes = new Uint8Array(size));
  }
}

export class EventSegment {
  readonly id: number;
  readonly fields: FieldPlan[];
  firstAt = 0;
  lastAt = 0;
  lastOrdinal = 0;
  count = 0;
  /** In closed blocks, and in those of them that are not yet on the disk. */
  bytes = 0;
  unwrittenBytes = 0;
  isSealed = false;
  /** Whether it came from a snapshot, which vouches for its file. */
  isRestored = false;
  /** It rises when what was read before no longer holds. */
  generation = 0;
  /** Undefined if there is no disk. */
  private readonly files: Series | undefined;
  private header: { header: Uint8Array; salt: number } | undefined = undefined;
  private unwritten: Uint8Array[] = [];
  private block = new Sink(0);
  private isRemoved = false;
  private latestUse: Promise<unknown> = Promise.resolve();

  constructor(files: Series | undefined, id: number, fields: FieldPlan[]) {
    this.files = files;
    this.id = id;
    this.fields = fields;
  }

  static restore(files: Series | undefined, stored: StoredSegment): EventSegment {
    return Object.assign(new EventSegment(files, stored.id, stored.fields), stored, {
      isSealed: true,
      isRestored: true,
    });
  }

  describe(): StoredSegment {
    const { id, fields, firstAt, lastAt, lastOrdinal, count, bytes } = this;
    return { id, fields, firstAt, lastAt, lastOrdinal, count, bytes };
  }

  /** Returns whether the event filled a block. */
  append(ordinal: number, time: number, values: Value[]): boolean {
    const { block } = this;
    if (block.at === 0) this.startBlock(ordinal, time, values);
    else writeEvent(block, ordinal - this.lastOrdinal, time - this.lastAt, values);
    this.lastOrdinal = ordinal;
    this.lastAt = time;
    this.count++;
    if (block.at < BLOCK_BYTES) return false;
    this.closeBlock(Mark.Events);
    return true;
  }

  private startBlock(ordinal: number, time: number, values: Value[]): void {
    const { block } = this;
    if (this.count === 0) this.firstAt = time;
    // A type that has filled one block gets the next whole; a quiet one takes only what it needs.
    block.reserve(this.bytes > 0 ? BLOCK_BYTES + 1024 : BLOCK_HEADER_BYTES);
    block.at = BLOCK_HEADER_BYTES;
    writeEvent(block, ordinal, time, values);
  }

  private closeBlock(mark: Mark): void {
    const block = mark === Mark.End ? new Uint8Array(BLOCK_HEADER_BYTES) : this.block.written();
    sealBlock(block, (this.header ??= fileHeader("FRESHEVT", this.id)).salt, this.bytes, mark);
    this.unwritten.push(block);
    this.bytes += block.length;
    this.unwrittenBytes += block.length;
    this.block = new Sink(0);
  }

  seal(): void {
    if (this.isSealed) return;
    if (this.block.at > 0) this.closeBlock(Mark.Events);
    this.closeBlock(Mark.End);
    this.isSealed = true;
  }

  /** Reading, writing, replacing and removing the file take turns. */
  private inTurn<T>(use: () => Promise<T>): Promise<T> {
    const result = this.latestUse.then(use);
    this.latestUse = result.then(
      () => {},
      () => {},
    );
    return result;
  }

  private async writeBlocks(file: File, blocks: Uint8Array[], offset: number): Promise<void> {
    if (offset === 0) await file.write(this.header!.header, 0);
    for (const block of blocks) {
      await file.write(block, FILE_HEADER_BYTES + offset);
      offset += block.length;
    }
  }

  /** Writes and syncs the closed blocks. */
  flush(): Promise<void> {
    return this.inTurn(async () => {
      const { files, unwrittenBytes } = this;
      if (files === undefined || unwrittenBytes === 0) return;
      const blocks = [...this.unwritten];
      const offset = this.bytes - unwrittenBytes;
      await withFile(
        files.disk.open(files.path(this.id), offset === 0 ? "create" : "update"),
        async (file) => {
          await this.writeBlocks(file, blocks, offset);
          await file.sync();
        },
      );
      this.unwritten.splice(0, blocks.length);
      this.unwrittenBytes -= unwrittenBytes;
    });
  }

  /** Some blocks from `offset` on; from the start, if the segment has changed since `generation`. */
  read(offset: number, generation: number, buffer: ChunkBuffer): Promise<Chunk> {
    return this.inTurn(async () => {
      if (generation !== this.generation) offset = 0;
      const isWhollyWritten = this.isSealed && this.unwrittenBytes === 0;
      const fileEnd = isWhollyWritten ? Infinity : this.bytes - this.unwrittenBytes;
      return offset < fileEnd && !this.isRemoved
        ? this.readFile(offset, fileEnd, buffer)
        : this.readMemory(offset, buffer.chunkBytes);
    });
  }

  private readMemory(offset: number, chunkBytes: number): Chunk {
    const blocks: Uint8Array[] = [];
    const { generation } = this;
    let next = this.bytes - this.unwrittenBytes;
    for (const block of this.unwritten) {
      if (next - offset >= chunkBytes) return { blocks, next, through: 0, generation };
      if (next >= offset) blocks.push(block.subarray(BLOCK_HEADER_BYTES));
      next += block.length;
    }
    if (this.block.at > 0) blocks.push(this.block.written(BLOCK_HEADER_BYTES));
    return { blocks, next, through: this.lastOrdinal, generation };
  }

  private readFile(offset: number, fileEnd: number, buffer: ChunkBuffer): Promise<Chunk> {
    const path = this.files!.path(this.id);
    const opening = this.files!.disk.open(path, "read").catch((error: NodeJS.ErrnoException) => {
      throw error.code === "ENOENT" ? new DamageError(path, 0, "the file is missing", REMEDY) : error;
    });
    return withFile(opening, async (file) => {
      const reader = await BlockReader.open(file, path, "FRESHEVT", this.id);
      reader.spare = buffer.take(reader.size - offset);
      const chunk: Chunk = { blocks: [], next: offset, through: 0, generation: this.generation };
      while (chunk.next < Math.min(fileEnd, offset + buffer.chunkBytes)) {
        const block = await reader.blockAt(chunk.next);
        if (block === undefined) {
          const problem = "a block is missing or fails its checksum";
          throw new DamageError(path, FILE_HEADER_BYTES + chunk.next, problem, REMEDY);
        }
        if (block.mark === Mark.End) return { ...chunk, through: this.lastOrdinal };
        chunk.blocks.push(block.payload);
        chunk.next = block.end;
      }
      return chunk;
    });
  }

  /** Every block of a sealed segment that nobody else is replacing. Each lasts until the next. */
  async *blocks(): AsyncGenerator<Uint8Array> {
    const buffer = new ChunkBuffer();
    for (let chunk = { next: 0, through: 0 } as Chunk; chunk.through === 0;) {
      chunk = await this.read(chunk.next, this.generation, buffer);
      yield* chunk.blocks;
    }
  }

  /** Verifies every checksum. */
  async check(): Promise<void> {
    for await (const _ of this.blocks());
  }

  /** Takes on, in one step, the events of a sealed segment with the same id that is in memory. */
  replaceWith(other: EventSegment): Promise<void> {
    return this.inTurn(async () => {
      const { files } = this;
      if (this.isRemoved) return;
      // Even a failure may come after the rename.
      this.generation++;
      if (files !== undefined)
        await publishFile(files.disk, files.path(this.id), (file) =>
          other.writeBlocks(file, other.unwritten, 0),
        );
      this.unwritten = files === undefined ? other.unwritten : [];
      this.unwrittenBytes = files === undefined ? other.bytes : 0;
      this.bytes = other.bytes;
      this.count = other.count;
    });
  }

  remove(): Promise<void> {
    return this.inTurn(async () => {
      this.isRemoved = true;
      this.unwritten = [];
      this.unwrittenBytes = 0;
      this.block = new Sink(0);
      this.generation++;
      await this.files?.remove(this.id);
    });
  }
}
