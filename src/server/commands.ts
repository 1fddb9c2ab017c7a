/** Runs the command table for TCP, HTTP and the embedded mode: request frames in, reply frames out. */
import { beginFrame, endFrame, Format, Frame, frameEnd, Opcode, viewOf } from "../codec/frame.js";
import { JsonWriter } from "../codec/json-writer.js";
import { MsgpackWriter } from "../codec/msgpack-writer.js";
import { Sink } from "../codec/sink.js";
import { encodeJson, readDocument, writeTree } from "../codec/tree.js";
import { FreshetError } from "../core/errors.js";
import type { Output } from "../core/output.js";
import { Internal, requestFrame } from "../engine/command.js";
import type { Engine } from "../engine/engine.js";
import { replyTooLarge } from "../engine/request.js";
import { backfillRequest, Backfills } from "../storage/backfills.js";
import type { Database } from "../storage/database.js";
import { Explainer } from "../storage/explainer.js";
import { type Reporter, silent } from "../storage/reporter.js";
import { Access, accessDenied, type Caller, Tokens } from "./access.js";
import { Acks } from "./acks.js";
import type { ClusterNode } from "./cluster-node.js";
import { type Command, COMMANDS, Effect, type ReadContext } from "./command-table.js";
import { errorBody, internalError, outcomeUnknown, protocolError } from "./errors.js";
import { Replies } from "./replies.js";
import { copyOfReplies } from "./reply-buffers.js";
import { Traffic } from "./traffic.js";

export interface CommandOptions {
  /** Whether reset is allowed. */
  testMode?: boolean;
  /** Whether an ack waits for the sync, or only until the system has the bytes. */
  ack?: "synced" | "written";
  payloadBytesMax?: number;
  tokens?: Tokens;
  reporter?: Reporter;
}

/** A run ends once its replies reach this, so that small requests cannot pile up huge answers. */
const RUN_REPLY_BYTES = 1 << 20;

/** The reply to each of these may have to wait for more than the log, so each starts a run. */
const startsRun = (opcode: number): boolean =>
  opcode === Opcode.Snapshot || opcode === Opcode.Register || opcode === Opcode.Explain;

export class Commands implements ReadContext {
  readonly database: Database;
  readonly engine: Engine;
  readonly tokens: Tokens;
  readonly backfills: Backfills;
  readonly explainer: Explainer;
  readonly payloadBytesMax: number;
  readonly traffic = new Traffic();
  /** Set on a cluster node, whose `engine` has the registry and no entities. */
  readonly node: ClusterNode | undefined = undefined;
  private readonly options: CommandOptions;
  private readonly acks: Acks;
  /** Only a read may be refused for the size of its reply: by then a write has been applied. */
  private isReading = false;
  protected readonly sink: Sink = new Sink(
    2 * RUN_REPLY_BYTES,
    (end) => this.isReading && this.checkReplySize(end),
  );
  private readonly json = new JsonWriter(this.sink);
  private readonly msgpack = new MsgpackWriter(this.sink);
  /** Where the reply being written starts. */
  protected replyStart = 0;

  constructor(database: Database, options: CommandOptions = {}) {
    this.database = database;
    this.engine = database.engine;
    this.options = options;
    this.tokens = options.tokens ?? new Tokens();
    this.payloadBytesMax = options.payloadBytesMax ?? Frame.PayloadBytesMax;
    this.backfills = new Backfills(database, options.reporter ?? silent);
    this.explainer = new Explainer(database);
    this.acks = new Acks(database.engine);
  }

