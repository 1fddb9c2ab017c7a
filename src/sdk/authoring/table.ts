import { quote } from "../../core/errors.js";
import { Feature } from "./feature.js";
import type { KeyType, Pushed } from "./field.js";
import { type Declaration, type EventNode, NODES, type RawNode } from "./nodes.js";
import { checkOptions, describe, mapValues } from "./options.js";
import { type Columns, columnsOf, type Schema, Stream, typeOfField } from "./stream.js";

type KeyName<Fields extends Schema> = {
  [Name in keyof Fields]: Fields[Name] extends KeyType ? Name : never;
}[keyof Fields] &
  string;

type KeyValue<Fields extends Schema, Key> = Key extends keyof Fields
  ? Pushed[Fields[Key]]
  : { readonly [Index in keyof Key]: Pushed[Fields[Key[Index] & keyof Fields]] };

type RowFrom<Features> = {
  -readonly [Name in keyof Features]: Features[Name] extends Feature<infer Result> ? Result : never;
} & {};

/** One row of features for each entity. Made by {@link table}. */
export interface Table<
  Name extends string = string,
  Key = unknown,
  Row = unknown,
  Event extends string = string,
> extends Declaration {
  readonly name: Name;
  readonly source: EventNode<Event>;
  readonly features: Readonly<Record<string, Feature>>;
  /** For the compiler only: use {@link KeyOf} and {@link RowOf}. */
  readonly "~types"?: { key: Key; row: Row };
}

export type KeyPart = Pushed[KeyType];

/**
 * What names one of this table's entities: a value, or a list of them in the order of `key`.
 * @example function score(card: bv.KeyOf<typeof Card>) {}
 */
export type KeyOf<T extends Table | string> = T extends Table
  ? NonNullable<T["~types"]>["key"]
  : KeyPart | readonly KeyPart[];

/**
 * What a read of this table returns.
 * @example const isRisky = (card: bv.RowOf<typeof Card>) => card.declines_1h > 3;
 */
export type RowOf<T extends Table | string> = T extends Table
  ? NonNullable<T["~types"]>["row"]
  : Record<string, unknown>;

/**
 * Declares a table. `key` is one field, a list of fields, or `[]` for one row over all events.
 * @example
 * const Payer = bv.table("Payer", Payment, { key: "user_id" }, (e) => ({
 *   has_paid: bv.hasSeen({ where: e.status.eq("ok") }),
 *   spent_1h: bv.sum(e.amount, { window: "1h" }),
 * }));
 */
export function table<
  Name extends string,
  Event extends string,
  Fields extends Schema,
  const Key extends KeyName<Fields> | readonly KeyName<Fields>[],
  Features extends Record<string, Feature>,
>(
  name: Name,
  stream: Stream<Event, Fields>,
  options: { key: Key },
  define: (e: Columns<Fields>) => Features,
): Table<Name, KeyValue<Fields, Key>, RowFrom<Features>, Event> {
  if (!(stream instanceof Stream))
    throw new TypeError(`${name} needs an event to read; got ${describe(stream)}`);
  checkOptions(name, options, ["key"]);
  if (options.key === undefined)
    throw new TypeError(`${name} needs a key, or [] for one row over all events`);
  const keys = [options.key].flat() as string[];
  for (const key of keys) typeOfField(stream, key);
  const features = define(columnsOf(stream));
  if (features === undefined) throw new TypeError(`${name} has no features; write (e) => ({ ... })`);
  const agg = mapValues(features, (feature, featureName) => {
    if (feature instanceof Feature) return { op: feature.op, params: feature.params };
    throw new TypeError(
      `${name} needs an operator such as bv.count() for ${quote(featureName)}; got ${describe(feature)}`,
    );
  });
  const { source } = stream;
  const node: RawNode = {
    kind: "derivation",
    name,
    output_kind: "table",
    upstreams: [source.name],
    ops: [...stream.ops, { op: "group_by", keys, agg }],
    table_primary_key: keys,
  };
  return { name, source, features, [NODES]: [source, node] };
}
