/** The one command table behind TCP, HTTP and the embedded mode: request frames in, reply frames out. */
import { createRequire } from "node:module";
import { beginFrame, endFrame, Format, Frame, frameEnd, Opcode, viewOf } from "../codec/frame.js";
import { JsonWriter } from "../codec/json-writer.js";
import { MsgpackWriter } from "../codec/msgpack-writer.js";
import type { Reader } from "../codec/reader.js";
import { Sink } from "../codec/sink.js";
import { encodeJson, readDocument, writeTree } from "../codec/tree.js";
import { FreshetError } from "../core/errors.js";
import type { Output } from "../core/output.js";
import { Internal } from "../engine/command.js";
import { invalidRequest } from "../engine/request.js";
import { isRecord } from "../pipeline/payload.js";
import { describePlan } from "../pipeline/registration.js";
import type { Database } from "../storage/database.js";
import { type Reporter, silent } from "../storage/reporter.js";
import { Access, accessDenied, Tokens } from "./access.js";
import { Acks } from "./acks.js";
import { errorBody, internalError, outcomeUnknown, protocolError } from "./errors.js";
import { Traffic } from "./traffic.js";

export const { version: VERSION } = createRequire(import.meta.url)("../../package.json") as {
  version: string;
};

export interface CommandOptions {
  /** Whether reset is allowed. */
  testMode?: boolean;
  /** Whether an ack waits for the sync, or only until the system has the bytes. */
  ack?: "synced" | "written";
  payloadBytesMax?: number;
  tokens?: Tokens;
  reporter?: Reporter;
}

export interface Caller {
  access: Access;
  /** Whether the server built the frames itself, from an HTTP route. */
  isRoute: boolean;
}

/** The replies to one run of requests. */
export class Replies {
  /** Reply frames, one for each request. */
  bytes: Buffer = Buffer.alloc(0);
  /** Where the requests that are still unanswered start. */
  consumed = 0;
  /** Whether a frame's length was unusable, after which nothing can be read. */
  isBroken = false;
  /** The latest request's error. */
  error: FreshetError | undefined = undefined;
  /** Start and end of each stretch of replies to writes. They may leave only once those are stored. */
  readonly writes: number[] = [];
  needsSync = false;
  readCount = 0;
  writeCount = 0;
  readonly startedAt = performance.now();

  /** Turns each reply to a write into an error. */
  disown(error: FreshetError): void {
    const { bytes, writes } = this;
    const view = viewOf(bytes);
    const body = encodeJson(errorBody((this.error = error)));
    const sink = new Sink(bytes.length);
    for (let index = 0; index < writes.length; index += 2) {
      sink.append(bytes, writes[index - 1] ?? 0, writes[index]);
      for (let at = writes[index]; at < writes[index + 1]; at = frameEnd(view, at)) {
        const frame = beginFrame(sink, Opcode.Error, Format.Json);
        sink.append(body);
        endFrame(sink, frame);
      }
    }
    sink.append(bytes, writes.at(-1));
    this.bytes = Buffer.from(sink.written());
  }
}

/** A run ends once its replies reach this, so that small requests cannot pile up huge answers. */
const RUN_REPLY_BYTES = 1 << 20;

export class Commands {
  readonly database: Database;
  readonly tokens: Tokens;
  readonly payloadBytesMax: number;
  readonly traffic = new Traffic();
  private readonly options: CommandOptions;
  private readonly acks: Acks;
  private readonly sink = new Sink(2 * RUN_REPLY_BYTES);
  private readonly json = new JsonWriter(this.sink);
  private readonly msgpack = new MsgpackWriter(this.sink);
  /** Where the reply being written starts. */
  private replyStart = 0;

  constructor(database: Database, options: CommandOptions = {}) {
    this.database = database;
    this.options = options;
    this.tokens = options.tokens ?? new Tokens();
    this.payloadBytesMax = options.payloadBytesMax ?? Frame.PayloadBytesMax;
    this.acks = new Acks(database.engine);
  }

