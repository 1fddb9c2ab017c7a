/** What a workload is, and the register nodes that workloads are written with. */

export interface Push {
  event: string;
  body: Record<string, string | number | boolean>;
}

/** A lifetime count of all the events of a table, by which a run is checked. */
export interface Counter {
  event: string;
  table: string;
  columns: string[];
  feature: string;
}

export interface Workload {
  nodes: object[];
  counters: Counter[];
  /** How many events come before any timing, to create the entities. */
  fill: number;
  /** How many follow, and are repeated for as long as the run lasts. */
  loop: number;
  /** How many entities the fill creates, if the counters do not cover them all. */
  entities?: number;
  /** Set if a second pass of the loop would be different work: this many of its events are timed, once. */
  playsOnce?: number;
  /** The load goes on for this long before timing, so that every window is full. */
  rollsAfterSeconds?: number;
  /** Whether the pipeline is so large that V8 takes seconds under load to compile it. */
  isLarge?: boolean;
  /** Returns a seeded source, to be called with 0, 1, 2 and so on. */
  events(): (index: number) => Push;
}

export type Features = Record<string, [op: string, params?: object]>;

export const eventNode = (name: string, fields: Record<string, string>, optional: string[] = []) => ({
  kind: "event",
  name,
  schema: { fields, optional_fields: optional },
});

export function tableNode(name: string, event: string, keys: string[], features: Features) {
  const agg = Object.entries(features).map(([feature, [op, params = {}]]) => [feature, { op, params }]);
  return {
    kind: "derivation",
    name,
    output_kind: "table",
    upstreams: [event],
    ops: [{ op: "group_by", keys, agg: Object.fromEntries(agg) as object }],
    table_primary_key: keys,
  };
}

/**
 * A table of `features` and one more, the count that checks a run. Each name is prefixed with the
 * table's, because beava wants it unique across tables.
 */
export function countedTable(table: string, event: string, columns: string[], features: Features) {
  const prefix = `${table.toLowerCase()}_`;
  const all = Object.entries<Features[string]>({ count: ["count"], ...features });
  const node = tableNode(table, event, columns, Object.fromEntries(all.map(([k, v]) => [prefix + k, v])));
  return { node, counter: { event, table, columns, feature: `${prefix}count` } };
}

export const pipeline = (events: object[], tables: ReturnType<typeof countedTable>[]) => ({
  nodes: [...events, ...tables.map((table) => table.node)],
  counters: tables.map((table) => table.counter),
});
