/**
 * The TCP frame, the same in both directions and big-endian:
 *
 *     [u32 length][u16 opcode][u8 format][payload]        length = 3 + payload bytes
 */
import type { Sink } from "./sink.js";

export const enum Opcode {
  Ping = 0x0000,
  Register = 0x0001,
  Pipeline = 0x0002,
  Auth = 0x0003,
  Backfills = 0x0004,
  CancelBackfill = 0x0005,
  Push = 0x0010,
  PushSync = 0x0011,
  PushBatch = 0x0012,
  Get = 0x0020,
  GetKeys = 0x0021,
  GetKeysFeatures = 0x0022,
  /** The reply to every read, and to a reset. */
  Result = 0x0023,
  BatchGet = 0x0024,
  Explain = 0x0025,
  Reset = 0x0040,
  Erase = 0x0041,
  Snapshot = 0x0042,
  Error = 0xffff,
}

export const enum Format {
  Json = 1,
  Msgpack = 2,
}

export const enum Frame {
  LengthBytes = 4,
  OpcodeAt = LengthBytes,
  FormatAt = 6,
  HeaderBytes = 7,
  /** What `length` counts beside the payload. */
  Overhead = 3,
  /** The default limit on a payload, and the most that beava's client accepts in a reply. */
  PayloadBytesMax = 4 * 1024 * 1024,
}

/** Starts a frame and returns its position, for `endFrame`. */
export function beginFrame(sink: Sink, opcode: number, format: Format): number {
  const start = sink.reserve(Frame.HeaderBytes);
  sink.view.setUint16(start + Frame.OpcodeAt, opcode);
  sink.bytes[start + Frame.FormatAt] = format;
  sink.at = start + Frame.HeaderBytes;
  return start;
}

export function endFrame(sink: Sink, start: number): void {
  sink.view.setUint32(start, sink.at - start - Frame.LengthBytes);
}

/** The end of the frame that starts at `start`, which may lie beyond the bytes at hand. */
export function frameEnd(view: DataView, start: number): number {
  return start + Frame.LengthBytes + view.getUint32(start);
}

export const viewOf = (bytes: Uint8Array): DataView =>
  new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