  /** Answers the whole frames at the start of `bytes`, all arriving now. Nothing keeps `bytes` afterwards. */
  run(caller: Caller, bytes: Uint8Array): Replies {
    const { sink, database } = this;
    const view = viewOf(bytes);
    const replies = new Replies();
    database.tick();
    sink.at = 0;
    let start = 0;
    // Requests come in streaks of one kind, whose command is looked up and checked once.
    let header = -1;
    let command!: Command;
    while (
      start + Frame.LengthBytes <= bytes.length &&
      sink.at < RUN_REPLY_BYTES &&
      replies.awaited === undefined
    ) {
      let end = frameEnd(view, start);
      this.replyStart = sink.at;
      const payloadBytes = end - start - Frame.HeaderBytes;
      if (payloadBytes < 0 || (payloadBytes > this.payloadBytesMax && !caller.isRoute)) {
        this.refuse(this.badLength(payloadBytes), caller, replies);
        replies.isBroken = true;
        break;
      }
      if (end > bytes.length) break;
      const opcode = view.getUint16(start + Frame.OpcodeAt);
      const format = bytes[start + Frame.FormatAt];
      if (start > 0 && startsRun(opcode)) break;
      try {
        if (((opcode << 8) | format) !== header) command = this.admit(caller, opcode, format);
        header = (opcode << 8) | format;
        if (command.effect === Effect.None) this.read(command, caller, bytes, start, end, replies);
        else if (command.effect === Effect.Explain) this.explain(caller, bytes, start, end, replies);
        else {
          const streakEnd = opcode === Opcode.Push ? this.writeStreak(bytes, start, replies) : start;
          if (streakEnd > start) end = streakEnd;
          else this.write(command, caller, opcode, bytes, start, end, replies);
        }
      } catch (error) {
        this.fail(error, caller, opcode, replies);
        header = -1;
      }
      start = end;
    }
    database.endRun();
    replies.consumed = start;
    replies.bytes = caller.isRoute ? Buffer.from(sink.written()) : copyOfReplies(sink.written());
    return replies;
  }

  /** Calls `send`, perhaps at once, when the replies may leave. */
  release(replies: Replies, send: () => void): void {
    const finish = (failure?: Error) => {
      if (failure !== undefined) {
        replies.disown(failure instanceof FreshetError ? failure : outcomeUnknown(failure));
        this.traffic.noteRefusal(replies.error!, replies.writeCount);
      }
      this.traffic.note(replies);
      send();
    };
    if (replies.awaited !== undefined) replies.awaited.then(() => finish(), finish);
    else if (replies.writeCount === 0) finish();
    else this.database.whenStored(replies.needsSync || this.options.ack !== "written", finish);
  }

  protected admit(caller: Caller, opcode: number, format: Format): Command {
    const command = COMMANDS.get(opcode);
    if (command === undefined || (opcode >= Internal.First && !caller.isRoute)) {
      throw protocolError("unknown_op", `0x${opcode.toString(16).padStart(4, "0")} is not an opcode`, {
        op: opcode,
      });
    }
    if (command.needs !== Access.None && !(command.needs & caller.access))
      throw accessDenied(caller.access, command.needs);
    if (command.formats !== undefined && !command.formats.includes(format)) {
      throw protocolError("unsupported_content_type", `this opcode does not take content type ${format}`);
    }
    if (opcode === Opcode.Reset && !this.options.testMode) {
      throw new FreshetError("reset_disabled_in_production", "reset needs --test-mode", { status: 403 });
    }
    return command;
  }

  private read(
    command: Command,
    caller: Caller,
    bytes: Uint8Array,
    start: number,
    end: number,
    replies: Replies,
  ): void {
    this.isReading = true;
    try {
      command.read!(this, this.engine.payload(bytes, start, end), caller);
    } finally {
      this.isReading = false;
    }
    endFrame(this.sink, this.replyStart);
    this.checkReplySize(this.sink.at);
    replies.readCount++;
  }

  private write(
    command: Command,
    caller: Caller,
    opcode: number,
    bytes: Uint8Array,
    start: number,
    end: number,
    replies: Replies,
  ): void {
    const { sink, engine, traffic } = this;
    const { pushes } = engine;
    pushes.readBack.isAllowed = (caller.access & Access.Read) !== 0;
    const backfill = opcode === Opcode.Register && backfillRequest(engine.payload(bytes, start, end));
    if (backfill) return this.backfill(caller, backfill, replies);
    if (command.effect === Effect.Snapshot) replies.awaited = this.database.snapshot();
    else this.database.write(bytes, start, end);
    if (command.effect === Effect.Push) {
      this.acks.push(sink, opcode);
      replies.isReplay = pushes.duplicateOf !== 0;
      if (!replies.isReplay) traffic.events++;
    } else if (command.effect === Effect.Batch) {
      this.acks.batch(sink, opcode);
      traffic.events += pushes.count - pushes.duplicates;
    } else {
      const body = command.effect === Effect.Snapshot ? { snapshot: true } : engine.reply;
      writeTree(this.reply(opcode === Opcode.Reset ? Opcode.Result : opcode), body);
      endFrame(sink, this.replyStart);
    }
    replies.noteWrite(this.replyStart, sink.at);
    if (command.alwaysSyncs) replies.needsSync = true;
  }

