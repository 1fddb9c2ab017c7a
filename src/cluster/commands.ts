/**
 * The command table on a cluster node. Its engine is the catalog's, and most replies come later, from partitions.
 *
 * A run is a row of pushes, a row of reads, or one other request. Runs of pushes overlap, and keep their order
 * within each partition. Any other run waits for those before it and holds back those behind, so a connection sees
 * its requests take effect in order, as on a single server.
 */
import { Format, Frame, frameEnd, Opcode, viewOf } from "../codec/frame.js";
import { Sink } from "../codec/sink.js";
import { encodeJson } from "../codec/tree.js";
import { FreshetError } from "../core/errors.js";
import { requestFrame } from "../engine/command.js";
import { Access, type Caller } from "../server/access.js";
import type { ClusterNode } from "../server/cluster-node.js";
import { Effect } from "../server/command-table.js";
import { type CommandOptions, Commands } from "../server/commands.js";
import { internalError } from "../server/errors.js";
import { Replies } from "../server/replies.js";
import type { Database } from "../storage/database.js";
import type { Changes } from "./changes.js";
import type { Context } from "./context.js";
import { unsupported } from "./errors.js";
import type { Gateway, Run } from "./gateway.js";
import { READS, STALENESS } from "./read-router.js";
import type { Request } from "./shares.js";

const enum Kind {
  /** Answered or refused at once, as on a single server. */
  Local,
  Push,
  Read,
  Other,
}

/** What a connection has under way. */
interface Lane {
  queued: Promise<unknown>;
  answered: Promise<unknown>;
  bytes: number;
}

export interface Parts {
  node: ClusterNode;
  context: Context;
  gateway: Gateway;
  changes: Changes;
  /** Why this caller had better go to another node at once, if so. */
  turnsAway(caller: Caller, mayBeStale: boolean): FreshetError | undefined;
}

const RUN_REQUESTS_MAX = 1024;
/** A run of reads is short, since its replies are many times its size. */
const PUSH_RUN_BYTES_MAX = 256 << 10;
const READ_RUN_BYTES_MAX = 32 << 10;
/** Requests under way: past the first a connection is not read, past the second none is, past the third they are refused. */
const LANE_BYTES_MAX = 4 << 20;
const CROWDED_BYTES = 64 << 20;
const OVERLOADED_BYTES = 256 << 20;

const OVERLOADED = new FreshetError("overloaded", "the cluster is not keeping up; try again", {
  status: 503,
});

export class ClusterCommands extends Commands {
  override readonly node: ClusterNode;
  private readonly parts: Parts;
  private readonly lanes = new WeakMap<Caller, Lane>();
  private pendingBytes = 0;

  constructor(database: Database, options: CommandOptions, parts: Parts) {
    super(database, options);
    this.parts = parts;
    this.node = parts.node;
  }

  override run(caller: Caller, bytes: Uint8Array): Replies {
    const view = viewOf(bytes);
    const requests: Request[] = [];
    let kind = Kind.Local;
    for (let start = 0, end, header = -1; start + Frame.LengthBytes <= bytes.length; start = end) {
      end = frameEnd(view, start);
      const payloadBytes = end - start - Frame.HeaderBytes;
      if (end > bytes.length || payloadBytes < 0 || (payloadBytes > this.payloadBytesMax && !caller.isRoute))
        break;
      const opcode = view.getUint16(start + Frame.OpcodeAt);
      const format = bytes[start + Frame.FormatAt];
      if (start === 0) kind = this.kindOf(caller, opcode, format);
      else if (
        end > (kind === Kind.Push ? PUSH_RUN_BYTES_MAX : READ_RUN_BYTES_MAX) ||
        (((opcode << 8) | format) !== header && this.kindOf(caller, opcode, format) !== kind)
      )
        break;
      header = (opcode << 8) | format;
      if (
        requests.push({ opcode, start, end }) === RUN_REQUESTS_MAX ||
        kind === Kind.Local ||
        kind === Kind.Other
      )
        break;
    }
    // With no whole frame there is nothing to run, or a bad length to refuse.
    if (requests.length === 0) return super.run(caller, bytes);
    const taken = bytes.subarray(0, requests.at(-1)!.end);
    const isPing = requests[0].opcode === Opcode.Ping && caller.access !== Access.None && !caller.isRoute;
    const copy = Buffer.from(taken);
    const refusal =
      kind !== Kind.Local || isPing
        ? this.refusalFor(caller, kind === Kind.Read && copy.includes(STALENESS))
        : undefined;
    if (kind === Kind.Local && refusal === undefined) return super.run(caller, taken);
    return this.defer(caller, kind, copy, requests, refusal);
  }

