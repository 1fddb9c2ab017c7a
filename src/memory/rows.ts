import { Slots } from "./heap.js";

const PAGE_SLOTS = 1 << 17;

/** Fixed-width rows by number, in pages that never move. A page appears, zeroed, when first touched. */
export class Rows {
  readonly width: number;
  private readonly pages: (Slots | undefined)[] = [];
  private readonly pageBits: number;
  private readonly indexMask: number;

  constructor(width: number) {
    this.width = width;
    this.pageBits = 32 - Math.clz32(PAGE_SLOTS / width);
    this.indexMask = (1 << this.pageBits) - 1;
  }

  page(row: number): Slots {
    return this.existingPage(row) ?? this.addPage(row >>> this.pageBits);
  }

  existingPage(row: number): Slots | undefined {
    const index = row >>> this.pageBits;
    return index < this.pages.length ? this.pages[index] : undefined;
  }

  /** Where the row starts in its page's `f64`. */
  at(row: number): number {
    return (row & this.indexMask) * this.width;
  }

  /** Reads both ends of these rows, which must have been touched before. Returns a number of no meaning. */
  warm(rows: Int32Array, count: number): number {
    const { pages, pageBits, indexMask, width } = this;
    let seen = 0;
    for (let next = 0; next < count; next++) {
      const row = rows[next];
      const { i32 } = pages[row >>> pageBits]!;
      const at = Math.imul(row & indexMask, width) << 1;
      seen ^= i32[at] ^ i32[at + 2 * width - 1];
    }
    return seen;
  }

  private addPage(index: number): Slots {
    while (this.pages.length < index) this.pages.push(undefined);
    const page = new Slots(this.width << this.pageBits);
    return (this.pages[index] = page);
  }
}
