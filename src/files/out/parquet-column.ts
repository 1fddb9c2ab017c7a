import { Sink } from "../../codec/sink.js";
import { quote } from "../../core/errors.js";
import { Kind, type Value } from "../../core/value.js";
import { Convention } from "../convention.js";
import { CellError } from "../errors.js";
import { TimeReader } from "../times.js";
import type { DateOrder } from "../types.js";
import type { GridReader, OutColumn } from "./grid.js";
import {
  Dictionary,
  packBits,
  writeFloats,
  writeIntegers,
  writeOnes,
  writePackedRun,
  writeSpan,
} from "./parquet-values.js";
import { spellJson, spellText } from "./spelling.js";

const SPELLINGS = { str: spellText, json: spellJson, bytes: spellRaw };

function spellRaw(value: Value): Value {
  return value.kind & Kind.Spanned ? value : spellJson(value);
}

/** Turns one column of a grid into the contents of a data page, and of a dictionary page if that pays. */
export class ColumnPages {
  readonly data = new Sink(1 << 16);
  readonly dictionaryPage = new Sink(1 << 16);
  /** 0 if the values are plain. */
  dictionarySize = 0;
  /** How many cells are not null. */
  count = 0;
  private readonly dictionary = new Dictionary();
  private readonly times = new TimeReader(new Convention<DateOrder>(undefined, () => undefined));
  private readonly levels: Uint16Array;
  private readonly indexes: Uint16Array;
  private readonly numbers: Float64Array;
  /** Where in the grid the cells are that are not null. */
  private readonly places: Int32Array;

  constructor(rowsMax: number) {
    this.levels = new Uint16Array(rowsMax);
    this.indexes = new Uint16Array(rowsMax);
    this.numbers = new Float64Array(rowsMax);
    this.places = new Int32Array(rowsMax);
  }

  encode(grid: GridReader, column: OutColumn, position: number, width: number): void {
    this.data.at = this.dictionaryPage.at = this.dictionarySize = 0;
    const kinds = this.gather(grid, position, width);
    this.writeLevels(grid.data.cells / width);
    const { type } = column;
    if (type === "str" || type === "json" || type === "bytes") return this.writeTexts(grid, SPELLINGS[type]);
    const usual = type === "bool" ? Kind.Bool : type === "f64" ? Kind.Int | Kind.Float : Kind.Int;
    if (kinds & ~(usual | Kind.Null)) return this.writeUnusual(grid, column);
    if (type !== "bool") return this.writeNumbers(type === "f64" ? writeFloats : writeIntegers);
    this.indexes.set(this.numbers);
    packBits(this.data, this.indexes, this.count, 1);
  }

  /** Returns the kinds that the column has. */
  private gather({ data: { kinds, nums, cells } }: GridReader, position: number, width: number): number {
    const { levels, numbers, places } = this;
    let seen = 0;
    let count = 0;
    for (let at = position, row = 0; at < cells; at += width, row++) {
      const kind = kinds[at];
      const level = (kind & Kind.Null) ^ 1;
      seen |= kind;
      levels[row] = level;
      numbers[count] = nums[at];
      places[count] = at;
      count += level;
    }
    this.count = count;
    return seen;
  }

  private writeLevels(rows: number): void {
    const { data } = this;
    data.at = 4;
    if (this.count === rows) writeOnes(data, rows);
    else writePackedRun(data, this.levels, rows, 1);
    data.view.setInt32(0, data.at - 4, true);
  }

  private writeNumbers(write: typeof writeFloats): void {
    const { dictionary, numbers, count } = this;
    if (!dictionary.indexNumbers(numbers, count, this.indexes)) return write(this.data, numbers, count);
    write(this.dictionaryPage, dictionary.entries, dictionary.size);
    this.writeIndexes();
  }

  private writeTexts(grid: GridReader, spell: (value: Value) => Value): void {
    const { dictionary, indexes, places, count } = this;
    dictionary.clear();
    let index = 0;
    for (; index < count; index++) {
      const entry = dictionary.indexText(spell(grid.cell(places[index])), this.dictionaryPage);
      if (entry < 0) break;
      indexes[index] = entry;
    }
    if (index === count) return this.writeIndexes();
    for (index = 0; index < count; index++) writeSpan(this.data, spell(grid.cell(places[index])));
  }

  private writeIndexes(): void {
    this.dictionarySize = this.dictionary.size;
    if (this.dictionarySize === 0) return;
    const bits = Math.max(1, 32 - Math.clz32(this.dictionarySize - 1));
    this.data.byte(bits);
    writePackedRun(this.data, this.indexes, this.count, bits);
  }

  /** Integers past 2^53, and what a server accepts beside a field's own type, such as a time as text. */
  private writeUnusual(grid: GridReader, { name, type }: OutColumn): void {
    const { data } = this;
    data.reserve(8 * this.count);
    for (let index = 0; index < this.count; index++, data.at += 8) {
      const value = grid.cell(this.places[index]);
      if (type === "datetime" && value.kind === Kind.Text) this.readTime(value);
      const isInteger = value.kind & Kind.Integer || (value.kind === Kind.Float && value.num % 1 === 0);
      if (type === "f64" && value.kind & Kind.Numeric) data.view.setFloat64(data.at, value.num, true);
      else if (type !== "bool" && isInteger && BigInt.asIntN(64, value.bigInt()) === value.bigInt())
        data.view.setBigInt64(data.at, value.bigInt(), true);
      else {
        const text = quote(spellText(value).string());
        throw new Error(
          `the ${type} column ${quote(name)} holds ${text}; write CSV or JSON Lines, which can mix types`,
        );
      }
    }
  }

  private readTime(value: Value): void {
    try {
      value.setInt(this.times.read(value.string()));
    } catch (error) {
      if (!(error instanceof CellError)) throw error;
    }
  }
}
