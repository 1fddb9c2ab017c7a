import { FreshetError } from "../core/errors.js";
import { type Diff, diffPlans, keptFeatures } from "./diff.js";
import { parsePayload, type Payload } from "./payload.js";
import { type Declared, emptyPlan, isShortTable, type Plan, planRegistry } from "./plan.js";

export interface Registration {
  /** The plan to install, or undefined if nothing is to change. */
  plan: Plan | undefined;
  /** The plan that the payload describes, whether or not it is to be installed. */
  after: Plan;
  reply: Record<string, unknown>;
}

/** Every feature that would lose its history, as `Table.feature`. */
function lostFeatures(before: Plan, after: Plan): string[] {
  return [...before.tables.values()].flatMap((table) => {
    const kept = keptFeatures(table, after.tables.get(table.name));
    return [...table.features.keys()]
      .filter((name) => !kept.has(name))
      .map((name) => `${table.name}.${name}`);
  });
}

/** The Python client shows nothing but the reason, so that names every loss. */
function forceRequired(before: Plan, after: Plan, diff: Diff, reset: string[]): FreshetError {
  const removed = [...before.nodes.keys()].filter((name) => !after.nodes.has(name));
  const retyped = diff.destructive
    .filter(({ kind }) => kind === "type_change")
    .map(({ field }) => String(field));
  const shortened = diff.destructive
    .filter(({ kind }) => kind === "retention_change")
    .map(({ event, from, to }) => `${String(event)} (from ${String(from)} to ${String(to)})`);
  const losses = Object.entries({
    remove: removed,
    "change or remove the fields": retyped,
    "discard the state of": reset,
    "drop retained events of": shortened,
  })
    .filter(([, names]) => names.length > 0)
    .map(([verb, names]) => `${verb} ${names.join(", ")}`);
  const remedy = removed.length > 0 ? ", or partial to keep the nodes that it leaves out" : "";
  const reason = `this registration would ${losses.join("; ") || "redefine a node"}. Set force to apply it${remedy}`;
  return new FreshetError("force_required", reason, { status: 409, extra: { diff, reset } });
}

function declare(raw: unknown): { payload: Payload; sent: Declared[] } {
  const payload = parsePayload(raw);
  const rawNodes = (raw as { nodes: Record<string, unknown>[] }).nodes;
  return {
    payload,
    sent: payload.nodes.map((node, index) => ({ node, raw: rawNodes[index], path: `nodes[${index}]` })),
  };
}

/** Some clients cannot send `keep_events_for`, so an event that does not say keeps the retention that it has. */
function withRetention(declared: Declared, before: Plan): Declared {
  const { node, raw } = declared;
  const old = before.nodes.get(node.name)?.node;
  if (node.kind !== "event" || old?.kind !== "event") return declared;
  if ((node.keep_events_for ?? node.keep_events_for_ms) !== undefined) return declared;
  const name = old.keep_events_for === undefined ? "keep_events_for_ms" : "keep_events_for";
  if (old[name] === undefined) return declared;
  return { ...declared, node: { ...node, [name]: old[name] }, raw: { ...raw, [name]: old[name] } };
}

/** Decides what a register payload does to the registry, without doing it. */
export function planRegistration(raw: unknown, before: Plan, version: number): Registration {
  const { payload, sent } = declare(raw);
  const names = payload.nodes.map(({ name }) => name);
  // An empty payload is far more often a mistake than a wish to drop everything, so even force keeps all.
  const keepsOthers =
    payload.partial || payload.nodes.some(isShortTable) || (payload.force && names.length === 0);
  const kept = keepsOthers ? [...before.nodes.values()].filter(({ node }) => !names.includes(node.name)) : [];
  const after = planRegistry(
    sent.map((declared) => withRetention(declared, before)),
    kept,
    before,
  );

  const diff = diffPlans(before, after);
  diff.already_present = diff.already_present.filter((name) => names.includes(name));
  const reset = lostFeatures(before, after).sort();
  const isDestructive = diff.destructive.length > 0;
  const isAllowed = payload.force || !isDestructive;
  if (payload.dry_run) return { plan: undefined, after, reply: { diff, reset, would_apply: isAllowed } };
  if (!isAllowed) throw forceRequired(before, after, diff, reset);

  const changes = isDestructive || diff.additive.length > 0;
  const added = names.filter((name) => !before.nodes.has(name)).sort();
  const reply = {
    status: "ok",
    registry_version: changes ? version + 1 : version,
    registered_descriptors: names,
    added: isDestructive
      ? names
      : added.sort((a, b) => Number(after.events.has(a)) - Number(after.events.has(b))),
    already_present: diff.already_present,
    diff,
    reset,
  };
  return { plan: changes ? after : undefined, after, reply };
}

/** The nodes as they were sent, from which `planStored` makes the same plan. */
export const rawNodesOf = ({ nodes }: Plan): unknown[] => [...nodes.values()].map(({ raw }) => raw);

/** The plan of a registry that was stored. */
export function planStored(nodes: unknown[]): Plan {
  return planRegistry(declare({ nodes }).sent, [], emptyPlan());
}

/** The registry as clients see it: the nodes as they were sent, and each table's key and result types. */
export function describePlan(plan: Plan, version: number): Record<string, unknown> {
  const tables = [...plan.tables].map(([name, { event, key, features }]) => {
    const types = [...features].map(([feature, { operator, type }]) => [
      feature,
      { op: operator.name, type },
    ]);
    const columns = key.map((column) => ({ name: column.name, type: column.expression.type }));
    return [name, { event, key: columns, features: Object.fromEntries(types) as unknown }];
  });
  return { registry_version: version, nodes: rawNodesOf(plan), tables: Object.fromEntries(tables) };
}
