import type { ExpectedRow } from "./expected.js";
import type {
  ChainOp,
  DerivationNode,
  EventNode,
  Fields,
  GroupBy,
  KeyPart,
  Node,
  Registration,
} from "./nodes.js";
import { columnsOf, parse } from "./parse.js";
import { inputsOf, Table } from "./table.js";
import { durationMs } from "./time.js";
import { asColumnValue, identity, type Row } from "./values.js";

const dedupeWindowMs = (event: EventNode) =>
  event.dedupe_window_ms ?? durationMs(event.dedupe_window ?? "1d");
const isShortTable = (node: Node) => node.kind === "derivation" && node.agg !== undefined;

/** A short table without `upstreams` reads the one event that has every column it mentions. */
function inferSource({ key = [], agg = {} }: DerivationNode, nodes: Map<string, Node>): Node {
  const expressions = Object.values(agg).flatMap((f) => [...inputsOf(f), parse(f.params?.where ?? "true")]);
  const mentioned = [...key, ...expressions.flatMap(columnsOf)];
  return [...nodes.values()].find(
    (node) => node.kind === "event" && mentioned.every((c) => c in node.schema.fields),
  )!;
}

/** The event that a node comes from, and every op between the two. */
function lineage(node: Node, nodes: Map<string, Node>): { source: EventNode; ops: (ChainOp | GroupBy)[] } {
  if (node.kind === "event") return { source: node, ops: [] };
  const { source, ops } = lineage(
    node.upstreams ? nodes.get(node.upstreams[0])! : inferSource(node, nodes),
    nodes,
  );
  const own = node.agg ? [{ op: "group_by" as const, keys: node.key!, agg: node.agg }] : (node.ops ?? []);
  return { source, ops: [...ops, ...own] };
}

function planTables(nodes: Map<string, Node>): Map<string, Table> {
  const tables = new Map<string, Table>();
  for (const node of nodes.values()) {
    const { source, ops } = lineage(node, nodes);
    const last = ops.pop();
    if (last?.op === "group_by") tables.set(node.name, new Table(source, ops as ChainOp[], last));
  }
  return tables;
}

/**
 * What the server means, as plainly as it can be said: the model keeps every event and computes each feature
 * from the list. It shares no code with the engine. It checks nothing, so give it only commands that the server
 * accepts.
 *
 * @example
 * const model = new Model();
 * model.register({ nodes });
 * model.at(1000).push("Payment", { user: "u1", amount: 5 });
 * expect(rowDifferences(model.at(2000).get("Payer", "u1"), rowFromServer)).toEqual([]);
 */
export class Model {
  tables = new Map<string, Table>();
  private nodes = new Map<string, Node>();
  /** For each event, when each dedupe id was first accepted. */
  private acceptedAt = new Map<string, Map<string, number>>();
  private now = 0;

  at(ms: number): this {
    this.now = ms;
    return this;
  }

  /** Applies a registration as if forced. `reset` names the features that lose their state, sorted. */
  register({ nodes, partial }: Registration): { reset: string[] } {
    const keepsOthers = partial || nodes.length === 0 || nodes.some(isShortTable);
    const next = new Map(keepsOthers ? this.nodes : []);
    for (const node of nodes) next.set(node.name, node);
    const tables = planTables(next);
    const reset = [...this.tables].flatMap(([name, old]) => {
      tables.get(name)?.inherit(old, this.now);
      return old.lostIn(tables.get(name)).map((feature) => `${name}.${feature}`);
    });
    for (const [name, ids] of this.acceptedAt) {
      const [old, current] = [this.nodes.get(name) as EventNode, next.get(name) as EventNode | undefined];
      if (current?.dedupe_key !== old.dedupe_key) this.acceptedAt.delete(name);
      for (const [id, t] of ids) if (this.now - t >= dedupeWindowMs(old)) ids.delete(id);
    }
    [this.nodes, this.tables] = [next, tables];
    return { reset: reset.sort() };
  }

  /** `features` has a row for each table in `get` that the event reaches. */
  push(event: string, fields: Fields, { get = [], read = "after" }: { get?: string[]; read?: string } = {}) {
    const node = this.nodes.get(event) as EventNode;
    const row: Row = new Map(
      Object.entries(node.schema.fields).map(([name, type]) => [name, asColumnValue(fields[name], type)]),
    );
    const replay = this.isReplay(node, row);
    const features: Record<string, ExpectedRow> = {};
    for (const [name, table] of this.tables) {
      const routed = table.source.name === event && table.route(row);
      if (!routed) continue;
      if (get.includes(name) && read === "before") features[name] = table.read(routed.key, this.now);
      if (!replay) table.record(routed.key, routed.row, this.now);
      if (get.includes(name) && read === "after") features[name] = table.read(routed.key, this.now);
    }
    return { idempotent_replay: replay, features };
  }

  get(
    name: string,
    key: KeyPart | KeyPart[],
    options: { features?: string[]; fill?: boolean } = {},
  ): ExpectedRow {
    const table = this.tables.get(name)!;
    const arity = table.keyColumns.length;
    const parts = Array.isArray(key) ? key : arity > 1 ? String(key).split("|") : [key].slice(0, arity);
    return table.read(parts, this.now, options.features, options.fill);
  }

  reset(): void {
    for (const map of [this.nodes, this.tables, this.acceptedAt]) map.clear();
  }

  /** The rows that a read would find now, over all tables. */
  entityCount(): number {
    return [...this.tables.values()].flatMap((t) => t.keys().filter((key) => t.warmEntity(key, this.now)))
      .length;
  }

  private isReplay(event: EventNode, row: Row): boolean {
    const value = event.dedupe_key == null ? null : (row.get(event.dedupe_key) ?? null);
    if (value === null) return false;
    const id = typeof value === "string" ? value : identity(value);
    const ids = this.acceptedAt.get(event.name) ?? new Map<string, number>();
    if (this.now - (ids.get(id) ?? -Infinity) < dedupeWindowMs(event)) return true;
    this.acceptedAt.set(event.name, ids.set(id, this.now));
    return false;
  }
}
