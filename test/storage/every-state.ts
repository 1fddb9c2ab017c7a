/** A pipeline with every operator, and events that take each state through all of its forms. */
import { OPERATORS } from "../../src/operators/catalog.js";
import { FeatureMaker } from "../model/generate/features.js";
import { eventSchema, FIELDS, scopeOf } from "../model/generate/events.js";
import { Random, randomFields, times } from "../model/index.js";

export const START = 1_800_000_000_000;

export const EVENT = {
  kind: "event",
  name: "Payment",
  schema: eventSchema(Object.keys(FIELDS)),
  dedupe_key: "id",
  cold_after: "30d",
};

export const tableOf = (name, key, agg) => ({
  kind: "derivation",
  name,
  output_kind: "table",
  upstreams: ["Payment"],
  ops: [{ op: "group_by", keys: key, agg }],
  table_primary_key: key,
});

export const OPERATOR_NAMES = [...new Set([...OPERATORS.values()].map(({ name }) => name))];

/** One feature for each operator, with seeded params. */
export function everyOperator(seed) {
  const maker = new FeatureMaker(new Random(seed), scopeOf(EVENT), ["1h", "1d"]);
  return Object.fromEntries(OPERATOR_NAMES.map((op) => [`${op}_${seed}`, maker.make(op)]));
}

export function sketches(window) {
  const feature = (op, field) => [`${op}_${window}`, { op, params: { field, window } }];
  return Object.fromEntries([
    feature("n_unique", "qty"),
    feature("quantile", "amount"),
    feature("top_k", "qty"),
    feature("entropy", "qty"),
  ]);
}

export const BLOOM = { bloom: { op: "bloom_member", params: { field: "qty" } } };

/** Ordinary events, some minutes apart. */
export function pushSome(client, seed, count) {
  const random = new Random(seed);
  for (let i = 0; i < count; i++)
    client.at(client.now + random.int(0, 100_000)).push("Payment", randomFields(random, EVENT));
}

/** Events for one entity, with more different values than any sketch keeps exactly. */
export function pushMany(client, seed) {
  const random = new Random(seed);
  const body = (i) => ({
    ...randomFields(random, EVENT),
    user: "busy",
    id: null,
    qty: i % 3 ? i : i % 7,
    amount: 1.001 ** i,
  });
  client.pushBatch("Payment", times(4500, body));
}

/** Every row of the tables, by table and key. */
export function readRows(client, keysByTable) {
  const rowsOf = (table, keys) =>
    keys.map((key) => [`${table} ${JSON.stringify(key)}`, client.get(table, key)]);
  return Object.fromEntries(Object.entries(keysByTable).flatMap(([table, keys]) => rowsOf(table, keys)));
}

export const USERS = ["u1", "u2", "a|b", "", "busy"];