  private backfill(caller: Caller, payload: Record<string, unknown>, replies: Replies): void {
    const reply = this.backfills.register(payload);
    if (reply instanceof Promise) {
      replies.holdsBack = true;
      return this.replyLater(caller, Opcode.Register, replies, reply.then(encodeJson));
    }
    writeTree(this.reply(Opcode.Register), reply);
    endFrame(this.sink, this.replyStart);
    replies.noteWrite(this.replyStart, this.sink.at);
    replies.needsSync = true;
  }

  private explain(caller: Caller, bytes: Uint8Array, start: number, end: number, replies: Replies): void {
    const sink = new Sink(1024, (size) => this.checkPayloadSize(size));
    const written = this.explainer.explain(readDocument(this.engine.payload(bytes, start, end)), sink);
    const payload = written.then(() => {
      this.checkPayloadSize(sink.at);
      return sink.written();
    });
    this.replyLater(caller, Opcode.Explain, replies, payload);
  }

  /** Makes the reply to a request that has its run to itself, once its payload or its failure is known. */
  private replyLater(caller: Caller, opcode: Opcode, replies: Replies, payload: Promise<Uint8Array>): void {
    replies.isDeferred = true;
    replies.awaited = payload.then(
      (bytes) => void (replies.bytes = Buffer.from(requestFrame(opcode, bytes))),
      (error: unknown) => {
        this.replyStart = 0;
        this.fail(error, caller, opcode, replies);
        replies.bytes = Buffer.from(this.sink.written());
      },
    );
  }

  private writeStreak(bytes: Uint8Array, start: number, replies: Replies): number {
    const limit = Math.min(bytes.length, start + Frame.HeaderBytes + this.payloadBytesMax);
    const end = this.database.writeStreak(bytes, start, limit);
    if (end === start) return end;
    const { count } = this.engine.pushes;
    this.acks.plain(this.sink, Opcode.Push, count);
    this.traffic.events += count;
    replies.noteWrite(this.replyStart, this.sink.at, count);
    return end;
  }

  reply(opcode: Opcode, format = Format.Json): Output {
    beginFrame(this.sink, opcode, format);
    return (format === Format.Json ? this.json : this.msgpack).begin();
  }

  /** Clients refuse a reply beyond the frame limit, so they get an error that they can read instead. */
  private checkReplySize(end: number): void {
    this.checkPayloadSize(end - this.replyStart - Frame.HeaderBytes);
  }

  private checkPayloadSize(size: number): void {
    const bytesMax = Math.max(this.payloadBytesMax, Frame.PayloadBytesMax);
    if (size > bytesMax) throw replyTooLarge(bytesMax);
  }

  private badLength(payloadBytes: number): FreshetError {
    const [declared, limit] = [payloadBytes + Frame.Overhead, this.payloadBytesMax + Frame.Overhead];
    if (payloadBytes < 0)
      return protocolError("frame_error", `a frame's length is at least 3, not ${declared}`);
    return protocolError("frame_too_large", `a frame's length is at most ${limit}, not ${declared}`, {
      limit,
      declared,
    });
  }

  protected fail(error: unknown, caller: Caller, opcode: number, replies: Replies): void {
    const command = COMMANDS.get(opcode);
    // A bug in the middle of a write may have left state half changed. Stopping keeps that from the disk.
    const isRead = command?.effect === Effect.None || command?.effect === Effect.Explain;
    if (!(error instanceof FreshetError) && !isRead) throw error;
    const known =
      error instanceof FreshetError ? error : internalError(error, this.options.reporter ?? silent);
    const isVersioned = opcode === Opcode.Register || (command?.needs === Access.Write && !caller.isRoute);
    this.refuse(known, caller, replies, isVersioned && caller.access !== Access.None);
  }

  protected refuse(error: FreshetError, { isRoute }: Caller, replies: Replies, isVersioned = false): void {
    const status = isRoute ? undefined : error.status;
    const body = errorBody((replies.error = error), {
      status,
      version: isVersioned ? this.engine.version : undefined,
    });
    this.sink.at = this.replyStart;
    writeTree(this.reply(Opcode.Error), body);
    endFrame(this.sink, this.replyStart);
    this.traffic.noteRefusal(error);
  }
}
