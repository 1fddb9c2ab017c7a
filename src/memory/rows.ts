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

  private addPage(index: number): Slots {
    while (this.pages.length < index) this.pages.push(undefined);
    const page = new Slots(this.width << this.pageBits);
    return (this.pages[index] = page);
  }
}
