/**
 * The framing that log segments, snapshots and retained events share. Numbers are little-endian.
 *
 *     file header   [8 magic] [u32 format version] [u32 salt] [f64 log position] [u32 zero] [u32 CRC-32]
 *     each block    [u32 CRC-32] [u32 payload bytes] [f64 offset] [f64 mark] [payload]
 *
 * A block's offset counts from the end of the file header. Its CRC covers the rest of the block and starts
 * from the file's random salt, so neither stale disk content nor a pushed value can pass for a block.
 */
import { randomInt } from "node:crypto";
import { crc32 } from "node:zlib";
import { viewOf } from "../codec/frame.js";
import { FreshetError } from "../core/errors.js";
import { decodeText, encodeText } from "../core/text.js";
import type { File } from "./disk.js";

export const FORMAT_VERSION = 1;
export const FILE_HEADER_BYTES = 32;
export const BLOCK_HEADER_BYTES = 24;
const READ_AHEAD_BYTES = 4 << 20;

export type Magic = "FRESHLOG" | "FRESHSNP" | "FRESHEVT";

/** Stored data that cannot be used as it is. */
export class DamageError extends FreshetError {
  readonly file: string;
  readonly offset: number;
  readonly problem: string;

  constructor(path: string, offset: number, problem: string, remedy = "Restore the directory from a backup") {
    super("data_damaged", `${path} is damaged at byte ${offset}: ${problem}. ${remedy}`, { status: 500 });
    this.file = path;
    this.offset = offset;
    this.problem = problem;
  }
}

export function fileHeader(magic: Magic, position: number): { header: Uint8Array; salt: number } {
  const salt = randomInt(2 ** 32);
  const header = new Uint8Array(FILE_HEADER_BYTES);
  const view = viewOf(header);
  header.set(encodeText(magic));
  view.setUint32(8, FORMAT_VERSION, true);
  view.setUint32(12, salt, true);
  view.setFloat64(16, position, true);
  view.setUint32(28, crc32(header.subarray(0, 28)), true);
  return { header, salt };
}

/** Fills in the header at the start of a block. */
export function sealBlock(block: Uint8Array, salt: number, offset: number, mark: number): void {
  const view = viewOf(block);
  view.setUint32(4, block.length - BLOCK_HEADER_BYTES, true);
  view.setFloat64(8, offset, true);
  view.setFloat64(16, mark, true);
  view.setUint32(0, crc32(block.subarray(4), salt), true);
}

export interface Block {
  payload: Uint8Array;
  mark: number;
  /** The offset of the next block. */
  end: number;
}

export class BlockReader {
  readonly path: string;
  salt = 0;
  /** The bytes after the file header. */
  size = 0;
  /** If set, the next read ahead takes just as many bytes, and may put them here. */
  spare: Uint8Array | undefined = undefined;
  private readonly file: File;
  private buffer: Uint8Array = new Uint8Array(0);
  private bufferOffset = 0;

  private constructor(file: File, path: string) {
    this.file = file;
    this.path = path;
  }

  static async open(file: File, path: string, magic: Magic, position: number): Promise<BlockReader> {
    const header = await file.read(0, FILE_HEADER_BYTES);
    const view = viewOf(header);
    const isWhole =
      header.length === FILE_HEADER_BYTES && view.getUint32(28, true) === crc32(header.subarray(0, 28));
    if (!isWhole || decodeText(header, 0, 8) !== magic)
      throw new DamageError(path, 0, "its header is not valid");
    const version = view.getUint32(8, true);
    if (version > FORMAT_VERSION) {
      const reason = `${path} has format version ${version}, from a newer Freshet; this one reads up to ${FORMAT_VERSION}`;
      throw new FreshetError("data_too_new", reason, { status: 500 });
    }
    if (view.getFloat64(16, true) !== position)
      throw new DamageError(path, 16, "its name does not match its content");
    const reader = new BlockReader(file, path);
    reader.salt = view.getUint32(12, true);
    reader.size = (await file.size()) - FILE_HEADER_BYTES;
    return reader;
  }

  /** At least `length` bytes from `offset`, which must exist. */
  private async bytesAt(offset: number, length: number): Promise<Uint8Array> {
    if (offset < this.bufferOffset || offset + length > this.bufferOffset + this.buffer.length) {
      const wanted = Math.min(Math.max(length, this.spare?.length ?? READ_AHEAD_BYTES), this.size - offset);
      this.buffer = await this.file.read(FILE_HEADER_BYTES + offset, wanted, this.spare);
      this.spare = undefined;
      this.bufferOffset = offset;
    }
    return this.buffer.subarray(offset - this.bufferOffset);
  }

  /** The block at `offset`, if a valid one is there. */
  async blockAt(offset: number): Promise<Block | undefined> {
    if (offset + BLOCK_HEADER_BYTES > this.size) return undefined;
    const header = viewOf(await this.bytesAt(offset, BLOCK_HEADER_BYTES));
    const length = BLOCK_HEADER_BYTES + header.getUint32(4, true);
    if (header.getFloat64(8, true) !== offset || offset + length > this.size) return undefined;
    const block = (await this.bytesAt(offset, length)).subarray(0, length);
    if (header.getUint32(0, true) !== crc32(block.subarray(4), this.salt)) return undefined;
    return {
      payload: block.subarray(BLOCK_HEADER_BYTES),
      mark: header.getFloat64(16, true),
      end: offset + length,
    };
  }

  /** The highest mark of any valid block after the damage at `offset`, or -1. */
  async highestMarkAfter(offset: number): Promise<number> {
    let highest = -1;
    while (offset + BLOCK_HEADER_BYTES <= this.size) {
      const view = viewOf(await this.bytesAt(offset, BLOCK_HEADER_BYTES));
      const last = view.byteLength - BLOCK_HEADER_BYTES;
      let skipped = 0;
      while (skipped < last && view.getFloat64(skipped + 8, true) !== offset + skipped) skipped++;
      const block = await this.blockAt(offset + skipped);
      highest = Math.max(highest, block?.mark ?? -1);
      offset = block?.end ?? offset + skipped + 1;
    }
    return highest;
  }
}
