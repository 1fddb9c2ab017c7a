import { FreshetError } from "../core/errors.js";
import { CONTROL_CHARACTER } from "../core/text.js";
import { Value } from "../core/value.js";
import type { EventRow } from "../engine/feeds.js";
import type { Field } from "../engine/field.js";
import {
  type Batch,
  type Column,
  type ColumnType,
  FileError,
  nameOfSource,
  readRows,
} from "../files/index.js";
import { readSpelling, setCell, widenType } from "./cells.js";
import type { HistoryOptions } from "./options.js";
import { Sorter } from "./sorter.js";

/** A file, and what to take from it. */
export interface Input {
  path: string;
  /** Its event's name, or "labels". */
  name: string;
  time: string;
  /** Each row must pass their checks, as a push must. */
  fields: Field[];
}

export interface Settings extends HistoryOptions {
  /** Whether rows keep the columns that are not fields. */
  keepsOthers: boolean;
  /** Whether each row ends with one more value, its number from 0. */
  isNumbered?: boolean;
  /** Later times are refused. */
  timeMax?: number;
}

/** The registers of the rows that have the same columns, and which of those are in CSV's spelling. */
type Shape = EventRow & { spelt: { name: string; value: Value }[]; toRead: Value[] };

/** The first of `name`, `name_`, `name__` and so on that is free. */
export const freeName = (name: string, isTaken: (name: string) => boolean): string =>
  isTaken(name) ? freeName(`${name}_`, isTaken) : name;

export function columnFor({ columns = {} }: HistoryOptions, input: string, name: string): string {
  const key = [`${input}.${name}`, name].find((each) => Object.hasOwn(columns, each));
  return key === undefined ? name : columns[key];
}

/** The rows of files, in the order of their times. Every file is read and checked before any row comes out. */
export class Timeline {
  readonly sorter: Sorter;
  /** The columns that are not fields, with the type that holds all of each one's cells. */
  readonly others = new Map<string, ColumnType | undefined>();
  /** The fields that some row had a value for. */
  readonly filled = new Set<Field>();
  /** After `next`. */
  time = 0;
  row!: EventRow;
  private readonly shapes: Shape[] = [];
  private count = 0;

  constructor(
    scratchDirectory: string,
    private readonly settings: Settings,
  ) {
    this.sorter = new Sorter(scratchDirectory);
  }

  async read(inputs: Input[]): Promise<void> {
    const { settings } = this;
    for (const [index, input] of inputs.entries()) {
      const columns: Column[] = [
        ...input.fields.map(({ plan }) => ({ name: plan.name, type: plan.type, optional: plan.isOptional })),
        { name: input.time, type: "datetime" as const },
      ].map((column) => ({ ...column, name: columnFor(settings, input.name, column.name) }));
      let otherCount = -1;
      for await (const batch of readRows(input.path, { ...settings, columns })) {
        settings.signal?.throwIfAborted();
        if (batch.others.length !== otherCount) this.addShape(input, batch);
        otherCount = batch.others.length;
        this.noteColumns(input, batch);
        this.addRows(input, columns, batch);
        const fraction = batch.progress === undefined ? undefined : (index + batch.progress) / inputs.length;
        settings.onProgress?.({ phase: "reading", rows: this.count, fraction });
      }
    }
    this.sorter.finish();
  }

  /** From now on, CSV's cells in these columns come out as numbers or booleans. */
  readSpellings(names: Set<string>): void {
    for (const shape of this.shapes)
      shape.toRead = shape.spelt.filter(({ name }) => names.has(name)).map(({ value }) => value);
  }

  next(): boolean {
    const { sorter } = this;
    if (!sorter.next()) return false;
    const shape = this.shapes[sorter.tag];
    sorter.decode(shape.values);
    for (let index = 0; index < shape.toRead.length; index++) readSpelling(shape.toRead[index]);
    this.time = sorter.key;
    this.row = shape;
    return true;
  }

  private addShape(input: Input, { others }: Batch): void {
    const fields = input.fields.map(({ plan }) => plan);
    const values = fields.map(() => new Value());
    const taken = new Set([input.time, ...fields.map(({ name }) => name)]);
    const spelt = [];
    for (const other of others) {
      const name = freeName(other.name, (each) => taken.has(each));
      const value = new Value();
      taken.add(name);
      fields.push({ name, type: "json", isOptional: true });
      values.push(value);
      if (other.holds === "spellings") spelt.push({ name, value });
    }
    if (this.settings.isNumbered) values.push(new Value());
    this.shapes.push({ event: input.name, fields, values, spelt, toRead: [] });
  }

  private noteColumns({ fields }: Input, { columns, others, length }: Batch): void {
    fields.forEach((field, position) => {
      if (!this.filled.has(field) && columns[position].some((cell) => cell !== null)) this.filled.add(field);
    });
    others.forEach((other, position) => {
      const { name } = this.shapes.at(-1)!.fields[fields.length + position];
      this.others.set(name, widenType(this.others.get(name), other, length));
    });
  }

  private addRows({ path, fields }: Input, wanted: Column[], batch: Batch): void {
    const { sorter, shapes } = this;
    const { timeMax = Infinity, isNumbered } = this.settings;
    const { columns, others, length } = batch;
    const tag = shapes.length - 1;
    const values = shapes[tag].values.map((value, position) => fields[position]?.value ?? value);
    const times = columns[fields.length] as number[];
    let index = 0;
    let position = 0;
    try {
      for (; index < length; index++) {
        for (position = 0; position < fields.length; position++)
          fill(fields[position], columns[position][index]);
        const time = times[index];
        if (time < 0 || time > timeMax) refuseTime(time);
        for (let other = 0; other < others.length; other++) {
          const { cells, holds } = others[other];
          setCell(
            values[position + other],
            cells[index] === "" && holds === "spellings" ? null : cells[index],
          );
        }
        if (isNumbered) values[values.length - 1].setInt(this.count + index);
        sorter.add(time, tag, values);
      }
    } catch (error) {
      if (!(error instanceof FreshetError)) throw error;
      const place = { ...batch.placeOf(index), column: wanted[position].name };
      throw new FileError(nameOfSource(path), place, error.message, "row");
    }
    this.count += length;
  }
}

function fill(field: Field, cell: unknown): void {
  setCell(field.value, cell);
  if (typeof cell === "string" && CONTROL_CHARACTER.test(cell))
    throw new FreshetError(
      "control_character_in_string",
      "holds a control character, which a server refuses",
    );
  field.check();
}

function refuseTime(time: number): never {
  const problem =
    time < 0
      ? "is before 1970, where the engine's clock starts"
      : "is in the future, and would set the server's clock ahead; give the times their offset from UTC, or pass --end-now";
  throw new FreshetError("invalid_event", `${new Date(time).toISOString()} ${problem}`);
}
