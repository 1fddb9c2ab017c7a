import type { Tree } from "../codec/tree.js";
import { FreshetError, quote, quoteAll } from "../core/errors.js";
import { compareSpans, Kind, Value } from "../core/value.js";
import { KeyForm } from "../memory/key.js";
import { sourceField } from "../pipeline/expression.js";
import { isRecord } from "../pipeline/payload.js";
import type { Entities } from "./entities.js";
import type { Registry } from "./registry.js";
import { invalidRequest } from "./request.js";
import type { Table } from "./table.js";

const part = new Value();

/** Whether any of these parts of a composite key is `text`. */
function hasPart({ bytes, start, end }: Value, positions: number[], text: Value): boolean {
  for (let position = 0, at = start; at <= end; position++, start = ++at) {
    while (at < end && bytes[at] !== KeyForm.Separator) at++;
    part.setSpan(Kind.Text, bytes, start, at);
    if (
      at - start === text.end - text.start &&
      positions.includes(position) &&
      compareSpans(part, text) === 0
    )
      return true;
  }
  return false;
}

/** The rows whose key has `text` at one of these positions. Only a key of one part has an index to ask. */
function rowsWith(entities: Entities, arity: number, positions: number[], text: Value): number[] {
  if (arity === 1) return [entities.find(entities.keyOf(text))].filter((row) => row >= 0);
  const key = new Value();
  const rows: number[] = [];
  for (let row = 0; row < entities.extent; row++) {
    if (!entities.isUsed(row)) continue;
    entities.keyBytes(row, key);
    if (hasPart(key, positions, text)) rows.push(row);
  }
  return rows;
}

/** Where the column is in a table's key, under its own name or one that a chain gave it. */
const positionsOf = ({ plan }: Table, column: string): number[] =>
  plan.key.flatMap(({ name, expression }, position) =>
    name === column || sourceField(expression) === column ? position : [],
  );

/** Removes an entity from every table that is keyed by the column, and the retained events that name it. */
export function erase(registry: Registry, request: Tree): Record<string, unknown> {
  const { column, value } = isRecord(request) ? request : {};
  if (typeof column !== "string") throw invalidRequest("column", "column must be the name of a key column");
  const text = new Value();
  text.setTextOf(Value.of(value));
  if (text.kind === Kind.Null) throw invalidRequest("value", "value must be a string, a number or a boolean");

  const keyedIn = ({ tables }: Registry) =>
    [...tables.values()].filter((table) => positionsOf(table, column).length > 0);
  const targets = keyedIn(registry);
  const retained = [...registry.plan.events.values()].filter(({ keepEventsForMs }) => keepEventsForMs > 0);
  if (targets.length === 0 && !retained.some(({ fields }) => fields.has(column))) {
    const known = new Set(
      [...registry.plan.tables.values()].flatMap(({ key }) => key.map(({ name }) => name)),
    );
    const reason = `no table is keyed by ${quote(column)}; the key columns are ${quoteAll(known)}`;
    throw new FreshetError("unknown_column", reason, { status: 404, path: "column" });
  }

  const { now } = registry.runtime.clock;
  const rowsIn = (table: Table) =>
    rowsWith(table.entities, table.plan.key.length, positionsOf(table, column), text);
  const eraseRows = (entities: Entities, rows: number[]): number => {
    const liveCount = rows.filter((row) => !entities.isExpired(row, now)).length;
    for (const row of rows) entities.delete(row, false);
    return liveCount;
  };
  for (const { plan, dedupe } of registry.sources.values())
    if (plan.dedupeKey === column) eraseRows(dedupe!.entities, rowsWith(dedupe!.entities, 1, [0], text));
  const staged = registry.staging === undefined ? [] : keyedIn(registry.staging.registry);
  for (const table of staged) eraseRows(table.entities, rowsIn(table));
  for (const { name } of retained) {
    const keys = [...targets, ...staged]
      .filter(({ plan }) => plan.event === name)
      .flatMap((table) => positionsOf(table, column).map((position) => table.plan.key[position].expression));
    registry.keeper?.erase(name, column, keys, text);
  }
  const counts = targets.map((table) => {
    const { absorption } = table;
    if (absorption !== undefined) for (const row of rowsIn(absorption.staged)) absorption.settleRow(row);
    return [table.plan.name, eraseRows(table.entities, rowsIn(table))] as const;
  });
  return { erased: counts.reduce((sum, [, count]) => sum + count, 0), tables: Object.fromEntries(counts) };
}
