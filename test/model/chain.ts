import { evaluate } from "./evaluate.js";
import { columnsOf, parse, type Expression } from "./parse.js";
import type { ChainOp } from "./nodes.js";
import { asColumnValue, compareScalars, type Row, type Value } from "./values.js";

/** `meaning` spells out how a column comes from the pushed fields, so that two definitions can be compared. */
interface Column {
  isFloat: boolean;
  meaning: string;
}

/** A table's steps before its `group_by`, run one after another on a copy of each event. */
export class Chain {
  /** The meaning of each filter, in order. */
  readonly filters: string[] = [];
  private columns = new Map<string, Column>();
  private readonly steps: ((row: Row) => Row | null)[] = [];

  constructor(fields: Record<string, string>, ops: ChainOp[]) {
    for (const [name, type] of Object.entries(fields)) {
      this.columns.set(name, { isFloat: type === "f64", meaning: `${name}:${type}` });
    }
    for (const op of ops) this.add(op);
  }

  /** The chain's output, or null if a filter drops the event. */
  run(event: Row): Row | null {
    return this.steps.reduce<Row | null>((row, step) => row && step(row), event);
  }

  meaningOf(e: Expression): string {
    if ("literal" in e) return `${typeof e.literal} ${JSON.stringify(String(e.literal as string))}`;
    if ("column" in e) return this.columns.get(e.column)!.meaning;
    return `${e.call}(${e.args.map((arg) => this.meaningOf(arg)).join()})`;
  }

  private isFloat(e: Expression): boolean {
    if ("literal" in e) return typeof e.literal === "number";
    if ("column" in e) return this.columns.get(e.column)!.isFloat;
    return e.call === "cast float" || ("+-*/".includes(e.call) && e.args.some((arg) => this.isFloat(arg)));
  }

  private add(op: ChainOp): void {
    switch (op.op) {
      case "filter":
        return this.filter(parse(op.expr));
      case "select":
        return this.project((name) => (op.fields.includes(name) ? name : null));
      case "drop":
        return this.project((name) => (op.fields.includes(name) ? null : name));
      case "rename":
        return this.project((name) => op.mapping[name] ?? name);
      case "with_columns":
      case "map":
        return this.inEvaluationOrder(op.exprs).forEach((name) => this.define(name, parse(op.exprs[name])));
      case "cast":
        return Object.entries(op.type_map).forEach(([column, type]) =>
          this.define(column, { call: `cast ${type}`, args: [{ column }] }),
        );
      case "fillna":
        return Object.entries(op.defaults).forEach(([name, value]) => this.fill(name, value));
    }
  }

  private filter(condition: Expression): void {
    this.filters.push(this.meaningOf(condition));
    this.steps.push((row) => (evaluate(condition, row) === true ? row : null));
  }

  private project(newName: (name: string) => string | null): void {
    const apply = <T>(old: Map<string, T>) =>
      new Map([...old].filter(([name]) => newName(name) !== null).map(([name, x]) => [newName(name)!, x]));
    this.columns = apply(this.columns);
    this.steps.push(apply<Value>);
  }

  private define(name: string, e: Expression): void {
    this.columns.set(name, { isFloat: this.isFloat(e), meaning: this.meaningOf(e) });
    this.steps.push((row) => new Map(row).set(name, evaluate(e, row)));
  }

  private fill(name: string, given: unknown): void {
    if (typeof given === "object") return;
    const { isFloat, meaning } = this.columns.get(name)!;
    const literal = asColumnValue(given, isFloat ? "f64" : "json");
    this.columns.set(name, { isFloat, meaning: `fillna(${meaning},${this.meaningOf({ literal })})` });
    this.steps.push((row) => new Map(row).set(name, row.get(name) ?? literal));
  }

  /** Byte order of the names, unless a column would then be used before it exists. */
  private inEvaluationOrder(exprs: Record<string, string>): string[] {
    const sorted = Object.keys(exprs).sort(compareScalars);
    const existsBefore = (name: string, index: number) =>
      this.columns.has(name) || sorted.slice(0, index).includes(name);
    const works = sorted.every((name, i) =>
      columnsOf(parse(exprs[name])).every((used) => existsBefore(used, i)),
    );
    return works ? sorted : Object.keys(exprs);
  }
}
