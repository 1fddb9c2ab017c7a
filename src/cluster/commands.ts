/**
 * The command table on a cluster node. Its engine is the catalog's, and most replies come later, from partitions.
 *
 * Runs of pushes overlap, and keep their order within each partition. Any other run waits for those before it and
 * holds back those behind, so a connection sees its requests take effect in order, as on a single server.
 */
import { type Format, Opcode } from "../codec/frame.js";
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
import { FIRST_READS, firstRun, nextReadsMax, RunKind } from "./runs.js";
import type { Request } from "./shares.js";

/** What a connection has under way. */
interface Lane {
  queued: Promise<unknown>;
  answered: Promise<unknown>;
  bytes: number;
  readsMax: number;
}

export interface Parts {
  node: ClusterNode;
  context: Context;
  gateway: Gateway;
  changes: Changes;
  /** Why this caller had better go to another node at once, if so. */
  turnsAway(caller: Caller, mayBeStale: boolean): FreshetError | undefined;
}

/** Roughly the memory that a run, and each request in it, takes beside its bytes. */
const RUN_OVERHEAD_BYTES = 4096;
const REQUEST_OVERHEAD_BYTES = 256;
const ACK_BYTES = 80;
/** Under way. Past the first a connection is not read, past the second none is, and past the third requests are refused. */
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
    const payloadBytesMax = caller.isRoute ? Infinity : this.payloadBytesMax;
    const readsMax = this.lanes.get(caller)?.readsMax ?? FIRST_READS;
    const { kind, requests } = firstRun(bytes, payloadBytesMax, readsMax, (opcode, format) =>
      this.kindOf(caller, opcode, format),
    );
    if (requests.length === 0) return super.run(caller, bytes);
    const taken = Buffer.from(bytes.buffer, bytes.byteOffset, requests.at(-1)!.end);
    // A client that can fail over pings a node to learn whether to use it.
    const isProbe = requests[0].opcode === Opcode.Ping && caller.access !== Access.None && !caller.isRoute;
    if (kind === RunKind.Local && !isProbe) return super.run(caller, taken);
    const mayBeStale = kind === RunKind.Read && taken.includes(STALENESS);
    const refusal =
      this.pendingBytes > OVERLOADED_BYTES ? OVERLOADED : this.parts.turnsAway(caller, mayBeStale);
    if (refusal === undefined)
      return isProbe ? super.run(caller, taken) : this.defer(caller, kind, taken, requests);
    const outbox = this.outboxFor(caller, taken, requests);
    outbox.refuseAll(refusal);
    outbox.seal();
    return outbox.replies;
  }

  private kindOf(caller: Caller, opcode: number, format: Format): RunKind {
    if (opcode === Opcode.Ping || opcode === Opcode.Auth) return RunKind.Local;
    try {
      const { effect } = this.admit(caller, opcode, format);
      if (effect === Effect.Push || effect === Effect.Batch) return RunKind.Push;
      return READS.has(opcode) ? RunKind.Read : RunKind.Other;
    } catch {
      return RunKind.Local;
    }
  }

  private outboxFor(caller: Caller, taken: Buffer, requests: Request[]) {
    const replies = new Replies();
    const sink = new Sink(ACK_BYTES * requests.length);
    const refuse = (error: FreshetError, opcode: number) => {
      this.replyStart = 0;
      this.fail(error, caller, opcode, replies);
      sink.append(this.sink.written());
    };
    const refuseAll = (error: unknown) => {
      const known = error instanceof FreshetError ? error : internalError(error, this.parts.context.reporter);
      sink.at = 0;
      for (const { opcode } of requests) refuse(known, opcode);
    };
    const seal = () => {
      replies.bytes = Buffer.from(sink.written());
    };
    replies.consumed = taken.length;
    return { replies, sink, refuse, refuseAll, seal };
  }

  private defer(caller: Caller, kind: RunKind, taken: Buffer, requests: Request[]): Replies {
    const outbox = this.outboxFor(caller, taken, requests);
    const { replies } = outbox;
    const run = { bytes: Buffer.from(taken), requests, outbox, arrivedAt: replies.startedAt };
    const lane = this.laneOf(caller);
    const answered =
      kind === RunKind.Push
        ? this.pushInTurn(lane, run, caller, replies)
        : this.answerInTurn(lane, run, caller, kind);
    const isRead = kind === RunKind.Read || requests[0].opcode === Opcode.Pipeline;
    const size = replies.consumed + RUN_OVERHEAD_BYTES + REQUEST_OVERHEAD_BYTES * requests.length;
    this.pendingBytes += size;
    lane.bytes += size;
    replies[isRead ? "readCount" : "writeCount"] = requests.length;
    replies.isDeferred = true;
    replies.holdsBack =
      kind !== RunKind.Push || lane.bytes > LANE_BYTES_MAX || this.pendingBytes > CROWDED_BYTES;
    replies.awaited = answered.catch(outbox.refuseAll).then(() => {
      this.pendingBytes -= size;
      lane.bytes -= size;
      outbox.seal();
    });
    lane.answered = lane.answered.then(() => replies.awaited);
    if (kind !== RunKind.Push) lane.queued = lane.answered;
    return replies;
  }

  private laneOf(caller: Caller): Lane {
    if (!this.lanes.has(caller))
      this.lanes.set(caller, {
        queued: Promise.resolve(),
        answered: Promise.resolve(),
        bytes: 0,
        readsMax: FIRST_READS,
      });
    return this.lanes.get(caller)!;
  }

  private async pushInTurn(lane: Lane, run: Run, { access }: Caller, replies: Replies): Promise<void> {
    const queued = lane.queued.then(() => this.parts.gateway.push(run, (access & Access.Read) !== 0));
    lane.queued = queued.catch(() => {});
    const { events, isReplay } = await (await queued).acked;
    this.traffic.events += events;
    replies.isReplay = isReplay;
  }

  private async answerInTurn(lane: Lane, run: Run, caller: Caller, kind: RunKind): Promise<void> {
    await lane.answered;
    const { requests, outbox } = run;
    if (kind !== RunKind.Read)
      return outbox.sink.append(await this.answerOther(caller, requests[0].opcode, run.bytes));
    await this.parts.gateway.read(run);
    lane.readsMax = nextReadsMax(lane.readsMax, requests.length, outbox.sink.at);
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
