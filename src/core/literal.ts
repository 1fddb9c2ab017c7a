/**
 * A short run of text, perhaps behind a binary header, to be matched or written up to eight bytes at a time.
 * The last word overlaps the one before, so no byte beyond the run is touched.
 *
 * Eight bytes travel as a double, the widest word that V8 keeps in a register. UTF-8 never spells a NaN,
 * which would not survive that, nor the zeros, which would equal each other.
 */
export class Literal {
  /** Until it is set, it matches nothing. */
  length = 1;
  private head = Number.NaN;
  private tail = Number.NaN;
  private middle = new Float64Array(0);

  static of(bytes: Uint8Array): Literal {
    const literal = new Literal();
    literal.set(new DataView(bytes.buffer, bytes.byteOffset, bytes.length), 0, bytes.length);
    return literal;
  }

  /** The run has at least one byte. */
  set(view: DataView, start: number, end: number): void {
    const length = (this.length = end - start);
    if (length < 8) {
      this.head =
        length < 4
          ? view.getUint8(start) | (view.getUint8(start + (length >> 1)) << 8)
          : view.getInt32(start, true);
      this.tail = length < 4 ? view.getUint8(end - 1) : view.getInt32(end - 4, true);
      return;
    }
    this.head = view.getFloat64(start, true);
    this.tail = view.getFloat64(end - 8, true);
    if (this.middle.length < (length - 9) >> 3) this.middle = new Float64Array(length >> 3);
    for (let offset = 8; offset < length - 8; offset += 8)
      this.middle[(offset >> 3) - 1] = view.getFloat64(start + offset, true);
  }

  /** Whether the bytes at `at`, which must exist, are these. */
  isAt(view: DataView, at: number): boolean {
    const { length } = this;
    if (length < 8) return this.isShortAt(view, at);
    for (let offset = 8; offset < length - 8; offset += 8) {
      if (view.getFloat64(at + offset, true) !== this.middle[(offset >> 3) - 1]) return false;
    }
    return view.getFloat64(at, true) === this.head && view.getFloat64(at + length - 8, true) === this.tail;
  }

  private isShortAt(view: DataView, at: number): boolean {
    const { length, head, tail } = this;
    if (length >= 4) return view.getInt32(at, true) === head && view.getInt32(at + length - 4, true) === tail;
    return (
      (view.getUint8(at) | (view.getUint8(at + (length >> 1)) << 8)) === head &&
      view.getUint8(at + length - 1) === tail
    );
  }

  /** Writes the bytes at `at` and returns their end. */
  writeAt(view: DataView, at: number): number {
    const { length, head, tail, middle } = this;
    if (length >= 8) {
      view.setFloat64(at, head, true);
      for (let offset = 8; offset < length - 8; offset += 8)
        view.setFloat64(at + offset, middle[(offset >> 3) - 1], true);
      view.setFloat64(at + length - 8, tail, true);
    } else if (length >= 4) {
      view.setInt32(at, head, true);
      view.setInt32(at + length - 4, tail, true);
    } else {
      view.setUint8(at, head);
      view.setUint8(at + (length >> 1), head >> 8);
      view.setUint8(at + length - 1, tail);
    }
    return at + length;
  }
}
