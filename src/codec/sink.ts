import type { Literal } from "../core/literal.js";
import { copyBytes, writeText } from "../core/text.js";

/** A growing run of bytes that is written at its end. */
export class Sink {
  bytes: Uint8Array;
  view: DataView;
  /** How many bytes are written. Lowering it takes the rest back. */
  at = 0;

  private readonly onGrow: ((size: number) => void) | undefined;

  /** `onGrow` may throw, to refuse growing to hold that many bytes. */
  constructor(capacity = 1024, onGrow?: (size: number) => void) {
    this.onGrow = onGrow;
    this.bytes = new Uint8Array(capacity);
    this.view = new DataView(this.bytes.buffer);
  }

  /** Makes room for `size` more bytes, which may replace `bytes` and `view`, and returns `at`. */
  reserve(size: number): number {
    if (this.at + size > this.bytes.length) this.grow(size);
    return this.at;
  }

  private grow(size: number): void {
    this.onGrow?.(this.at + size);
    const bytes = new Uint8Array(Math.max(this.at + size, 2 * this.bytes.length));
    bytes.set(this.written());
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer);
  }

  byte(byte: number): void {
    this.reserve(1);
    this.bytes[this.at++] = byte;
  }

  append(bytes: Uint8Array, start = 0, end = bytes.length): void {
    this.reserve(end - start);
    this.at = copyBytes(this.bytes, this.at, bytes, start, end);
  }

  text(text: string): void {
    this.reserve(text.length * 3);
    this.at = writeText(this.bytes, this.at, text);
  }

  literal(literal: Literal): void {
    this.reserve(literal.length);
    this.at = literal.writeAt(this.view, this.at);
  }

  /** A view of what is written, valid until the next write. */
  written(start = 0): Uint8Array {
    return this.bytes.subarray(start, this.at);
  }
}
