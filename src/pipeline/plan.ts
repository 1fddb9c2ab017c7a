/** From nodes to a checked plan: the whole registry as it would be, or the first reason why it cannot be. */
import { FreshetError, quote, quoteAll } from "../core/errors.js";
import { applyOp, type Stream } from "./chain.js";
import { type EventPlan, planEvent } from "./event.js";
import { field, UnknownColumnError } from "./expression.js";
import { type ChainOp, type DerivationNode, type EventNode, namedPath, PIPELINE_LIMITS } from "./payload.js";
import { refuse, refuseShape } from "./refusal.js";
import { type Grouping, planTable, type TablePlan } from "./table.js";

export interface Declared {
  node: EventNode | DerivationNode;
  /** The node as it was sent, with its source added if that had to be inferred. */
  raw: Record<string, unknown>;
  /** Where errors point. */
  path: string;
}

export interface Plan {
  /** Upstreams come before their users. */
  nodes: Map<string, Declared>;
  events: Map<string, EventPlan>;
  tables: Map<string, TablePlan>;
}

export const emptyPlan = (): Plan => ({ nodes: new Map(), events: new Map(), tables: new Map() });

export const isShortTable = (node: Declared["node"]): boolean =>
  node.kind === "derivation" && node.agg !== undefined;

/** JSON that is equal for equal definitions. */
export const definitionText = (definition: unknown): string =>
  JSON.stringify(definition, (_, value: unknown) => {
    if (value instanceof Map) return [...value].sort(([a], [b]) => (a < b ? -1 : 1));
    return typeof value === "bigint" ? `${value}n` : value;
  });

function groupingOf(node: DerivationNode, path: string): Grouping | undefined {
  const named = namedPath(path, node.name);
  const position = node.ops.findIndex(({ op }) => op === "group_by");
  if (node.agg !== undefined || node.key !== undefined) {
    if (position >= 0)
      refuseShape(`${path}.ops[${position}]`, "give key and agg, or a group_by op, not both");
    const keys = node.key ?? refuseShape(`${path}.key`, "a table needs a key; [] makes it global");
    const agg = node.agg ?? refuseShape(`${path}.agg`, "a table needs features");
    return { keys, agg, keysPath: `${path}.key`, path, namedPath: named };
  }
  if (node.output_kind === "table" && node.table_primary_key === undefined) {
    refuseShape(`${path}.table_primary_key`, "a table needs table_primary_key; [] makes it global");
  }
  const op = node.ops[position];
  if (op?.op !== "group_by") {
    if (node.ops.length === 0 && node.schema === undefined)
      refuseShape(`${path}.schema.fields`, "a derivation needs ops");
    return node.output_kind === "table"
      ? refuseShape(`${path}.ops`, "a table needs a group_by op")
      : undefined;
  }
  if (position < node.ops.length - 1)
    refuseShape(`${path}.ops[${position + 1}]`, "group_by must be the last op");
  const step = `.ops[${position}]`;
  return { ...op, keysPath: `${path}${step}.group_by`, path: path + step, namedPath: named + step };
}

/** How many events a refusal to infer a source names. */
const NAMED_SOURCES_MAX = 3;

class Planner {
  readonly plan = emptyPlan();
  private readonly declared: Map<string, Declared>;
  private readonly before: Plan;
  /** For each event and derived event: its stream, and the text of each op that led there. */
  private readonly streams = new Map<string, { stream: Stream; ops: string[] }>();
  private readonly started = new Set<string>();
  private featureCount = 0;

  constructor(declared: Map<string, Declared>, before: Plan) {
    this.declared = declared;
    this.before = before;
  }

