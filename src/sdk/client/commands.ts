/** The commands other than pushes. They travel as JSON, which is what the server then answers in. */
import { Format, Opcode } from "../../codec/frame.js";
import { JsonWriter } from "../../codec/json-writer.js";
import { writeTree } from "../../codec/tree.js";
import { FreshetError } from "../../core/errors.js";
import type {
  Change,
  Diff,
  Erasure,
  Explanation,
  Pipeline,
  ReadOptions,
  RegisterOptions,
  Registration,
} from "../app.js";
import { type Declaration, isDeclaration, type RawNode, registerPayload } from "../authoring/nodes.js";
import { describe } from "../authoring/options.js";
import type { Table } from "../authoring/table.js";
import { errorOf, type ErrorReply, parseReply, type Row, typedRow } from "./replies.js";
import type { Command } from "./transport.js";

function command<Input, Reply, Result>(definition: {
  opcode: Opcode;
  isRepeatable: (input: Input) => boolean;
  request?: (input: Input) => unknown;
  result: (reply: Reply, input: Input) => Result;
}): Command<Input, Result> {
  const { opcode, isRepeatable, request = () => ({}), result } = definition;
  return {
    opcode,
    format: Format.Json,
    write: (sink, input) => writeTree(new JsonWriter(sink), request(input)),
    read: (bytes, start, end, input) => result(parseReply(bytes, start, end), input),
    isRepeatable,
  };
}

const always = () => true;
const never = () => false;

export function nameOf(named: Declaration | string, wanted: "an event" | "a table"): string {
  if (typeof named === "string") return named;
  if (isDeclaration(named) && (wanted === "a table" ? "features" : "fields") in named) return named.name;
  throw new TypeError(
    `expected ${wanted} or its name; got ${isDeclaration(named) ? named.name : describe(named)}`,
  );
}

export interface Read {
  table: Table | string;
  key: unknown;
  features?: readonly string[];
}

type Staleness = Pick<ReadOptions, "maxStalenessMs">;

/** A part of a key as the server takes it. */
function keyPart(part: unknown): unknown {
  if (typeof part === "string" || typeof part === "bigint" || typeof part === "boolean") return part;
  const number = part instanceof Date ? part.getTime() : part;
  if (Number.isSafeInteger(number)) return number;
  const message = `a key is text, a safe integer, a bigint or a boolean; got ${describe(part)}`;
  throw new FreshetError("key_parse_failure", message, { path: "key" });
}

function readRequest({ table, key, features }: Read) {
  return {
    table: nameOf(table, "a table"),
    key: Array.isArray(key) ? key.map(keyPart) : keyPart(key),
    features,
  };
}

export const get = command({
  opcode: Opcode.Get,
  isRepeatable: always,
  request: (read: Read & Staleness) => ({
    ...readRequest(read),
    fill: true,
    max_staleness_ms: read.maxStalenessMs,
  }),
  result: (row: Row, { table, features }) => typedRow(table, row, features),
});

export const batchGet = command({
  opcode: Opcode.BatchGet,
  isRepeatable: always,
  request: ({ reads, maxStalenessMs }: { reads: Read[] } & Staleness) => ({
    requests: reads.map(readRequest),
    fill: true,
    max_staleness_ms: maxStalenessMs,
  }),
  result: ({ results }: { results: Row[] }, { reads }) =>
    results.map((row, index) => {
      const { table, features } = reads[index];
      if (!isFailedSlot(table, row)) return typedRow(table, row, features);
      throw errorOf({ error: { ...row.error, path: `requests[${index}]` } });
    }),
});

/** The server puts an error in place of a row, where it must not be taken for a feature named "error". */
function isFailedSlot(table: Table | string, row: Row): row is Row & ErrorReply {
  const code = (row.error as Row | null | undefined)?.code;
  if (typeof code !== "string") return false;
  return typeof table === "string" || table.features.error?.echoes !== "json";
}

interface ExplainReply extends Omit<Explanation, "retainedFrom" | "eventCount"> {
  retained_from: number | null;
  event_count: number;
}

export const explain = command({
  opcode: Opcode.Explain,
  isRepeatable: always,
  request: ({ at, limit, ...read }: Read & { at?: Date | number; limit?: number }) => {
    if (Number.isNaN(Number(at ?? 0)))
      throw new TypeError(`at must be a date or a number; got ${describe(at)}`);
    return { ...readRequest(read), at: at instanceof Date ? at.getTime() : at, limit };
  },
  result: (reply: ExplainReply, { table }): Explanation => ({
    at: reply.at,
    features: typedRow(table, reply.features),
    ...(reply.served && { served: typedRow(table, reply.served) }),
    complete: reply.complete,
    incomplete: reply.incomplete,
    retainedFrom: reply.retained_from,
    eventCount: reply.event_count,
    events: reply.events,
  }),
});

export interface BackfillReply extends Partial<ErrorReply> {
  id: string;
  state: string;
  features: string[];
  retained_from: number | null;
  events: number;
  total: number;
  skipped: number;
}

export const backfills: Command<undefined, BackfillReply[]> = command({
  opcode: Opcode.Backfills,
  isRepeatable: always,
  result: (reply: { backfills: BackfillReply[] }) => reply.backfills,
});

interface RegisterReply {
  backfill?: { id?: string };
  registry_version: number;
  reset: string[];
  diff: { additive: Change[]; destructive: Change[]; already_present: string[] };
}

export const register = command({
  opcode: Opcode.Register,
  isRepeatable: ({ options }) => options.dryRun === true,
  request: ({
    declarations,
    options,
  }: {
    declarations: (Declaration | RawNode)[];
    options: RegisterOptions;
  }) => ({
    ...registerPayload(declarations),
    partial: !options.prune,
    force: options.force,
    dry_run: options.dryRun,
    ...(options.backfill && { backfill: true, wait: false }),
  }),
  result(reply: RegisterReply, { options }): (Registration | Diff) & { backfillId?: string } {
    const { additive, destructive, already_present: alreadyPresent } = reply.diff;
    const diff = { additive, destructive, alreadyPresent, reset: reply.reset };
    return options.dryRun
      ? diff
      : { ...diff, registryVersion: reply.registry_version, backfillId: reply.backfill?.id };
  },
});

type Versioned<Reply = unknown> = Reply & { registry_version: number };

export const pipeline: Command<undefined, Pipeline> = command({
  opcode: Opcode.Pipeline,
  isRepeatable: always,
  result: ({ registry_version: registryVersion, nodes, tables }: Versioned<Pipeline>) => ({
    registryVersion,
    nodes,
    tables,
  }),
});

export const ping = command({
  opcode: Opcode.Ping,
  isRepeatable: always,
  result: (reply: Versioned) => ({ registryVersion: reply.registry_version }),
});

export const reset = command({ opcode: Opcode.Reset, isRepeatable: never, result: () => {} });

export const erase = command({
  opcode: Opcode.Erase,
  // A second try could remove what other clients have pushed since the first.
  isRepeatable: never,
  request: ({ column, value }: { column: string; value: unknown }) => ({ column, value: keyPart(value) }),
  result: ({ erased, tables }: Erasure): Erasure => ({ erased, tables }),
});

export const auth = command({
  opcode: Opcode.Auth,
  isRepeatable: never,
  request: (token: string) => ({ token }),
  result: () => {},
});
