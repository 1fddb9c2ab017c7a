import { writeFile } from "node:fs/promises";
import { parseDuration } from "../core/duration.js";
import { durationText } from "../pipeline/duration-text.js";
import { describeReadError } from "../files/source.js";
import type { Pipeline } from "../sdk/app.js";
import type { EventNode } from "../sdk/authoring/nodes.js";
import { CommandError } from "./failure.js";
import { eventsOf, type ServerOptions, withServer } from "./remote.js";
import { countOf, paint, printable } from "./terminal.js";

export async function types({ out, ...options }: ServerOptions & { out?: string }): Promise<void> {
  await withServer(options, async (server) => {
    const pipeline = await server.pipeline();
    if (pipeline.nodes.length === 0) throw new CommandError("the server has nothing registered");
    const source = writeTypes(pipeline);
    if (out === undefined) return void process.stdout.write(source);
    await writeFile(out, source).catch((error: unknown) => {
      throw new CommandError(`cannot write ${out}: ${describeReadError(error)}`);
    });
    const [events, tables] = [eventsOf(pipeline).length, Object.keys(pipeline.tables).length];
    const what = `${countOf(events, "event")} and ${countOf(tables, "table")}`;
    console.log(`${paint("green", "✓")} Wrote ${what} to ${printable(out)}.`);
  });
}

const PREAMBLE = `// Written by \`freshet types\`. Run it again when the pipeline changes.
import * as bv from "freshet";

/** A table that is defined elsewhere: it can be read, but not registered. */
const registered = <T extends bv.Table>(name: T["name"]) => name as unknown as T;
`;

/** A module whose exports the SDK's methods take, with the same inference as for declared ones. */
export function writeTypes(pipeline: Pipeline): string {
  const taken = new Set(pipeline.nodes.map(({ name }) => name));
  const declare = (name: string, value: string) => {
    let identifier = name.replace(/\W/g, "_");
    if (RESERVED.has(identifier))
      do identifier += "_";
      while (taken.has(identifier));
    return `export const ${identifier} = ${value};\n`;
  };
  const events = eventsOf(pipeline).map((node) => declare(node.name, writeEvent(node)));
  const tables = Object.entries(pipeline.tables).map(([name, table]) =>
    declare(name, writeTable(name, table)),
  );
  return [PREAMBLE, ...events, ...tables].join("\n");
}

const RESERVED = new Set(
  `bv registered arguments await break case catch class const continue debugger default delete do else enum eval
  export extends false finally for function if implements import in instanceof interface let new null package
  private protected public return static super switch this throw true try typeof undefined var void while with
  yield`.split(/\s+/),
);

const literal = (text: string): string => printable(JSON.stringify(text));

function property(name: string): string {
  // Any other spelling of this one would set the object's prototype.
  if (name === "__proto__") return `[${literal(name)}]`;
  return /^[A-Za-z_]\w*$/.test(name) ? name : literal(name);
}

/** The server does not say which integers need 64 bits, and `bigint` is the field that takes any. */
const FIELD_HELPERS = new Map([
  ["i64", "bigint"],
  ...["str", "f64", "bool", "datetime", "bytes"].map((type) => [type, type] as const),
]);

function writeEvent(node: EventNode): string {
  const optional = new Set(node.schema.optional_fields);
  const fields = Object.entries(node.schema.fields).map(
    ([name, type]) =>
      `  ${property(name)}: bv.${FIELD_HELPERS.get(type) ?? "json"}()${optional.has(name) ? ".optional()" : ""},\n`,
  );
  const durations = {
    dedupeWindow: node.dedupe_key && durationOf(node, "dedupe_window"),
    coldAfter: durationOf(node, "cold_after"),
    keepEventsFor: durationOf(node, "keep_events_for"),
  };
  const options = Object.entries(durations).flatMap(([name, duration]) =>
    duration ? `${name}: ${literal(duration)}` : [],
  );
  if (node.dedupe_key) options.unshift(`dedupeKey: ${literal(node.dedupe_key)}`);
  return `bv.event(${literal(node.name)}, {\n${fields.join("")}}${options.length > 0 ? `, { ${options.join(", ")} }` : ""})`;
}

/** A node gives a setting as a duration, or in milliseconds. */
function durationOf(node: EventNode, setting: string): string | undefined {
  const text = node[setting];
  const ms = typeof text === "string" ? parseDuration(text) : Number(node[`${setting}_ms`]);
  return ms ? durationText(ms) : undefined;
}

/** The operators whose results are the field's own values, so that an integer among them may pass 2^53. */
const ECHOES = /^(first|last|lag|min|max|first_n|last_n|most_recent_n|reservoir_sample|top_k)$/;

function writeTable(name: string, { event, key, features }: Pipeline["tables"][string]): string {
  const parts = key.map(({ type }) => writeType(type.replace("?", ""), true));
  const keyType = parts.length === 1 ? parts[0] : `readonly [${parts.join(", ")}]`;
  const members = Object.entries(features).map(
    ([feature, { op, type }]) => `  ${property(feature)}: ${writeType(type, ECHOES.test(op))};\n`,
  );
  return `registered<bv.Table<${literal(name)}, ${keyType}, {\n${members.join("")}}, ${literal(event)}>>(${literal(name)})`;
}

const SCALARS = new Map(
  Object.entries({
    str: "string",
    i64: "number",
    f64: "number",
    bool: "boolean",
    timestamp: "number",
    datetime: "number | string",
    bytes: "null",
    json: "bv.Json",
  }),
);

function writeType(type: string, mayBeLong: boolean): string {
  if (type.endsWith("?")) return `${writeType(type.slice(0, -1), mayBeLong)} | null`;
  const [, container, inner] = /^(list|map|top_k)<(.+)>$/.exec(type) ?? [];
  if (container === undefined)
    return type === "i64" && mayBeLong ? "number | bigint" : (SCALARS.get(type) ?? "unknown");
  const item = writeType(inner, mayBeLong);
  if (container === "map") return `Record<string, ${item}>`;
  if (container === "top_k") return `{ value: ${item}; count: number }[]`;
  return item.includes("|") ? `(${item})[]` : `${item}[]`;
}
