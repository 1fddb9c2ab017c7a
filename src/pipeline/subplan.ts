import { keptFeatures } from "./diff.js";
import type { Plan } from "./plan.js";
import type { TablePlan } from "./table.js";

/** The tables in `after` that read an event with a past, each with only those features that would start empty. */
export function unfilledTables(before: Plan, after: Plan): TablePlan[] {
  return [...after.tables.values()].flatMap((table) => {
    const old = before.tables.get(table.name);
    const kept = old && keptFeatures(old, table);
    const features = new Map([...table.features].filter(([name]) => !kept?.has(name)));
    return features.size > 0 && before.events.has(table.event) ? { ...table, features } : [];
  });
}

/** A plan of just these tables, for replaying events that were accepted already, and so are no duplicates. */
export function replayPlan({ events }: Plan, tables: TablePlan[]): Plan {
  return {
    nodes: new Map(),
    events: new Map(tables.map(({ event }) => [event, { ...events.get(event)!, dedupeKey: undefined }])),
    tables: new Map(tables.map((table) => [table.name, table])),
  };
}
