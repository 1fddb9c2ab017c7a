const PAGE_SLOTS = 1 << 15;

export class RowPage {
  readonly f64: Float64Array;
  readonly i32: Int32Array;
  readonly u8: Uint8Array;

  constructor(slots: number) {
    this.f64 = new Float64Array(slots);
    this.i32 = new Int32Array(this.f64.buffer);
    this.u8 = new Uint8Array(this.f64.buffer);
  }
}

/** Fixed-width rows by number, in pages that never move. A page appears, zeroed, when first touched. */
export class Rows {
  readonly width: number;
  private readonly pages: (RowPage | undefined)[] = [];
  private readonly pageBits: number;
  private readonly indexMask: number;

  constructor(width: number) {
    this.width = width;
    this.pageBits = 32 - Math.clz32(PAGE_SLOTS / width);
    this.indexMask = (1 << this.pageBits) - 1;
  }

  page(row: number): RowPage {
    return this.existingPage(row) ?? this.addPage(row >>> this.pageBits);
  }

  existingPage(row: number): RowPage | undefined {
    const index = row >>> this.pageBits;
    return index < this.pages.length ? this.pages[index] : undefined;
  }

  /** Where the row starts in its page's `f64`. */
  at(row: number): number {
    return (row & this.indexMask) * this.width;
  }

  private addPage(index: number): RowPage {
    while (this.pages.length < index) this.pages.push(undefined);
    const page = new RowPage(this.width << this.pageBits);
    return (this.pages[index] = page);
  }
}
