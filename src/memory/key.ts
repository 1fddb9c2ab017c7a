import { mix32 } from "../core/hash.js";
import { Kind, Value } from "../core/value.js";

export const enum KeyForm {
  /** Words that a key takes in its row. A longer key lives in the heap. */
  InlineWords = 4,
  InlineBytesMax = 4 * InlineWords - 1,
  /** Between the parts of a composite key. UTF-8 never holds this byte. */
  Separator = 0xff,
  SeedWords = 256,
}

/**
 * A register for an entity's key: the text of each part, so that 42 and "42" name the same entity.
 *
 * The hash multiplies each byte by a random word of its own. Keys come from strangers, and without the
 * seed they cannot make two collide more often than chance would.
 */
export class Key {
  /** The key starts at byte 1. For a key that fits a row, byte 0 is `length + 1` and zeros follow it. */
  bytes = new Uint8Array(128);
  words = new Int32Array(this.bytes.buffer);
  /** -1 when a part cannot be a key, such as null. */
  length = -1;
  hash = 0;
  private readonly seed: Int32Array;
  private readonly text = new Value();

  constructor(seed: Int32Array) {
    this.seed = seed;
  }

  /** Becomes the key with one part. */
  set(part: Value): void {
    this.begin();
    this.add(part);
    this.finish();
  }

  /** Becomes the key that has these bytes. */
  setBytes({ bytes, start, end }: Value): void {
    this.begin();
    this.addBytes(bytes, start, end);
    this.finish();
  }

  begin(): void {
    const { words } = this;
    words[0] = words[1] = words[2] = words[3] = 0;
    this.length = 0;
    this.hash = 0;
  }

  add(part: Value): void {
    if (part.kind === Kind.Text) this.addBytes(part.bytes, part.start, part.end);
    else if (part.kind & Kind.Scalar) {
      this.text.setTextOf(part);
      this.addBytes(this.text.bytes, this.text.start, this.text.end);
    } else this.length = -1;
  }

  addSeparator(): void {
    this.addBytes(SEPARATOR, 0, 1);
  }

  addBytes(source: Uint8Array, start: number, end: number): void {
    let { length, hash } = this;
    if (length < 0) return;
    if (length + end - start >= this.bytes.length) this.grow(length + end - start);
    const { bytes, seed } = this;
    for (let at = start; at < end; at++) {
      const position = length++ & (KeyForm.SeedWords - 1);
      if (position === KeyForm.SeedWords - 1) hash = mix32(hash);
      hash = (hash + Math.imul((bytes[length] = source[at]) + 1, seed[position])) | 0;
    }
    this.length = length;
    this.hash = hash;
  }

  finish(): void {
    this.bytes[0] = this.length + 1;
    this.hash = mix32(this.hash);
  }

  /** Points `into` at the key's bytes. */
  span(into: Value): void {
    into.setSpan(Kind.Bytes, this.bytes, 1, 1 + this.length);
  }

  private grow(length: number): void {
    const bytes = new Uint8Array(8 * Math.ceil(length / 4));
    bytes.set(this.bytes);
    this.bytes = bytes;
    this.words = new Int32Array(bytes.buffer);
  }
}

const SEPARATOR = Uint8Array.of(KeyForm.Separator);
