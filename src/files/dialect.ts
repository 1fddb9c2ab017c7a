import { Convention } from "./convention.js";
import { markShownBy } from "./numbers.js";
import { orderShownBy } from "./times.js";
import type { CellBatch, ColumnType, DateOrder, DecimalMark, ReadOptions, TimeUnit } from "./types.js";

/** How one file writes its values, as far as the options and the rows so far have shown. */
export class Dialect {
  readonly mark: Convention<DecimalMark>;
  readonly order: Convention<DateOrder>;
  readonly timeUnit: TimeUnit | undefined;
  /** Undefined unless the file is CSV. */
  separator: string | undefined;

  constructor(private readonly options: ReadOptions) {
    this.mark = new Convention(options.decimal, markShownBy);
    this.order = new Convention(options.dateOrder, orderShownBy);
    this.timeUnit = options.timeUnit;
  }

  /** Makes a batch's cells the evidence for whatever is still open. */
  consider({ columns, separator }: CellBatch): void {
    const ofType = (...types: ColumnType[]) =>
      columns.filter((_, index) => types.includes(this.options.columns[index].type));
    this.mark.neighbours = ofType("i64", "f64");
    this.order.neighbours = ofType("datetime");
    this.separator = separator;
  }
}
