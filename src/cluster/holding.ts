/** One partition that this node holds: getting a state that Kafka goes on from, and getting another after a gap. */
import type { PartitionStatus } from "../server/cluster-node.js";
import { DamageError } from "../storage/blocks.js";
import { newEngine } from "../storage/recovery.js";
import type { Context } from "./context.js";
import { GapError } from "./follower.js";
import { KafkaError } from "./kafka/link.js";
import { type Layout, PartitionState } from "./partition-state.js";
import { Progress } from "./progress.js";
import { Replica } from "./replica.js";
import { Snapshots } from "./snapshots.js";

/** A log this short is replayed without troubling a peer. */
const SHORT_LOG_RECORDS = 256;
const RETRY_MS_MIN = 500;
const RETRY_MS_MAX = 10_000;

export class Holding {
  readonly partition: number;
  readonly snapshots: Snapshots;
  replica: Replica | undefined = undefined;
  /** Whether the replica has caught up once, after which it is asked questions. */
  isServing = false;
  hasServed = false;
  /** Set while it is to be dropped: since when, and the first heartbeat that said so. */
  leaving: { since: number; offset?: number } | undefined = undefined;
  private readonly context: Context;
  private readonly layout: Layout;
  private readonly stopping = new AbortController();
  private readonly pause = new Progress();
  private readonly running: Promise<void>;

  constructor(context: Context, root: string, partition: number) {
    const { data, catalog, payloadBytesMax } = context;
    this.context = context;
    this.partition = partition;
    this.snapshots = new Snapshots(root, partition);
    this.layout = {
      partition,
      partitionCount: data.partitionCount,
      changes: catalog.changes,
      payloadBytesMax,
    };
    this.running = this.run();
  }

  get status(): PartitionStatus {
    const { partition, replica } = this;
    const { next = 0, end = 0 } = replica?.follower ?? {};
    const registry = replica?.state.engine.registry;
    return {
      partition,
      state: !this.isServing ? "loading" : this.leaving === undefined ? "serving" : "leaving",
      offset: next,
      lag: Math.max(0, end - next),
      entities: [...(registry?.tables.values() ?? [])].reduce((sum, { entities }) => sum + entities.size, 0),
      bytes: registry?.usedBytes ?? 0,
    };
  }

  private async run(): Promise<void> {
    const { partition, context } = this;
    const { signal } = this.stopping;
    for (let retryMs = RETRY_MS_MIN; !signal.aborted;) {
      try {
        const replica = await this.recover();
        if (signal.aborted) return;
        void this.serveOnceFresh((this.replica = replica));
        await replica.follow();
      } catch (error) {
        if (signal.aborted) return;
        if (this.isServing) retryMs = RETRY_MS_MIN;
        this.isServing = false;
        this.replica = undefined;
        if (error instanceof KafkaError) {
          await context.data.brokers.backOff();
          continue;
        }
        context.members.announce();
        const kind = error instanceof GapError ? "partition.gap" : "partition.failed";
        context.reporter.error(
          { kind, partition, error: (error as Error).message },
          "a partition is not served; trying again",
        );
        await this.pause.until(() => false, performance.now() + retryMs);
        retryMs = Math.min(2 * retryMs, RETRY_MS_MAX);
      }
    }
  }

  private async serveOnceFresh({ follower }: Replica): Promise<void> {
    const { members, reporter, timeoutMs } = this.context;
    follower.probe();
    if (!(await follower.progress.until(() => performance.now() - follower.freshAt < timeoutMs))) return;
    this.isServing = this.hasServed = true;
    members.announce();
    reporter.info(
      { kind: "partition.serving", partition: this.partition, offset: follower.next },
      "serving a partition",
    );
  }

  /** From its own snapshot, or else a peer's, or else the start of the log. */
  private async recover(): Promise<Replica> {
    const { context, partition, snapshots } = this;
    const [start, end] = await Promise.all([
      context.data.startOffset(partition),
      context.data.endOffset(partition),
    ]);
    const positions = await snapshots.open();
    if (positions[0] > end) {
      throw new Error(
        `its snapshot stands at offset ${positions[0]}, beyond the end of Kafka's log at ${end}, so Kafka has lost committed records`,
      );
    }
    for (const position of positions.filter((each) => each >= start)) {
      const replica = await this.load(position);
      if (replica !== undefined) return replica;
    }
    const copied = start === 0 && end <= SHORT_LOG_RECORDS ? undefined : await this.copyFromPeer();
    if (copied !== undefined) return copied;
    if (start === 0)
      return new Replica(context, partition, snapshots, new PartitionState(newEngine(), this.layout));
    throw new GapError(
      `Kafka holds the partition from offset ${start} only, and neither this node nor a peer has a snapshot that reaches there`,
    );
  }

  private async load(position: number): Promise<Replica | undefined> {
    const { context, partition, snapshots } = this;
    try {
      const { state, base } = await snapshots.load(position, this.layout);
      return new Replica(context, partition, snapshots, state, base);
    } catch (error) {
      if (!(error instanceof DamageError)) throw error;
      context.reporter.warn(
        { kind: "snapshot.damaged", file: error.file },
        "a snapshot is damaged; recovering without it",
      );
      await snapshots.remove(position);
      return undefined;
    }
  }

  private async copyFromPeer(): Promise<Replica | undefined> {
    const { partition, context } = this;
    for (const peer of context.peers.serving(partition)) {
      try {
        const transfer = await context.peers.download(peer, partition, this.stopping.signal);
        await this.snapshots.receive(transfer);
        context.reporter.info(
          { kind: "snapshot.copied", partition, offset: transfer.position, from: peer.id },
          "copied a peer's snapshot",
        );
        const replica = await this.load(transfer.position);
        if (replica !== undefined) return replica;
      } catch (error) {
        const fields = {
          kind: "snapshot.copy_failed",
          partition,
          from: peer.id,
          error: (error as Error).message,
        };
        context.reporter.warn(fields, "could not copy a peer's snapshot");
      }
    }
    return undefined;
  }

  async stop(): Promise<void> {
    this.isServing = false;
    this.stopping.abort();
    this.pause.end();
    this.replica?.follower.stop();
    await this.running;
  }
}
