import { quote, quoteAll } from "../../core/errors.js";
import { type CastType, castName, Column, type Condition, conditionText, Expr } from "./expression.js";
import type { FieldType, Pushed } from "./field.js";
import type { ChainOp, EventNode } from "./nodes.js";
import { describe, mapValues } from "./options.js";

export type Schema = Record<string, FieldType>;

/** The `e` of a callback: one expression for each field. */
export type Columns<Fields extends Schema> = { readonly [Name in keyof Fields]: Column<Fields[Name]> };

/** Makes the editor show an object's members instead of how it was computed. */
export type Plain<T> = { [Name in keyof T]: T[Name] } & {};

type Overlay<Fields extends Schema, Changes> = {
  [Name in keyof Fields | keyof Changes]: Name extends keyof Changes
    ? Changes[Name] extends FieldType
      ? Changes[Name]
      : never
    : Fields[Name & keyof Fields];
} & {};

type Renamed<Fields extends Schema, Names> = {
  [Name in keyof Fields as Name extends keyof Names ? Names[Name] & string : Name]: Fields[Name];
} & {};

/** Inference lets an object with one right key have wrong ones too, unless they are ruled out. */
type OnlyFields<Given, Fields> = Given & Record<Exclude<keyof Given, keyof Fields>, never>;

/**
 * An event, and the steps that it takes before a table sees it. Each step returns a new stream.
 * @example const Paid = Payment.filter((e) => e.status.eq("ok")).rename({ user_id: "payer_id" });
 */
export class Stream<Event extends string = string, Fields extends Schema = Schema> {
  readonly source: EventNode<Event>;
  readonly schema: Fields;
  readonly ops: readonly ChainOp[];

  constructor(source: EventNode<Event>, schema: Fields, ops: readonly ChainOp[] = []) {
    this.source = source;
    this.schema = schema;
    this.ops = ops;
  }

  /**
   * Keeps the events for which the condition is true.
   * @example Payment.filter((e) => e.amount.gt(0))
   */
  filter(condition: (e: Columns<Fields>) => Condition): Stream<Event, Fields> {
    const expr = conditionText("filter()", condition(columnsOf(this)));
    return this.step(this.schema, { op: "filter", expr });
  }

  /**
   * Adds or replaces fields. Every expression sees the fields as they were before this step.
   * @example Payment.withColumns((e) => ({ cents: e.amount.mul(100).cast("i64") }))
   */
  withColumns<Added extends Record<string, Expr>>(
    define: (e: Columns<Fields>) => Added,
  ): Stream<Event, Overlay<Fields, { [Name in keyof Added]: Added[Name]["type"] }>> {
    const added = define(columnsOf(this));
    const exprs = mapValues(added, (expr, name) => {
      if (expr instanceof Expr) return expr.text;
      throw new TypeError(`withColumns() needs an expression for ${quote(name)}; got ${describe(expr)}`);
    });
    const schema = { ...this.schema, ...mapValues(added, (expr) => expr.type) };
    const names = Object.keys(exprs);
    const replaced = names.filter((name) => Object.hasOwn(this.schema, name));
    if (names.length === 1 || replaced.length === 0) return this.step(schema, { op: "with_columns", exprs });
    // The server lets each expression see the results before it, so replacements wait under other names.
    const staged = (name: string) => (replaced.includes(name) ? `_new_${name}` : name);
    return this.step(
      schema,
      { op: "with_columns", exprs: Object.fromEntries(names.map((name) => [staged(name), exprs[name]])) },
      { op: "drop", fields: replaced },
      { op: "rename", mapping: Object.fromEntries(replaced.map((name) => [staged(name), name])) },
    );
  }

  /**
   * Keeps only these fields.
   * @example Payment.select("user_id", "amount")
   */
  select<Name extends keyof Fields & string>(...fields: Name[]): Stream<Event, Plain<Pick<Fields, Name>>> {
    const schema = Object.fromEntries(fields.map((name) => [name, typeOfField(this, name)]));
    return this.step(schema, { op: "select", fields });
  }

  /**
   * Removes these fields.
   * @example Payment.drop("card_number")
   */
  drop<Name extends keyof Fields & string>(...fields: Name[]): Stream<Event, Plain<Omit<Fields, Name>>> {
    const schema: Schema = { ...this.schema };
    for (const name of this.known(fields)) delete schema[name];
    return this.step(schema, { op: "drop", fields });
  }

  /**
   * Renames fields, all at once.
   * @example Payment.rename({ user_id: "payer_id" })
   */
  rename<const Names extends { [Name in keyof Fields]?: string }>(
    names: OnlyFields<Names, Fields>,
  ): Stream<Event, Renamed<Fields, Names>> {
    const mapping = { ...names } as Record<string, string>;
    const old = this.known(Object.keys(mapping));
    const fields = Object.entries(this.schema).map(([name, type]) => [
      old.includes(name) ? mapping[name] : name,
      type,
    ]);
    return this.step(Object.fromEntries(fields), { op: "rename", mapping });
  }

  /**
   * Converts fields in place. A value that cannot be converted becomes null.
   * @example Payment.cast({ zip: "i64" })
   */
  cast<const Types extends { [Name in keyof Fields]?: CastType }>(
    types: OnlyFields<Types, Fields>,
  ): Stream<Event, Overlay<Fields, Types>> {
    const targets = types as Record<string, CastType>;
    this.known(Object.keys(targets));
    return this.step({ ...this.schema, ...targets }, { op: "cast", type_map: mapValues(targets, castName) });
  }

  /**
   * Gives null and missing fields a value.
   * @example Payment.fillna({ country: "unknown" })
   */
  fillna(defaults: {
    [Name in keyof Fields]?: Extract<Pushed[Fields[Name]], string | number | bigint | boolean>;
  }): Stream<Event, Fields> {
    this.known(Object.keys(defaults));
    return this.step(this.schema, { op: "fillna", defaults: { ...defaults } });
  }

  private known(names: string[]): string[] {
    for (const name of names) typeOfField(this, name);
    return names;
  }

  private step<Next extends Schema>(schema: Schema, ...ops: ChainOp[]): Stream<Event, Next> {
    return new Stream(this.source, schema as Next, [...this.ops, ...ops]);
  }
}

type Shape<Fields extends Schema = Schema> = Pick<Stream<string, Fields>, "source" | "schema">;

export function typeOfField({ source, schema }: Shape, name: string): FieldType {
  if (Object.hasOwn(schema, name)) return schema[name];
  throw new TypeError(
    `${source.name} has no field ${describe(name)}; it has ${quoteAll(Object.keys(schema))}`,
  );
}

/** A proxy, so that a misspelt field in JavaScript is an error that names it instead of `undefined`. */
export function columnsOf<Fields extends Schema>(stream: Shape<Fields>): Columns<Fields> {
  return new Proxy(
    { ...stream.schema },
    {
      get: (_, name) => (typeof name === "string" ? new Column(typeOfField(stream, name), name) : undefined),
    },
  ) as unknown as Columns<Fields>;
}
