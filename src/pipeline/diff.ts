import { durationText } from "./duration-text.js";
import type { EventPlan } from "./event.js";
import type { FeaturePlan } from "./feature.js";
import { type Declared, definitionText, type Plan } from "./plan.js";
import type { TablePlan } from "./table.js";

const DESTRUCTIVE = [
  "rename",
  "type_change",
  "op_removal",
  "agg_removal",
  "window_change",
  "key_cols_change",
  "agg_change",
  "source_change",
  "retention_change",
] as const;
const ADDITIVE = ["new_descriptor", "new_agg", "new_field", "definition_change"] as const;

export type DiffEntry = { kind: (typeof DESTRUCTIVE)[number] | (typeof ADDITIVE)[number] } & Record<
  string,
  unknown
>;

export interface Diff {
  additive: DiffEntry[];
  destructive: DiffEntry[];
  already_present: string[];
}

const isSameFeature = (old: FeaturePlan, next: FeaturePlan | undefined): boolean =>
  old.meaning === next?.meaning && old.params.windowMs === next.params.windowMs;

/** The features whose history carries over. If there is none, the table starts again with no entities. */
export function keptFeatures(old: TablePlan, next: TablePlan | undefined): Set<string> {
  if (old.meaning !== next?.meaning) return new Set();
  return new Set(
    [...old.features].flatMap(([name, feature]) =>
      isSameFeature(feature, next.features.get(name)) ? name : [],
    ),
  );
}

function* eventChanges(old: EventPlan, next: EventPlan): Generator<DiffEntry> {
  for (const { name, type } of old.fields.values()) {
    const to = next.fields.get(name)?.type ?? "<absent>";
    if (to !== type) yield { kind: "type_change", field: `${old.name}.${name}`, from: type, to };
  }
  for (const { name, type } of next.fields.values()) {
    if (!old.fields.has(name)) yield { kind: "new_field", event: old.name, field: name, type };
  }
}

function* tableChanges(old: TablePlan, next: TablePlan): Generator<DiffEntry> {
  const table = old.name;
  if (old.meaning !== next.meaning) {
    const [from, to] = [old, next].map(({ key }) => key.map(({ name }) => name));
    const isRekeyed = definitionText(from) !== definitionText(to);
    yield isRekeyed ? { kind: "key_cols_change", table, from, to } : { kind: "source_change", table };
  }
  for (const [agg, feature] of old.features) {
    const after = next.features.get(agg);
    if (feature.operator !== after?.operator) yield { kind: "agg_removal", table, agg };
    else if (feature.params.windowMs !== after.params.windowMs) {
      yield { kind: "window_change", agg: `${table}.${agg}`, from: feature.windowText, to: after.windowText };
    } else if (feature.meaning !== after.meaning) yield { kind: "agg_change", table, agg };
  }
  for (const [agg, { operator }] of next.features) {
    if (operator !== old.features.get(agg)?.operator)
      yield { kind: "new_agg", table, agg, source: operator.name };
  }
}

/** Nothing can bring retained events back, so whatever drops some is destructive. */
function retentionChanges({ name, keepEventsForMs: from }: EventPlan, after: Plan): DiffEntry[] {
  const to = after.events.get(name)?.keepEventsForMs ?? 0;
  if (to >= from) return [];
  return [
    {
      kind: "retention_change",
      event: name,
      from: durationText(from),
      to: to === 0 ? "none" : durationText(to),
    },
  ];
}

const opsOf = ({ node }: Declared) => (node.kind === "derivation" ? node.ops : []);

/** A derivation's schema is the client's guess, and no part of its definition. Retention is compared apart. */
const definitionOf = ({ node }: Declared): string =>
  definitionText(
    node.kind === "event"
      ? { ...node, keep_events_for: undefined, keep_events_for_ms: undefined }
      : { ...node, schema: undefined, upstreams: 0, source: node.upstreams },
  );

function nodeChanges(name: string, before: Plan, after: Plan): DiffEntry[] {
  const [old, next] = [before.nodes.get(name)!, after.nodes.get(name)!];
  const [oldTable, nextTable] = [before.tables.get(name), after.tables.get(name)];
  const [oldEvent, nextEvent] = [before.events.get(name), after.events.get(name)];
  if (!oldTable !== !nextTable || !oldEvent !== !nextEvent) {
    return [
      { kind: "agg_removal", table: name, agg: "" },
      { kind: "new_descriptor", descriptor_kind: next.node.kind, name },
    ];
  }
  const entries = [
    ...(oldEvent && nextEvent ? eventChanges(oldEvent, nextEvent) : []),
    ...(oldTable && nextTable ? tableChanges(oldTable, nextTable) : []),
  ];
  if (oldTable?.meaning !== nextTable?.meaning) {
    for (const [index, { op }] of opsOf(old).entries()) {
      if (index >= opsOf(next).length)
        entries.push({ kind: "op_removal", table: name, agg: `${op}[${index}]` });
    }
  }
  const keepsLonger = (nextEvent?.keepEventsForMs ?? 0) > (oldEvent?.keepEventsForMs ?? 0);
  const isRedefined = entries.length === 0 && (keepsLonger || definitionOf(old) !== definitionOf(next));
  return isRedefined ? [{ kind: "definition_change", name }] : entries;
}

export function diffPlans(before: Plan, after: Plan): Diff {
  const entries = [...before.events.values()].flatMap((event) => retentionChanges(event, after));
  const shortened = entries.map(({ event }) => event);
  const unchanged: string[] = [];
  const removed = [...before.nodes.keys()].filter((name) => !after.nodes.has(name)).sort();
  for (const name of [...after.nodes.keys()].sort()) {
    if (before.nodes.has(name)) {
      const changes = nodeChanges(name, before, after);
      if (changes.length === 0 && !shortened.includes(name)) unchanged.push(name);
      entries.push(...changes);
      continue;
    }
    // As in beava, a node that goes while another of its kind comes is called a rename. Its state is still lost.
    const { kind } = after.nodes.get(name)!.node;
    const partner = removed.findIndex((old) => before.nodes.get(old)!.node.kind === kind);
    if (partner < 0) entries.push({ kind: "new_descriptor", descriptor_kind: kind, name });
    else entries.push({ kind: "rename", from: removed.splice(partner, 1)[0], to: name });
  }
  for (const table of removed) entries.push({ kind: "agg_removal", table, agg: "" });
  const ofKinds = (kinds: readonly string[]) =>
    kinds.flatMap((kind) =>
      entries
        .filter((entry) => entry.kind === kind)
        .sort((a, b) => (Object.values(a).join("\0") < Object.values(b).join("\0") ? -1 : 1)),
    );
  return { additive: ofKinds(ADDITIVE), destructive: ofKinds(DESTRUCTIVE), already_present: unchanged };
}