  private kindOf(caller: Caller, opcode: number, format: Format): Kind {
    if (opcode === Opcode.Ping || opcode === Opcode.Auth) return Kind.Local;
    try {
      const { effect } = this.admit(caller, opcode, format);
      return effect === Effect.Push || effect === Effect.Batch
        ? Kind.Push
        : READS.has(opcode)
          ? Kind.Read
          : Kind.Other;
    } catch {
      return Kind.Local;
    }
  }

  private refusalFor(caller: Caller, mayBeStale: boolean): FreshetError | undefined {
    return this.pendingBytes > OVERLOADED_BYTES ? OVERLOADED : this.parts.turnsAway(caller, mayBeStale);
  }

  private defer(
    caller: Caller,
    kind: Kind,
    bytes: Buffer,
    requests: Request[],
    refusal: FreshetError | undefined,
  ): Replies {
    const replies = new Replies();
    const sink = new Sink(128 * requests.length);
    const refuse = (error: unknown, opcode: number) => {
      this.replyStart = 0;
      this.fail(
        error instanceof FreshetError ? error : internalError(error, this.parts.context.reporter),
        caller,
        opcode,
        replies,
      );
      sink.append(this.sink.written());
    };
    const refuseAll = (error: unknown) => {
      sink.at = 0;
      for (const { opcode } of requests) refuse(error, opcode);
    };
    replies.consumed = bytes.length;
    if (refusal !== undefined) {
      refuseAll(refusal);
      replies.bytes = Buffer.from(sink.written());
      return replies;
    }

    const run = { bytes, requests, outbox: { sink, refuse }, arrivedAt: replies.startedAt };
    const lane = this.laneOf(caller);
    const answered =
      kind === Kind.Push
        ? this.pushInTurn(lane, run, caller, replies)
        : this.answerInTurn(lane, run, caller, kind);
    const isRead = kind === Kind.Read || requests[0].opcode === Opcode.Pipeline;
    replies[isRead ? "readCount" : "writeCount"] = requests.length;
    this.pendingBytes += bytes.length;
    lane.bytes += bytes.length;
    replies.isDeferred = true;
    replies.holdsBack =
      kind !== Kind.Push || lane.bytes > LANE_BYTES_MAX || this.pendingBytes > CROWDED_BYTES;
    replies.awaited = answered.catch(refuseAll).then(() => {
      this.pendingBytes -= bytes.length;
      lane.bytes -= bytes.length;
      replies.bytes = Buffer.from(sink.written());
    });
    lane.answered = lane.answered.then(() => replies.awaited);
    if (kind !== Kind.Push) lane.queued = lane.answered;
    return replies;
  }

  private laneOf(caller: Caller): Lane {
    if (!this.lanes.has(caller))
      this.lanes.set(caller, { queued: Promise.resolve(), answered: Promise.resolve(), bytes: 0 });
    return this.lanes.get(caller)!;
  }

  private async pushInTurn(lane: Lane, run: Run, { access }: Caller, replies: Replies): Promise<void> {
    const queued = lane.queued.then(() => this.parts.gateway.push(run, (access & Access.Read) !== 0));
    lane.queued = queued.catch(() => {});
    const { events, isReplay } = await (await queued).acked;
    this.traffic.events += events;
    replies.isReplay = isReplay;
  }

  private async answerInTurn(lane: Lane, run: Run, caller: Caller, kind: Kind): Promise<void> {
    await lane.answered;
    if (kind === Kind.Read) return this.parts.gateway.read(run);
    run.outbox.sink.append(await this.answerOther(caller, run.requests[0].opcode, run.bytes));
  }

  private async answerOther(caller: Caller, opcode: Opcode, frame: Buffer): Promise<Uint8Array> {
    const { changes, context } = this.parts;
    const deadline = performance.now() + context.timeoutMs;
    const reply = (body: unknown) =>
      requestFrame(opcode === Opcode.Reset ? Opcode.Result : opcode, encodeJson(body));
    if (opcode === Opcode.Register || opcode === Opcode.Reset)
      return reply(await changes.alterRegistry(opcode, frame, deadline));
    if (opcode === Opcode.Erase) return reply(await changes.erase(frame, deadline));
    if (opcode === Opcode.Snapshot) return reply(await changes.snapshot());
    if (opcode !== Opcode.Pipeline) throw unsupported("this command");
    await context.catalog.follower.catchUp(performance.now(), deadline);
    const { bytes, error } = super.run(caller, frame);
    if (error !== undefined) throw error;
    return bytes;
  }
}
