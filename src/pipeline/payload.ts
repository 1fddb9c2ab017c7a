/** The shape of a register payload. What it means is checked by the planner. */
import { DURATION_FORM, parseDuration } from "../core/duration.js";
import { quote } from "../core/errors.js";
import { FIELD_TYPES } from "./expression.js";
import { refuse, refuseShape } from "./refusal.js";
import * as z from "./zod.js";

export const PIPELINE_LIMITS = {
  nodes: 1024,
  fields: 1024,
  columns: 2048,
  ops: 256,
  features: 4096,
  keyColumns: 16,
  /** These two are totals over the pipeline. They bound how long a registration holds up other requests. */
  allOps: 4096,
  allExpressionChars: 262_144,
};

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** A null member counts as absent; any other unknown one is refused, as it is probably a misspelling. */
const withoutNulls = (value: unknown): unknown =>
  isRecord(value) ? Object.fromEntries(Object.entries(value).filter(([, member]) => member !== null)) : value;

const strict = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.preprocess(withoutNulls, z.strictObject(shape));

/** Users' names go in a Map, where `__proto__` is a name like any other. */
const named = <T extends z.ZodType>(item: T, sizeMax: number) =>
  z.preprocess(
    (value) => (isRecord(value) ? new Map(Object.entries(value)) : value),
    z
      .map(z.string(), item, { error: "expected an object" })
      .refine((map) => map.size <= sizeMax, `more than ${sizeMax} entries`),
  );

const columns = <T extends z.ZodType>(item: T) => named(item, PIPELINE_LIMITS.fields);
const names = z.array(z.string()).max(PIPELINE_LIMITS.fields);
const keys = z.array(z.string()).max(PIPELINE_LIMITS.keyColumns);
const duration = z.string().refine((text) => parseDuration(text) !== undefined, `expected ${DURATION_FORM}`);
const retention = z.union([z.literal("forever"), duration], `expected "forever", or ${DURATION_FORM}`);
const schema = strict({ fields: columns(z.enum(FIELD_TYPES)), optional_fields: names.default([]) });
const feature = strict({
  op: z.string(),
  params: z.preprocess(withoutNulls, named(z.unknown(), 64)).optional(),
});
const features = named(feature, PIPELINE_LIMITS.features);

const chainOp = z.discriminatedUnion("op", [
  z.strictObject({ op: z.literal("filter"), expr: z.string() }),
  z.strictObject({ op: z.enum(["select", "drop"]), fields: names }),
  z.strictObject({ op: z.literal("rename"), mapping: columns(z.string()) }),
  z.strictObject({ op: z.enum(["with_columns", "map"]), exprs: columns(z.string()) }),
  z.strictObject({ op: z.literal("cast"), type_map: columns(z.string()) }),
  z.strictObject({ op: z.literal("fillna"), defaults: columns(z.unknown()) }),
  z.strictObject({ op: z.literal("group_by"), keys, agg: features }),
]);

const eventNode = z.strictObject({
  kind: z.literal("event"),
  name: z.string(),
  schema,
  dedupe_key: z.string().optional(),
  dedupe_window_ms: z.int().positive().optional(),
  dedupe_window: duration.optional(),
  cold_after_ms: z.int().nonnegative().optional(),
  cold_after: retention.optional(),
  keep_events_for_ms: z.int().nonnegative().optional(),
  keep_events_for: retention.optional(),
});

const derivationNode = z.strictObject({
  kind: z.literal("derivation"),
  name: z.string(),
  output_kind: z.enum(["event", "table"]),
  upstreams: names.optional(),
  ops: z.array(z.preprocess(withoutNulls, chainOp)).max(PIPELINE_LIMITS.ops).default([]),
  // Clients only guess at a derivation's schema, so nothing in it is trusted.
  schema: z.unknown().optional(),
  table_primary_key: keys.optional(),
  key: z.preprocess((key) => (typeof key === "string" ? [key] : key), keys).optional(),
  agg: features.optional(),
});

const node = z.preprocess(withoutNulls, z.discriminatedUnion("kind", [eventNode, derivationNode]));

const payload = strict({
  nodes: z.array(node).max(PIPELINE_LIMITS.nodes),
  force: z.boolean().default(false),
  dry_run: z.boolean().default(false),
  partial: z.boolean().default(false),
  backfill: z.boolean().default(false),
});

export type FeatureSpec = z.infer<typeof feature>;
export type ChainOp = z.infer<typeof chainOp>;
export type EventNode = z.infer<typeof eventNode>;
export type DerivationNode = z.infer<typeof derivationNode>;
export type Payload = z.infer<typeof payload>;

const REMOVED_KEYS = {
  event_time_field: "unknown_field_event_time_v0",
  tolerate_delay_ms: "unknown_field_tolerate_delay_v0",
};
const listed = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

/** The path of a node in the errors that beava's clients expect to hold its name too. */
export const namedPath = (path: string, name: unknown): string =>
  typeof name === "string" ? `${path}.${name}` : path;

/** What other stream processors have and Freshet does not gets a code of its own, not a shape error. */
function refuseUnsupported(raw: unknown, index: number): void {
  if (!isRecord(raw)) return;
  const path = namedPath(`nodes[${index}]`, raw.name);
  for (const [position, op] of listed(raw.ops).entries()) {
    if (isRecord(op) && (op.op === "join" || op.op === "union")) {
      refuse(
        `feature_removed_no_${op.op}s_v0`,
        `${path}.ops[${position}]`,
        `${op.op} is not supported: a table reads one event`,
      );
    }
  }
  for (const [key, code] of Object.entries(REMOVED_KEYS)) {
    if (key in raw)
      refuse(code, `${path}.${key}`, `${key} is not supported: an event's time is when it arrives`);
  }
  if (typeof raw.kind === "string" && !["", "event", "derivation"].includes(raw.kind)) {
    refuse(
      "unsupported_node_kind",
      `${path}.kind`,
      `a node's kind is "event" or "derivation", not ${quote(raw.kind)}`,
    );
  }
}

export function parsePayload(raw: unknown): Payload {
  if (isRecord(raw)) listed(raw.nodes).forEach(refuseUnsupported);
  const result = payload.safeParse(raw);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  const steps = issue.code === "unrecognized_keys" ? [...issue.path, issue.keys[0]] : issue.path;
  const path = steps.map((step) => (typeof step === "number" ? `[${step}]` : `.${String(step)}`)).join("");
  return refuseShape(path.slice(1) || "<body>", issue.message);
}
