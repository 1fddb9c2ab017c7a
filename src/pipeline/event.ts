import { parseDuration } from "../core/duration.js";
import { quote } from "../core/errors.js";
import { CONTROL_CHARACTER } from "../core/text.js";
import type { FieldType } from "./expression.js";
import type { EventNode } from "./payload.js";
import { refuseShape } from "./refusal.js";

export interface FieldPlan {
  name: string;
  type: FieldType;
  isOptional: boolean;
}

export interface EventPlan {
  name: string;
  fields: Map<string, FieldPlan>;
  dedupeKey: string | undefined;
  dedupeWindowMs: number;
  /** Infinity if entities never go cold. */
  coldAfterMs: number;
  keepEventsForMs: number;
}

const DEDUPE_WINDOW_MS = 86_400_000;

function setting(node: EventNode, name: "dedupe_window" | "cold_after" | "keep_events_for", path: string) {
  const text = node[name];
  const ms = node[`${name}_ms`];
  if (text !== undefined && ms !== undefined)
    refuseShape(`${path}.${name}`, `give ${name} or ${name}_ms, not both`);
  return text === undefined ? ms : (parseDuration(text) ?? Infinity);
}

export function planEvent(node: EventNode, path: string): EventPlan {
  const { fields: types, optional_fields } = node.schema;
  if (types.size === 0) refuseShape(`${path}.schema.fields`, "an event needs at least one field");
  const optional = new Set(optional_fields);
  const fields = new Map<string, FieldPlan>();
  // An optional field that has no type may hold anything.
  for (const name of [...types.keys(), ...optional]) {
    if (CONTROL_CHARACTER.test(name)) {
      refuseShape(
        `${path}.schema.fields`,
        `the name ${quote(name)} holds a control character, so no push could carry it`,
      );
    }
    fields.set(name, { name, type: types.get(name) ?? "json", isOptional: optional.has(name) });
  }
  if (node.dedupe_key !== undefined && !types.has(node.dedupe_key)) {
    refuseShape(`${path}.dedupe_key`, `${quote(node.dedupe_key)} is not a field of ${node.name}`);
  }
  return {
    name: node.name,
    fields,
    dedupeKey: node.dedupe_key,
    dedupeWindowMs: setting(node, "dedupe_window", path) ?? DEDUPE_WINDOW_MS,
    coldAfterMs: setting(node, "cold_after", path) ?? Infinity,
    keepEventsForMs: setting(node, "keep_events_for", path) ?? 0,
  };
}