  add(declared: Declared): void {
    const { node, path } = declared;
    if (this.plan.nodes.has(node.name)) return;
    if (this.started.has(node.name)) refuseShape(path, `${node.name} depends on itself, in a cycle`);
    this.started.add(node.name);
    if (node.kind === "derivation") return this.addDerivation(declared, node);
    const event = planEvent(node, path);
    const columns = new Map([...event.fields].map(([name, { type }]) => [name, field(name, type)]));
    this.plan.events.set(node.name, event);
    this.streams.set(node.name, { stream: { event: node.name, filter: undefined, columns }, ops: [] });
    this.plan.nodes.set(node.name, declared);
  }

  private addDerivation({ raw, path }: Declared, node: DerivationNode): void {
    const grouping = groupingOf(node, path);
    const primaryKey = node.table_primary_key ?? grouping?.keys;
    if (grouping !== undefined && definitionText(primaryKey) !== definitionText(grouping.keys)) {
      refuseShape(
        `${path}.table_primary_key`,
        `it must equal the group_by keys, which are ${quoteAll(grouping.keys)}`,
      );
    }
    const upstreams = node.upstreams ?? [this.inferSource(node, path, grouping)];
    const result = this.derive(node, path, this.upstreamOf(upstreams, path), grouping);
    if ("stream" in result) this.streams.set(node.name, result);
    else {
      this.plan.tables.set(node.name, result);
      if ((this.featureCount += result.features.size) > PIPELINE_LIMITS.features) {
        refuseShape(path, `a pipeline may have ${PIPELINE_LIMITS.features} features`);
      }
    }
    this.plan.nodes.set(node.name, { node: { ...node, upstreams }, raw: { ...raw, upstreams }, path });
  }

  private upstreamOf(upstreams: string[], path: string): string {
    const onTable = "aggregation_on_table_not_supported";
    if (upstreams.length === 0)
      refuse(onTable, `${path}.upstreams`, "a derivation needs an event as its upstream");
    for (const [index, name] of upstreams.entries()) {
      const hint = this.before.nodes.has(name)
        ? "; this payload leaves it out, so add it or set partial"
        : "";
      this.add(
        this.declared.get(name) ??
          refuseShape(`${path}.upstreams[${index}]`, `unknown upstream ${quote(name)}${hint}`),
      );
    }
    if (upstreams.length > 1) refuseShape(`${path}.upstreams[1]`, "a derivation reads one upstream");
    const [name] = upstreams;
    return this.streams.has(name)
      ? name
      : refuse(onTable, `${path}.upstreams[0]`, `${name} is a table, not an event`);
  }

  private derive(node: DerivationNode, path: string, upstream: string, grouping: Grouping | undefined) {
    let { stream, ops } = this.streams.get(upstream)!;
    // The Python client repeats a named upstream's ops before the node's own, and they must run only once.
    const own = node.ops.map(definitionText);
    const repeated = ops.every((op, index) => op === own[index]) ? ops.length : 0;
    for (const [index, op] of node.ops.entries()) {
      if (index >= repeated && op.op !== "group_by") stream = applyOp(stream, op, `${path}.ops[${index}]`);
    }
    ops = [...ops, ...own.slice(repeated)];
    if (ops.length > PIPELINE_LIMITS.ops)
      refuseShape(`${path}.ops`, `a chain may have ${PIPELINE_LIMITS.ops} ops`);
    return grouping === undefined ? { stream, ops } : planTable(node.name, stream, grouping);
  }