  /** Answers whole frames from `start` on, all arriving now. Nothing keeps `bytes` afterwards. */
  run(caller: Caller, bytes: Uint8Array, start = 0): Replies {
    const { sink, database } = this;
    const view = viewOf(bytes);
    const replies = new Replies();
    database.tick();
    sink.at = 0;
    while (start + Frame.LengthBytes <= bytes.length && sink.at < RUN_REPLY_BYTES) {
      const end = frameEnd(view, start);
      this.replyStart = sink.at;
      const payloadBytes = end - start - Frame.HeaderBytes;
      if (payloadBytes < 0 || (payloadBytes > this.payloadBytesMax && !caller.isRoute)) {
        this.refuse(this.badLength(payloadBytes), replies);
        replies.isBroken = true;
        break;
      }
      if (end > bytes.length) break;
      const opcode = view.getUint16(start + Frame.OpcodeAt);
      try {
        this.answer(caller, opcode, bytes, start, end, replies);
      } catch (error) {
        this.fail(error, caller, opcode, replies);
      }
      start = end;
    }
    database.endRun();
    replies.consumed = start;
    replies.bytes = Buffer.from(sink.written());
    return replies;
  }

  /** Calls `send`, perhaps at once, when the replies may leave. */
  release(replies: Replies, send: () => void): void {
    const finish = (failure?: Error) => {
      if (failure !== undefined) replies.disown(outcomeUnknown(failure));
      this.traffic.note(replies);
      send();
    };
    if (replies.writeCount === 0) finish();
    else this.database.whenStored(replies.needsSync || this.options.ack !== "written", finish);
  }

  private answer(
    caller: Caller,
    opcode: number,
    bytes: Uint8Array,
    start: number,
    end: number,
    replies: Replies,
  ): void {
    const command = COMMANDS.get(opcode);
    if (command === undefined || (opcode >= Internal.First && !caller.isRoute)) {
      throw protocolError("unknown_op", `0x${opcode.toString(16).padStart(4, "0")} is not an opcode`, {
        op: opcode,
      });
    }
    if (command.needs & ~caller.access) throw accessDenied(caller.access, command.needs);
    const format = bytes[start + Frame.FormatAt];
    if (command.formats !== undefined && !command.formats.includes(format)) {
      throw protocolError("unsupported_content_type", `this opcode does not take content type ${format}`);
    }
    const { engine } = this.database;
    if (command.write === undefined) {
      command.read(this, engine.payload(bytes, start, end), caller);
      endFrame(this.sink, this.replyStart);
      this.checkReplySize();
      replies.readCount++;
      return;
    }
    if (opcode === Opcode.Reset && !this.options.testMode) {
      throw new FreshetError("reset_disabled_in_production", "reset needs --test-mode", { status: 403 });
    }
    engine.pushes.mayRead = (caller.access & Access.Read) !== 0;
    this.database.write(bytes, start, end);
    if (command.write === "push") this.acks.push(this.sink, opcode);
    else if (command.write === "batch") this.acks.batch(this.sink, opcode);
    else {
      writeTree(this.reply(opcode === Opcode.Reset ? Opcode.Result : opcode), engine.reply);
      endFrame(this.sink, this.replyStart);
    }
    const { writes } = replies;
    if (replies.writeCount++ > 0 && writes[writes.length - 1] === this.replyStart)
      writes[writes.length - 1] = this.sink.at;
    else writes.push(this.replyStart, this.sink.at);
    if (command.alwaysSyncs) replies.needsSync = true;
  }

  /** Starts the reply frame and gives its writer. */
  reply(opcode: Opcode, format = Format.Json): Output {
    beginFrame(this.sink, opcode, format);
    return (format === Format.Json ? this.json : this.msgpack).begin();
  }

  /** Clients refuse a reply beyond the frame limit, so they get an error that they can read instead. */
  readonly checkReplySize = (): void => {
    const bytesMax = Math.max(this.payloadBytesMax, Frame.PayloadBytesMax);
    if (this.sink.at - this.replyStart - Frame.HeaderBytes <= bytesMax) return;
    throw new FreshetError("reply_too_large", `the reply would pass ${bytesMax} bytes; ask for less`, {
      status: 413,
    });
  };

  private badLength(payloadBytes: number): FreshetError {
    const [declared, limit] = [payloadBytes + Frame.Overhead, this.payloadBytesMax + Frame.Overhead];
    if (payloadBytes < 0)
      return protocolError("frame_error", `a frame's length is at least 3, not ${declared}`);
    return protocolError("frame_too_large", `a frame's length is at most ${limit}, not ${declared}`, {
      limit,
      declared,
    });
  }

