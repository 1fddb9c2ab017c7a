import { mix32 } from "../core/hash.js";
import { copyBytes } from "../core/text.js";
import { Kind, Value } from "../core/value.js";

export const enum KeyForm {
  /** A key is handled in blocks of this size. One that takes a single block lives in its row. */
  BlockBytes = 16,
  BlockWords = BlockBytes / 4,
  /** Between the parts of a composite key. UTF-8 never holds this byte. */
  Separator = 0xff,
  SeedWords = 256,
}

/** For each length of a last block, the bits of its four words that belong to the key. */
const MASKS = Int32Array.from({ length: KeyForm.BlockBytes * KeyForm.BlockWords }, (_, index) => {
  const bytes = (index >> 2) - 4 * (index & 3);
  return bytes >= 4 ? -1 : ~(-1 << (8 * Math.max(bytes, 0)));
});

/**
 * A register for an entity's key: the text of each part, so that 42 and "42" name the same entity.
 * Zeros fill its last block, whose last byte is one more than the number of key bytes in it.
 *
 * The hash multiplies each 16 bits by a random word of their own. Keys come from strangers, who without the
 * seed cannot tell which of them will collide.
 */
export class Key {
  words = new Int32Array(32);
  /** -1 when a part cannot be a key, such as null. */
  length = -1;
  hash = 0;
  private bytes = new Uint8Array(this.words.buffer);
  private readonly seed: Int32Array;
  private readonly text = new Value();
  /** The bytes that the latest first part came from, and a view of them. */
  private source: Uint8Array = this.bytes;
  private sourceView: DataView = new DataView(this.words.buffer);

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
    this.length = 0;
  }

  add(part: Value): void {
    const text = part.kind === Kind.Text ? part : this.textOf(part);
    this.addBytes(text.bytes, text.start, text.end);
  }

  private textOf(part: Value): Value {
    if (part.kind & Kind.Scalar) this.text.setTextOf(part);
    else this.length = -1;
    return this.text;
  }

  addSeparator(): void {
    this.append(SEPARATOR, 0, 1);
  }

  addBytes(source: Uint8Array, start: number, end: number): void {
    const length = end - start;
    const isRoomy =
      end + KeyForm.BlockBytes <= source.length && length + KeyForm.BlockBytes <= this.bytes.length;
    if (this.length !== 0 || !isRoomy) return this.append(source, start, end);
    if (source !== this.source) this.viewSource(source);
    // Whole blocks, with no branch on the length of a short key. `finish` clears what came along.
    const { words, sourceView } = this;
    for (let word = 0; start < end; start += KeyForm.BlockBytes, word += KeyForm.BlockWords) {
      words[word] = sourceView.getInt32(start, true);
      words[word + 1] = sourceView.getInt32(start + 4, true);
      words[word + 2] = sourceView.getInt32(start + 8, true);
      words[word + 3] = sourceView.getInt32(start + 12, true);
    }
    this.length = length;
  }

  private viewSource(source: Uint8Array): void {
    this.source = source;
    this.sourceView = new DataView(source.buffer, source.byteOffset, source.length);
  }

  private append(source: Uint8Array, start: number, end: number): void {
    if (this.length < 0) return;
    const needed = this.length + end - start + KeyForm.BlockBytes;
    if (needed > this.bytes.length) {
      const words = new Int32Array(needed >> 1);
      words.set(this.words);
      this.bytes = new Uint8Array((this.words = words).buffer);
    }
    this.length = copyBytes(this.bytes, this.length, source, start, end);
  }

  finish(): void {
    const { words, seed, length } = this;
    if (length < 0) return;
    const last = (length >> 4) << 2;
    const masks = (length & 15) << 2;
    words[last] &= MASKS[masks];
    words[last + 1] &= MASKS[masks + 1];
    words[last + 2] &= MASKS[masks + 2];
    words[last + 3] = (words[last + 3] & MASKS[masks + 3]) | (((length & 15) + 1) << 24);
    let hash = 0;
    for (let word = 0; word <= last; word += KeyForm.BlockWords) {
      const at = (word << 1) & (KeyForm.SeedWords - 1);
      const sum = (weigh(words[word], seed, at) + weigh(words[word + 1], seed, at + 2)) | 0;
      hash = mix32(
        (hash + sum + weigh(words[word + 2], seed, at + 4) + weigh(words[word + 3], seed, at + 6)) | 0,
      );
    }
    this.hash = hash;
  }

  /** Points `into` at the key's bytes. */
  span(into: Value): void {
    into.setSpan(Kind.Bytes, this.bytes, 0, this.length);
  }
}

const SEPARATOR = Uint8Array.of(KeyForm.Separator);

const weigh = (word: number, seed: Int32Array, at: number): number =>
  (Math.imul(word & 0xffff, seed[at]) + Math.imul(word >>> 16, seed[at + 1])) | 0;
