import { quote } from "../core/errors.js";
import type { Output } from "../core/output.js";
import { Value } from "../core/value.js";
import type { EventRow } from "../engine/feeds.js";
import type { Source } from "../engine/source.js";
import type { Table } from "../engine/table.js";
import type { ColumnType } from "../files/index.js";
import type { OutColumn } from "../files/out/grid.js";
import { invalidOption } from "./inputs.js";

const NULL = new Value();

/** The columns that come before the features. */
export interface Leading {
  types: Map<string, ColumnType>;
  /** Which of them holds the row's time, unless a field does; and which its event's name, if any. */
  time: string;
  event?: string | undefined;
}

/** Where the cells of one kind of row come from. */
interface Binding {
  cells: Value[];
  /** For each table, the parts of its key: "own" if evaluating the event has set it, undefined if the row has none. */
  keys: (Value[] | "own" | undefined)[];
}

function featureColumn(name: string, returns: string): OutColumn {
  const type = returns.replace(/\?$/, "");
  if (type === "timestamp" || type === "datetime") return { name, type: "datetime", isEpoch: true };
  return { name, type: type.includes("<") || type === "null" ? "json" : (type as ColumnType) };
}

/** Writes the rows of a training set: an event's or a label's own columns, then the features of its entities. */
export class RowMaker {
  readonly columns: OutColumn[];
  private readonly time = new Value();
  private readonly bindings = new WeakMap<EventRow, Binding>();
  private row: EventRow | undefined = undefined;
  private binding!: Binding;

  constructor(
    private readonly leading: Leading,
    private readonly tables: Table[],
  ) {
    this.columns = [
      ...[...leading.types].map(([name, type]) => ({ name, type })),
      ...tables.flatMap(({ plan }) =>
        [...plan.features.values()].map(({ name, type }) => featureColumn(`${plan.name}.${name}`, type)),
      ),
    ];
    const names = new Set<string>();
    for (const { name } of this.columns) {
      if (names.has(name)) throw invalidOption(`a feature and another column are both named ${quote(name)}`);
      names.add(name);
    }
  }

  /** `source` has just evaluated the row, if that is an event. */
  write(time: number, row: EventRow, source: Source | undefined, out: Output): void {
    if (row !== this.row) this.binding = this.bindings.get((this.row = row)) ?? this.bind(row, source);
    const { tables } = this;
    const { cells, keys } = this.binding;
    this.time.setInt(time);
    for (let index = 0; index < cells.length; index++) out.value(cells[index]);
    for (let index = 0; index < tables.length; index++) {
      const table = tables[index];
      const parts = keys[index];
      if (parts === undefined) for (let left = table.all.features.length; left > 0; left--) out.null();
      else {
        if (parts !== "own") setKey(table, parts);
        table.all.write(table.rowOf(table.key), out, false);
      }
    }
  }

  private bind(row: EventRow, source: Source | undefined): Binding {
    const { leading } = this;
    const values = new Map([[leading.time, this.time]]);
    if (leading.event !== undefined) values.set(leading.event, Value.of(row.event));
    for (const { fields, values: own } of source === undefined ? [row] : [row, source.row()])
      fields.forEach(({ name }, index) => values.set(name, own[index]));
    const keys = this.tables.map((table) => {
      if (source?.tables.includes(table)) return "own";
      const parts = table.plan.key.map(({ name }) => values.get(name));
      return parts.every((part) => part !== undefined) ? parts : undefined;
    });
    const binding = { cells: [...leading.types.keys()].map((name) => values.get(name) ?? NULL), keys };
    this.bindings.set(row, binding);
    return binding;
  }
}

/** The register belongs to another event type, which sets it afresh whenever it is evaluated. */
function setKey({ key }: Table, parts: Value[]): void {
  key.begin();
  for (let index = 0; index < parts.length; index++) {
    if (index > 0) key.addSeparator();
    key.add(parts[index]);
  }
  key.finish();
}