  private fail(error: unknown, caller: Caller, opcode: number, replies: Replies): void {
    const command = COMMANDS.get(opcode);
    // A bug in the middle of a write may have left state half changed. Stopping keeps that from the disk.
    if (!(error instanceof FreshetError) && command?.write !== undefined) throw error;
    const known =
      error instanceof FreshetError ? error : internalError(error, this.options.reporter ?? silent);
    const isVersioned = opcode === Opcode.Register || (command?.needs === Access.Write && !caller.isRoute);
    this.refuse(
      known,
      replies,
      isVersioned && caller.access !== Access.None ? this.database.engine.version : undefined,
    );
  }

  private refuse(error: FreshetError, replies: Replies, registryVersion?: number): void {
    const body = errorBody((replies.error = error), registryVersion);
    this.sink.at = this.replyStart;
    writeTree(this.reply(Opcode.Error), body);
    endFrame(this.sink, this.replyStart);
    this.traffic.noteRefusal(error);
  }
}

type Read = (commands: Commands, request: Reader, caller: Caller) => void;

type Command = {
  needs: Access;
  /** Undefined if the payload is ignored. */
  formats: Format[] | undefined;
  alwaysSyncs: boolean;
} & ({ write: "push" | "batch" | "other"; read: undefined } | { write: undefined; read: Read });

const BOTH = [Format.Json, Format.Msgpack];
const JSON_ONLY = [Format.Json];

const read = (needs: Access, formats: Format[] | undefined, read: Read): Command => ({
  needs,
  formats,
  alwaysSyncs: false,
  write: undefined,
  read,
});

const write = (
  write: "push" | "batch" | "other",
  alwaysSyncs = write === "other",
  formats = BOTH,
): Command => ({
  needs: write === "other" ? Access.Admin : Access.Write,
  formats,
  alwaysSyncs,
  write,
  read: undefined,
});

const getKeys = (isOneFeature: boolean) =>
  read(Access.Read, BOTH, (commands, request) => {
    const out = commands.reply(Opcode.Result, request.format);
    commands.database.engine.featureReads.getKeys(
      readDocument(request),
      isOneFeature,
      out,
      commands.checkReplySize,
    );
  });

const COMMANDS = new Map<number, Command>([
  [Opcode.Push, write("push")],
  [Opcode.PushSync, write("push", true)],
  [Opcode.PushBatch, write("batch")],
  [Internal.PushFields, write("push")],
  [Internal.PushList, write("batch")],
  [Opcode.Register, write("other", true, JSON_ONLY)],
  [Opcode.Reset, write("other")],
  [
    Opcode.Get,
    read(Access.Read, BOTH, (commands, request) =>
      commands.database.engine.reads.get(request, commands.reply(Opcode.Result, request.format)),
    ),
  ],
  [
    Opcode.BatchGet,
    read(Access.Read, BOTH, (commands, request) =>
      commands.database.engine.reads.batchGet(
        request,
        commands.reply(Opcode.Result),
        commands.checkReplySize,
      ),
    ),
  ],
  [Opcode.GetKeys, getKeys(true)],
  [Opcode.GetKeysFeatures, getKeys(false)],
  [
    Internal.GetByName,
    read(Access.Read, JSON_ONLY, (commands, request) => {
      const [name, key] = readDocument(request) as string[];
      commands.database.engine.featureReads.getByName(name, key, commands.reply(Opcode.Result));
    }),
  ],
  [
    Opcode.Ping,
    read(Access.None, undefined, (commands, _, { access, isRoute }) => {
      if (access === Access.None) throw accessDenied(access, Access.Read);
      const greeting = isRoute ? { pong: true } : { server_version: VERSION };
      writeTree(commands.reply(Opcode.Ping), {
        ...greeting,
        registry_version: commands.database.engine.version,
      });
    }),
  ],
  [
    Opcode.Pipeline,
    // A writer needs the schemas too, and they hold no entity's data.
    read(Access.None, undefined, (commands, _, { access }) => {
      if (access === Access.None) throw accessDenied(access, Access.Read);
      const { registry, version } = commands.database.engine;
      writeTree(commands.reply(Opcode.Pipeline), describePlan(registry.plan, version));
    }),
  ],
  [
    Opcode.Auth,
    read(Access.None, BOTH, (commands, request, caller) => {
      const body = readDocument(request);
      if (!isRecord(body) || typeof body.token !== "string")
        throw invalidRequest("token", "token must be a string");
      caller.access = commands.tokens.accessOf(body.token);
      if (caller.access === Access.None) throw accessDenied(Access.None, Access.Read);
      writeTree(commands.reply(Opcode.Auth), { authenticated: true });
    }),
  ],
]);
