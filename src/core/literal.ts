/** A short run of bytes held as 32-bit words, to be matched or written four bytes at a time. */
export class Literal {
  length = 0;
  /** Little-endian; the last word is padded with zeros. */
  words = new Int32Array(8);

  static of(bytes: Uint8Array): Literal {
    const literal = new Literal();
    literal.set(bytes, 0, bytes.length);
    return literal;
  }

  set(bytes: Uint8Array, start: number, end: number): void {
    this.length = end - start;
    const count = (this.length >> 2) + 1;
    if (this.words.length < count) this.words = new Int32Array(count);
    const { words } = this;
    let at = start;
    for (let index = 0; index < count - 1; index++, at += 4) {
      words[index] = bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24);
    }
    let tail = 0;
    for (let last = end - 1; last >= at; last--) tail = (tail << 8) | bytes[last];
    words[count - 1] = tail;
  }

  /** Whether the bytes at `at` are these. Reads up to four bytes past them, which must exist. */
  isAt(view: DataView, at: number): boolean {
    const { words, length } = this;
    const whole = length >> 2;
    for (let index = 0; index < whole; index++, at += 4) {
      if (view.getInt32(at, true) !== words[index]) return false;
    }
    return (view.getInt32(at, true) & ~(-1 << ((length & 3) << 3))) === words[whole];
  }

  /** Writes the bytes at `at`, and up to four more after them, and returns their end. */
  writeAt(view: DataView, at: number): number {
    const { words, length } = this;
    for (let index = 0; index << 2 < length; index++) view.setInt32(at + (index << 2), words[index], true);
    return at + length;
  }
}