  /** The one event that has every column that a short table node mentions. */
  private inferSource(node: DerivationNode, path: string, grouping: Grouping | undefined): string {
    const place = `${path}.upstreams`;
    if (!isShortTable(node)) refuseShape(place, "a derivation needs upstreams");
    const events = [...this.declared.values()].filter((event) => event.node.kind === "event");
    const previous = this.declared.get(this.before.tables.get(node.name)?.event ?? "");
    const computed = new Set(node.ops.flatMap((op) => ("exprs" in op ? [...op.exprs.keys()] : [])));
    // A trial plans the whole table, so an event that lacks a field already found to be needed gets none.
    const needed: string[] = [];
    const misfits: string[] = [];
    const fits: string[] = [];
    for (const event of new Set(previous?.node.kind === "event" ? [previous, ...events] : events)) {
      const { name } = event.node;
      this.add(event);
      const { fields } = this.plan.events.get(name)!;
      if (!needed.every((column) => fields.has(column))) continue;
      try {
        this.derive(node, path, name, grouping);
      } catch (error) {
        if (error instanceof FreshetError && error.cause instanceof UnknownColumnError) {
          if (!computed.has(error.cause.column)) needed.push(error.cause.column);
          misfits.push(`; ${name}: ${error.message}`);
          continue;
        }
      }
      if (event === previous) return name;
      if (fits.push(name) === NAMED_SOURCES_MAX) break;
    }
    if (fits.length === 1) return fits[0];
    const found = fits.length > 0 ? `${quoteAll(fits)} all have` : "no event has";
    const details = fits.length > 0 ? "" : misfits.slice(0, NAMED_SOURCES_MAX).join("");
    return refuseShape(
      place,
      `${found} every column that ${node.name} mentions, so name its source in upstreams${details}`,
    );
  }
}

function expressionsOf({ ops, agg }: DerivationNode): unknown[] {
  const ofFeatures = (features: DerivationNode["agg"]) =>
    [...(features?.values() ?? [])].flatMap(({ params }) => [params?.get("where"), params?.get("expr")]);
  const ofOp = (op: ChainOp) =>
    op.op === "group_by"
      ? ofFeatures(op.agg)
      : "exprs" in op
        ? [...op.exprs.values()]
        : "expr" in op
          ? op.expr
          : [];
  return [...ops.flatMap(ofOp), ...ofFeatures(agg)];
}

function checkSize(declared: Declared[]): void {
  const derivations = declared.flatMap(({ node }) => (node.kind === "derivation" ? node : []));
  const texts = derivations.flatMap(expressionsOf).filter((text) => typeof text === "string");
  const sizes = [
    [declared.length, PIPELINE_LIMITS.nodes, "nodes"],
    [derivations.reduce((sum, { ops }) => sum + ops.length, 0), PIPELINE_LIMITS.allOps, "ops in all"],
    [
      texts.reduce((sum, { length }) => sum + length, 0),
      PIPELINE_LIMITS.allExpressionChars,
      "characters of expressions",
    ],
  ] as const;
  for (const [size, max, what] of sizes)
    if (size > max) refuseShape("nodes", `a pipeline may have ${max} ${what}`);
}

const NAME_FORM = /^(?!_beava_)[A-Za-z_]\w{0,127}$/;

/** Plans the `sent` nodes together with the registered ones that are `kept`. */
export function planRegistry(sent: Declared[], kept: Declared[], before: Plan): Plan {
  const positions = new Map(sent.map(({ node }, index) => [node.name, index]));
  const declared = new Map<string, Declared>();
  for (const [index, entry] of sent.entries()) {
    const { node, path } = entry;
    if (!NAME_FORM.test(node.name)) {
      const rule = "up to 128 letters, digits and _, starting with neither a digit nor _beava_";
      refuseShape(`${path}.name`, `${quote(node.name)} is not a valid name: ${rule}`);
    }
    if (declared.has(node.name)) refuseShape(`${path}.name`, `two nodes are named ${node.name}`);
    for (const [position, name] of ((node.kind === "derivation" && node.upstreams) || []).entries()) {
      if ((positions.get(name) ?? -1) > index) {
        refuseShape(
          `${path}.upstreams[${position}]`,
          `the upstream ${quote(name)} must come before ${node.name}`,
        );
      }
    }
    declared.set(node.name, entry);
  }
  for (const entry of kept)
    declared.set(entry.node.name, { ...entry, path: `registered.${entry.node.name}` });
  checkSize([...declared.values()]);
  const planner = new Planner(declared, before);
  for (const entry of declared.values()) planner.add(entry);
  return planner.plan;
}
