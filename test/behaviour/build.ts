// Short ways to write the nodes that the example tests register.
import { expect } from "vitest";
import { ideal, Model } from "../model/index.js";
import { Harness } from "../support/harness.js";

/** An event node. A type that ends in "?" makes the field optional. */
export function event(name: string, fields: Record<string, string>, settings = {}) {
  const entries = Object.entries(fields);
  const schema = {
    fields: Object.fromEntries(entries.map(([field, type]) => [field, type.replace("?", "")])),
    optional_fields: entries.filter(([, type]) => type.endsWith("?")).map(([field]) => field),
  };
  return { kind: "event" as const, name, schema, ...settings };
}

export const feature = (op: string, params = {}) => ({ op, params });

/** A table in the full form that the Python client sends. */
export function table(name: string, upstream: string, keys: string[], agg: object, chain: object[] = []) {
  const ops = [...chain, { op: "group_by", keys, agg }];
  return {
    kind: "derivation",
    name,
    output_kind: "table",
    upstreams: [upstream],
    ops,
    table_primary_key: keys,
  };
}

export const shortTable = (name: string, key: string[], agg: object) => ({
  kind: "derivation",
  name,
  output_kind: "table",
  key,
  agg,
});

export const derivedEvent = (name: string, upstream: string, ops: object[]) => ({
  kind: "derivation",
  name,
  output_kind: "event",
  upstreams: [upstream],
  ops,
});

export function serve(nodes: object[], format: "json" | "msgpack" = "json") {
  const h = new Harness({ format });
  h.register({ nodes });
  return h;
}

/** The error that a call fails with. */
export function refusal(call: () => unknown) {
  let reply;
  try {
    reply = call();
  } catch (error) {
    const { code, path, message, status } = error as Error & Record<string, unknown>;
    return { code, path, message, status };
  }
  return expect.unreachable(
    `The call was accepted: ${JSON.stringify(reply, (_, x) => (typeof x === "bigint" ? `${x}` : x))}`,
  );
}

export const OPCODE = { register: 0x0001, push: 0x0010, pushBatch: 0x0012, get: 0x0020, batchGet: 0x0024 };

export const SUBJECTS = ["json", "msgpack", "model"] as const;

/**
 * One entity with the given features, kept by the engine in either wire format or by the model. `push` and `read`
 * take the time first.
 */
export function entity(
  subject: (typeof SUBJECTS)[number],
  fields: Record<string, string>,
  agg: object,
  settings = {},
) {
  const server = subject === "model" ? new Model() : new Harness({ format: subject });
  server.register({
    nodes: [event("Event", { key: "str", ...fields }, settings), table("Table", "Event", ["key"], agg)],
  });
  return {
    push: (atMs: number, values = {}) => server.at(atMs).push("Event", { key: "k", ...values }),
    read: (atMs: number) => ideal(server.at(atMs).get("Table", "k")),
  };
}
