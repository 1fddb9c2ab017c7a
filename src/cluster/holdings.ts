/** The partitions that this node holds: taking them on, handing them over, and the memory that they take together. */
import { HEAP_BYTES_MAX } from "../memory/heap.js";
import type { Context } from "./context.js";
import { Holding } from "./holding.js";
import type { Replica } from "./replica.js";

/** Well short of where an engine would start to refuse by itself, which replicas would not do alike. */
const PARTITION_HEAP_BYTES_MAX = 0.75 * HEAP_BYTES_MAX;
const SWEEP_REST_MS = 2;

export class Holdings {
  isFull = false;
  private readonly context: Context;
  private readonly root: string;
  private readonly memoryBytesMax: number;
  private readonly byPartition = new Map<number, Holding>();
  private wanted = new Set<number>();
  /** Partitions whose files are being removed. */
  private readonly dropping = new Map<number, Promise<void>>();
  private sweepTimer: NodeJS.Timeout | undefined = undefined;

  constructor(context: Context, root: string, memoryBytesMax: number) {
    this.context = context;
    this.root = root;
    this.memoryBytesMax = memoryBytesMax;
  }

  get all(): Holding[] {
    return [...this.byPartition.values()].sort((a, b) => a.partition - b.partition);
  }

  get replicas(): Replica[] {
    return this.all.flatMap(({ replica }) => replica ?? []);
  }

  /** Whether every partition that it was told to hold is served. */
  get isComplete(): boolean {
    return [...this.wanted].every((partition) => this.serving(partition) !== undefined);
  }

  serving(partition: number): Replica | undefined {
    const holding = this.byPartition.get(partition);
    return holding?.isServing ? holding.replica : undefined;
  }

  /** Takes on the `wanted` partitions. Any other, and any that was `found` on disk, stays until a peer keeps it. */
  hold(wanted: Set<number>, found: number[] = []): void {
    this.wanted = wanted;
    for (const partition of [...wanted, ...found]) this.takeOn(partition);
    for (const holding of this.byPartition.values())
      holding.leaving = wanted.has(holding.partition)
        ? undefined
        : (holding.leaving ?? { since: performance.now() });
    this.context.members.announce();
  }

  private takeOn(partition: number): void {
    if (!this.byPartition.has(partition) && !this.dropping.has(partition))
      this.byPartition.set(partition, new Holding(this.context, this.root, partition));
  }

  /** Takes a snapshot of each partition that it serves, with all that has been committed so far. */
  async snapshot(): Promise<void> {
    const now = performance.now();
    const replicas = this.all.flatMap(({ partition }) => this.serving(partition) ?? []);
    await Promise.all(replicas.map(({ follower }) => follower.catchUp(now, now + this.context.timeoutMs)));
    await Promise.all(replicas.map((replica) => replica.snapshot()));
  }

  /** Called a few times a second. */
  maintain(): void {
    for (const holding of this.byPartition.values()) if (this.isHandedOver(holding)) this.drop(holding);
    const { replicas } = this;
    for (const replica of replicas) replica.maintain(replicas.length);
    if (this.sweepTimer === undefined) this.sweep();

    const registries = replicas.map(({ state }) => state.engine.registry);
    const isFull =
      registries.reduce((sum, { usedBytes }) => sum + usedBytes, 0) >= this.memoryBytesMax ||
      registries.some(({ runtime }) => runtime.heap.pageBytes >= PARTITION_HEAP_BYTES_MAX);
    if (isFull !== this.isFull) this.context.members.announce();
    this.isFull = isFull;
  }

  private sweep(): void {
    const hasMore = this.replicas.some((replica) => replica.sweep());
    this.sweepTimer = hasMore ? setTimeout(() => this.sweep(), SWEEP_REST_MS) : undefined;
  }

  /**
   * Whether a peer has said that it keeps the partition after this node said that it would not. Kafka puts the
   * heartbeats in one order, so two nodes cannot each leave a partition to the other.
   */
  private isHandedOver({ partition, leaving }: Holding): boolean {
    const { published, peers } = this.context.members;
    if (leaving === undefined || published.composedAt <= leaving.since) return false;
    const saidAt = (leaving.offset ??= published.offset);
    return peers.some(({ offset, states }) => offset > saidAt && states.get(partition) === "serving");
  }

  private drop(holding: Holding): void {
    const { partition } = holding;
    const { members, reporter, snapshotting } = this.context;
    const remove = async () => {
      await holding.stop();
      await snapshotting.run(() => holding.snapshots.removeAll());
      reporter.info({ kind: "partition.dropped", partition }, "handed a partition over");
    };
    const removed = remove().catch(({ message }: Error) =>
      reporter.error(
        { kind: "partition.drop_failed", partition, error: message },
        "could not remove a partition's snapshots",
      ),
    );
    const finish = () => {
      this.dropping.delete(partition);
      if (this.wanted.has(partition)) this.takeOn(partition);
    };
    this.byPartition.delete(partition);
    this.dropping.set(partition, removed.then(finish));
    members.announce();
  }

  /** Like a single server, it takes a last snapshot only to finish an erasure. */
  async close(): Promise<void> {
    clearTimeout(this.sweepTimer);
    this.wanted = new Set();
    await Promise.allSettled(
      this.replicas.filter(({ holdsErased }) => holdsErased).map((replica) => replica.snapshot()),
    );
    await Promise.all([...this.all.map((holding) => holding.stop()), ...this.dropping.values()]);
    await this.context.snapshotting.run(() => Promise.resolve());
  }
}
