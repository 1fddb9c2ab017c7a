/** Every command: who may send it, in which formats, and what answers it. */
import { createRequire } from "node:module";
import { Format, Opcode } from "../codec/frame.js";
import type { Reader } from "../codec/reader.js";
import { readDocument, writeTree } from "../codec/tree.js";
import type { Output } from "../core/output.js";
import { Internal } from "../engine/command.js";
import type { Engine } from "../engine/engine.js";
import { invalidRequest } from "../engine/request.js";
import { isRecord } from "../pipeline/payload.js";
import { describePlan } from "../pipeline/registration.js";
import type { Backfills } from "../storage/backfills.js";
import { Access, accessDenied, type Caller, type Tokens } from "./access.js";

export const { version: VERSION } = createRequire(import.meta.url)("../../package.json") as {
  version: string;
};

/** What a read has to work with. */
export interface ReadContext {
  readonly engine: Engine;
  readonly tokens: Tokens;
  /** Absent where there can be none. */
  readonly backfills?: Backfills;
  /** Starts the reply frame and gives its writer, which throws once the reply has grown too large. */
  reply(opcode: Opcode, format?: Format): Output;
}

export const enum Effect {
  None,
  Push,
  Batch,
  /** Any other command for the engine. */
  Change,
  Snapshot,
  /** A read that is answered later. */
  Explain,
}

export interface Command {
  effect: Effect;
  /** It takes any one of these. */
  needs: Access;
  /** Undefined if the payload is ignored. */
  formats: Format[] | undefined;
  alwaysSyncs: boolean;
  read: ((context: ReadContext, request: Reader, caller: Caller) => void) | undefined;
}

const BOTH = [Format.Json, Format.Msgpack];
const JSON_ONLY = [Format.Json];

const read = (needs: Access, formats: Format[] | undefined, answer: Command["read"]): Command => ({
  effect: Effect.None,
  needs,
  formats,
  alwaysSyncs: false,
  read: answer,
});

const push = (effect: Effect, alwaysSyncs = false): Command => ({
  effect,
  needs: Access.Write,
  formats: BOTH,
  alwaysSyncs,
  read: undefined,
});

const admin = (effect: Effect, formats = BOTH): Command => ({
  ...push(effect, true),
  needs: Access.Admin,
  formats,
});

const getKeys = (isOneFeature: boolean) =>
  read(Access.Read, BOTH, (context, request) => {
    const out = context.reply(Opcode.Result, request.format);
    context.engine.featureReads.getKeys(readDocument(request), isOneFeature, out);
  });

const get = read(Access.Read, BOTH, (context, request) =>
  context.engine.reads.get(request, context.reply(Opcode.Result, request.format)),
);

const batchGet = read(Access.Read, BOTH, (context, request) =>
  context.engine.reads.batchGet(request, context.reply(Opcode.Result)),
);

const getByName = read(Access.Read, JSON_ONLY, (context, request) => {
  const [name, key] = readDocument(request) as string[];
  context.engine.featureReads.getByName(name, key, context.reply(Opcode.Result));
});

const ping = read(Access.All, undefined, (context, _, { isRoute }) => {
  const greeting = isRoute ? { pong: true } : { server_version: VERSION };
  writeTree(context.reply(Opcode.Ping), { ...greeting, registry_version: context.engine.version });
});

/** A writer needs the schemas too, and they hold no entity's data. */
const pipeline = read(Access.All, undefined, (context) => {
  const { registry, version } = context.engine;
  writeTree(context.reply(Opcode.Pipeline), describePlan(registry.plan, version));
});

const backfills = read(Access.All, undefined, (context) =>
  writeTree(context.reply(Opcode.Backfills), { backfills: context.backfills?.statuses ?? [] }),
);

const cancelBackfill = read(Access.Admin, undefined, (context) =>
  writeTree(context.reply(Opcode.CancelBackfill), { cancelled: context.backfills?.cancel() ?? false }),
);

const explain: Command = { ...read(Access.Read, BOTH, undefined), effect: Effect.Explain };

const auth = read(Access.None, BOTH, (context, request, caller) => {
  const body = readDocument(request);
  if (!isRecord(body) || typeof body.token !== "string")
    throw invalidRequest("token", "token must be a string");
  caller.access = context.tokens.accessOf(body.token);
  if (caller.access === Access.None) throw accessDenied(Access.None, Access.Read);
  writeTree(context.reply(Opcode.Auth), { authenticated: true });
});

export const COMMANDS = new Map<number, Command>([
  [Opcode.Ping, ping],
  [Opcode.Register, admin(Effect.Change, JSON_ONLY)],
  [Opcode.Pipeline, pipeline],
  [Opcode.Auth, auth],
  [Opcode.Backfills, backfills],
  [Opcode.CancelBackfill, cancelBackfill],
  [Opcode.Push, push(Effect.Push)],
  [Opcode.PushSync, push(Effect.Push, true)],
  [Opcode.PushBatch, push(Effect.Batch)],
  [Opcode.Get, get],
  [Opcode.GetKeys, getKeys(true)],
  [Opcode.GetKeysFeatures, getKeys(false)],
  [Opcode.BatchGet, batchGet],
  [Opcode.Explain, explain],
  [Opcode.Reset, admin(Effect.Change)],
  [Opcode.Erase, admin(Effect.Change)],
  [Opcode.Snapshot, admin(Effect.Snapshot)],
  [Internal.PushFields, push(Effect.Push)],
  [Internal.PushList, push(Effect.Batch)],
  [Internal.GetByName, getByName],
]);
