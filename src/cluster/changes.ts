/** The commands that concern every partition: register, reset, erase and snapshot. */
import { Opcode } from "../codec/frame.js";
import { readDocument } from "../codec/tree.js";
import { FreshetError, quoteAll } from "../core/errors.js";
import { isRecord } from "../pipeline/payload.js";
import { planRegistration } from "../pipeline/registration.js";
import { VERSION } from "../server/command-table.js";
import type { Context } from "./context.js";
import { notReady, unknownOutcome, unsupported } from "./errors.js";
import type { Holdings } from "./holdings.js";
import { allPartitions } from "./partitioning.js";
import type { Partitions } from "./partitions.js";
import { failureOf } from "./push-acks.js";
import { NO_FRAMES } from "./replica.js";
import { Serial } from "./serial.js";
import { Share } from "./shares.js";

type Reply = Record<string, unknown>;

export class Changes {
  private readonly context: Context;
  private readonly partitions: Partitions;
  private readonly holdings: Holdings;
  private readonly proposals = new Serial();
  /** A version that every partition's log is known to have reached. */
  private spreadVersion = 0;

  constructor(context: Context, partitions: Partitions, holdings: Holdings) {
    this.context = context;
    this.partitions = partitions;
    this.holdings = holdings;
  }

  /** Registers or resets. Once it resolves, every partition is at that version for whatever comes next. */
  async alterRegistry(opcode: Opcode, frame: Uint8Array, deadline: number): Promise<Reply> {
    const { catalog } = this.context;
    const { reply, version } = await this.proposals.run(async () => {
      await catalog.follower.catchUp(performance.now(), deadline);
      while (opcode === Opcode.Reset || this.wouldChange(frame)) {
        this.checkOneRelease();
        if (performance.now() > deadline) throw notReady("other registrations kept coming first; try again");
        const change = await catalog.propose(frame, deadline);
        if (change !== undefined) return { reply: change.reply, version: catalog.version };
      }
      // It is refused, or a dry run, or there already. The catalog is not changed by saying which.
      catalog.engine.apply(frame, 0, frame.length);
      return { reply: catalog.engine.reply, version: catalog.version };
    });
    await this.spread(version);
    return opcode === Opcode.Register ? { ...reply, warnings: this.warnings() } : reply;
  }

  /** A pipeline that asks for retained events still registers, so that it can move here unchanged. */
  private warnings(): string[] | undefined {
    const { catalog, reporter } = this.context;
    const events = [...catalog.engine.registry.plan.events.values()].filter(
      ({ keepEventsForMs }) => keepEventsForMs > 0,
    );
    if (events.length === 0) return undefined;
    const warning = `a cluster retains no events, so keep_events_for has no effect on ${quoteAll(events.map(({ name }) => name))}`;
    reporter.warn({ kind: "pipeline.not_retained" }, warning);
    return [warning];
  }

  /** An older node might not understand what a newer one accepts, and would have to stop. */
  private checkOneRelease(): void {
    const other = this.context.members.peers.find(({ release }) => release !== VERSION);
    if (other === undefined) return;
    const reason = `the pipeline cannot change while node ${other.id} runs Freshet ${other.release} and this one ${VERSION}; finish the upgrade`;
    throw new FreshetError("upgrade_in_progress", reason, { status: 409 });
  }

  private wouldChange(frame: Uint8Array): boolean {
    const { engine, version } = this.context.catalog;
    let payload;
    try {
      payload = readDocument(engine.payload(frame, 0, frame.length));
    } catch {
      return false;
    }
    if (isRecord(payload) && payload.backfill === true) throw unsupported("backfill", "backfill");
    return planRegistration(payload, engine.registry.plan, version).plan !== undefined;
  }

  private async spread(version: number): Promise<void> {
    if (version <= this.spreadVersion) return;
    const { writers, timeoutMs } = this.context;
    const deadline = performance.now() + timeoutMs;
    await Promise.all(writers.map((writer) => writer.append(version, NO_FRAMES, 0, deadline))).catch(
      ({ message }: Error) => {
        throw unknownOutcome(`registry version ${version} has not reached every partition yet (${message})`);
      },
    );
    this.spreadVersion = Math.max(this.spreadVersion, version);
  }

  /** An erasure goes into the data topic, whose retention takes the erased value out of Kafka. */
  async erase(frame: Uint8Array, deadline: number): Promise<Reply> {
    const { partitions, context } = this;
    const { catalog } = context;
    await catalog.follower.catchUp(performance.now(), deadline);
    catalog.engine.apply(frame, 0, frame.length);
    const { version } = catalog;
    for (const partition of allPartitions(partitions.count)) partitions.checkServed(partition);
    const parts = allPartitions(partitions.count).map((partition) => new Share(partition).added());
    await Promise.all(
      parts.map(({ share }) => share.receive(partitions.write(share.partition, version, frame, 1, deadline))),
    );
    const failure = failureOf(parts);
    if (failure !== undefined) throw failure;

    const replies = parts.map(
      ({ payload }) => JSON.parse(payload.toString()) as { erased: number; tables: Record<string, number> },
    );
    const tables = new Map<string, number>();
    for (const [table, count] of replies.flatMap((reply) => Object.entries(reply.tables)))
      tables.set(table, (tables.get(table) ?? 0) + count);
    return {
      ...replies[0],
      erased: replies.reduce((sum, { erased }) => sum + erased, 0),
      tables: Object.fromEntries(tables),
    };
  }

  /** Has every live node take a snapshot of each partition that it serves. */
  async snapshot(): Promise<Reply> {
    const { members, peers } = this.context;
    await Promise.all([this.holdings.snapshot(), ...members.peers.map((peer) => peers.snapshot(peer))]).catch(
      ({ message }: Error) => {
        throw new FreshetError("snapshot_failed", message, { status: 503 });
      },
    );
    return { snapshot: true };
  }
}
