/**
 * From the hashes of keys to their rows, by extendible hashing (Fagin et al., 1979).
 *
 * The top bits of a hash choose a segment through a directory, and the low bits a place in it. A segment is an
 * open-addressed array of (hash, row + 1) pairs. One that fills splits in two by the next bit, so growing takes the
 * same short time at any size and leaves no old array behind. A small index is one segment that doubles.
 */
const SEGMENT_WORDS_MIN = 16;
const SEGMENT_WORDS_MAX = 1 << 14;

/** More than three quarters full, at two words an entry. */
const isCrowded = (entries: number, words: number): boolean => entries * 8 > words * 3;

interface Segment {
  entries: number;
  /** How many top bits its hashes share. */
  depth: number;
}

/** Holds the entries of a segment while it splits. */
const MOVED = new Int32Array(SEGMENT_WORDS_MAX);

export class KeyIndex {
  bytes = 4 * SEGMENT_WORDS_MIN;
  /** The directory, and beside it what only changes need. It has at least two places, as no shift is by 32. */
  private arrays: Int32Array[] = Array.from<Int32Array>({ length: 2 }).fill(
    new Int32Array(SEGMENT_WORDS_MIN),
  );
  private segments = Array.from<Segment>({ length: 2 }).fill({ entries: 0, depth: 0 });
  private shift = 31;

  /** The array in which a search starts at `(hash << 1) & (length - 2)`, and ends at a pair with no row. */
  arrayOf(hash: number): Int32Array {
    return this.arrays[hash >>> this.shift];
  }

  /** Replaces each hash with the row of some key that has it, or with 0. Returns a number of no meaning. */
  guessRows(hashes: Int32Array, count: number): number {
    const { arrays, shift } = this;
    let seen = 0;
    for (let next = 0; next < count; next++) {
      const hash = hashes[next];
      const array = arrays[hash >>> shift];
      seen ^= array[(hash << 1) & (array.length - 2)];
    }
    for (let next = 0; next < count; next++) {
      const hash = hashes[next];
      const array = arrays[hash >>> shift];
      const mask = array.length - 2;
      let at = (hash << 1) & mask;
      while (array[at] !== hash && array[at + 1] !== 0) at = (at + 2) & mask;
      hashes[next] = Math.max(0, array[at + 1] - 1);
    }
    return seen;
  }

  add(hash: number, row: number): void {
    if (isCrowded(this.segments[hash >>> this.shift].entries + 1, this.arrayOf(hash).length)) this.grow(hash);
    this.place(hash, row + 1);
  }

  private place(hash: number, entry: number): void {
    const array = this.arrayOf(hash);
    const mask = array.length - 2;
    let at = (hash << 1) & mask;
    while (array[at + 1] !== 0) at = (at + 2) & mask;
    array[at] = hash;
    array[at + 1] = entry;
    this.segments[hash >>> this.shift].entries++;
  }

  remove(hash: number, row: number): void {
    const array = this.arrayOf(hash);
    const mask = array.length - 2;
    let hole = (hash << 1) & mask;
    while (array[hole + 1] !== row + 1) hole = (hole + 2) & mask;
    // Pull later entries back over the hole, so that no probe meets a gap before its entry.
    for (let at = (hole + 2) & mask; array[at + 1] !== 0; at = (at + 2) & mask) {
      if (((at - (array[at] << 1)) & mask) < ((at - hole) & mask)) continue;
      array[hole] = array[at];
      array[hole + 1] = array[at + 1];
      hole = at;
    }
    array[hole + 1] = 0;
    this.segments[hash >>> this.shift].entries--;
  }

  /** Sizes an index that is still empty for about this many keys, which spares splitting. */
  expect(count: number): void {
    let depth = 0;
    while (isCrowded(count / 2 ** depth, SEGMENT_WORDS_MAX)) depth++;
    if (depth === 0) return;
    this.arrays = Array.from({ length: 1 << depth }, () => new Int32Array(SEGMENT_WORDS_MAX));
    this.segments = this.arrays.map(() => ({ entries: 0, depth }));
    this.shift = 32 - depth;
    this.bytes = 4 * SEGMENT_WORDS_MAX * this.arrays.length;
  }

  private grow(hash: number): void {
    const array = this.arrayOf(hash);
    MOVED.set(array);
    this.bytes += array.byteLength;
    this.segments[hash >>> this.shift].entries = 0;
    if (array.length < SEGMENT_WORDS_MAX) this.arrays.fill(new Int32Array(2 * array.length));
    else this.split(hash);
    for (let at = 0; at < array.length; at += 2)
      if (MOVED[at + 1] !== 0) this.place(MOVED[at], MOVED[at + 1]);
  }

  /** Empties the hash's segment, and gives the upper half of its places in the directory to a new one. */
  private split(hash: number): void {
    const depth = ++this.segments[hash >>> this.shift].depth;
    if (depth > 32 - this.shift) {
      this.arrays = this.arrays.flatMap((array) => [array, array]);
      this.segments = this.segments.flatMap((segment) => [segment, segment]);
      this.shift--;
    }
    const places = 1 << (32 - this.shift - depth);
    const first = ((hash >>> (32 - depth)) | 1) * places;
    this.arrayOf(hash).fill(0);
    this.arrays.fill(new Int32Array(SEGMENT_WORDS_MAX), first, first + places);
    this.segments.fill({ entries: 0, depth }, first, first + places);
  }
}
