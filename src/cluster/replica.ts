/** A partition's state as it follows Kafka: the questions that it answers, and when it takes a snapshot. */
import { FreshetError } from "../core/errors.js";
import { sweepAlong } from "../storage/recovery.js";
import type { SnapshotInfo } from "../storage/snapshot.js";
import type { Context } from "./context.js";
import { notReady } from "./errors.js";
import { Follower } from "./follower.js";
import type { LogRecord } from "./kafka/topic.js";
import type { PartitionState } from "./partition-state.js";
import { decodeRecord, recordId } from "./record.js";
import type { Snapshots } from "./snapshots.js";
import { endOfTurn, isTurnUsedUp } from "./turns.js";

export type Question =
  /** Answer these reads, at this registry version or a later one, missing no more than the latest `stalenessMs`. */
  | { kind: "read"; frames: Uint8Array; version: number; stalenessMs: number }
  /** Give the replies to the record at this offset. */
  | { kind: "verdict"; id: string; offset: number };

export interface Answer {
  /** Reply frames. */
  bytes: Buffer;
  version: number;
}

export const NO_FRAMES = new Uint8Array(0);

const SNAPSHOT_AGE_MS_MAX = 3_600_000;
/** A snapshot is useless once Kafka has deleted what follows it, so several are taken within the retention. */
const SNAPSHOTS_PER_RETENTION = 4;
const LOG_BYTES_PER_SNAPSHOT_BYTE = 3;
const SNAPSHOT_RETRY_MS = 10_000;
/** Each slice of an idle sweep is as long as this many bytes of records would earn. */
const IDLE_SWEEP_BYTES = 16 << 10;

export class Replica {
  readonly partition: number;
  readonly state: PartitionState;
  readonly follower: Follower;
  /** Its newest snapshot. */
  base: SnapshotInfo | undefined;
  private readonly context: Context;
  readonly snapshots: Snapshots;
  /** What has been applied since the newest snapshot began: the bytes, and the time of the first record. */
  private unsaved = { bytes: 0, since: Infinity };
  private purgeAt = Infinity;
  private retryAt = 0;
  private snapshotCount = 0;
  private isNudging = false;

  constructor(
    context: Context,
    partition: number,
    snapshots: Snapshots,
    state: PartitionState,
    base?: SnapshotInfo,
  ) {
    this.context = context;
    this.partition = partition;
    this.snapshots = snapshots;
    this.state = state;
    this.base = base;
    this.follower = new Follower(context.data, partition, base?.position ?? 0);
  }

  follow(): Promise<void> {
    return this.follower.follow((record) => this.apply(record));
  }

  private apply({ value, time }: LogRecord): Promise<unknown> | undefined {
    const { catalog, verdicts } = this.context;
    const record = decodeRecord(value);
    const version = Math.max(record.version, this.state.engine.version);
    if (catalog.version < version) return this.awaitCatalog(version);
    // Every partition compiles a new pipeline for itself, and all get it at once.
    if (record.version > this.state.engine.version && isTurnUsedUp()) return endOfTurn();
    const replies = this.state.apply(record, time);
    if (replies !== undefined && replies.length > 0)
      verdicts.keep(`${this.partition}/${recordId(record)}`, replies);
    this.unsaved.bytes += value.length;
    this.unsaved.since = Math.min(this.unsaved.since, time);
    return undefined;
  }

  private async awaitCatalog(version: number): Promise<void> {
    const { catalog, timeoutMs } = this.context;
    await catalog.follower.progress.until(() => catalog.version >= version, performance.now() + timeoutMs);
    if (catalog.follower.isStopped) throw new Error(`registry version ${version} cannot be read`);
  }

  async answer(question: Question, deadline: number): Promise<Answer> {
    const { follower, state, context } = this;
    if (question.kind === "read") {
      await follower.catchUp(performance.now() - question.stalenessMs, deadline);
      if (state.engine.version < question.version)
        await follower.until(() => state.engine.version >= question.version, deadline);
      // Reads that waited together wake together. Some replies must leave before the rest are made.
      while (isTurnUsedUp()) {
        await endOfTurn();
        if (performance.now() > deadline) throw notReady("too many reads are waiting");
      }
      return { bytes: state.read(question.frames, context.members.now()), version: state.engine.version };
    }
    await follower.until(() => follower.next > question.offset, deadline);
    const bytes = context.verdicts.of(`${this.partition}/${question.id}`);
    if (bytes === undefined) throw notReady("the replies to the record are no longer known");
    return { bytes, version: state.engine.version };
  }

  /** Called a few times a second. */
  maintain(heldCount: number): void {
    const { engine } = this.state;
    const { catalog, members } = this.context;
    for (const { registers } of engine.registry.sources.values()) registers.letGo();
    // Sweeps go by logged time, and a node may have died between a registration and telling the partitions.
    const needsTime =
      engine.registry.isSweepDue(members.now()) && !engine.registry.isSweepDue(engine.changedAt);
    if ((needsTime || engine.version < catalog.version) && this.follower.next >= this.follower.end)
      void this.nudge();
    if (this.snapshotCount === 0 && this.isSnapshotDue(heldCount)) this.snapshot().catch(() => {});
  }

  private async nudge(): Promise<void> {
    if (this.isNudging) return;
    const { writers, catalog, timeoutMs } = this.context;
    this.isNudging = true;
    await writers[this.partition]
      .append(catalog.version, NO_FRAMES, 0, performance.now() + timeoutMs)
      .catch(() => {});
    this.isNudging = false;
  }

  /** Frees a slice of what has expired or was dropped. Returns whether more is waiting. */
  sweep(): boolean {
    const { registry } = this.state.engine;
    sweepAlong(this.state.engine, IDLE_SWEEP_BYTES);
    return registry.dropped.length > 0 || registry.stores.some(({ isSweeping }) => isSweeping);
  }

  /** Whether something that was erased may still be in a snapshot. */
  get holdsErased(): boolean {
    return this.state.engine.erasedSequence > (this.base?.sequence ?? 0);
  }

  private isSnapshotDue(heldCount: number): boolean {
    const { members, data, storage } = this.context;
    const { snapshotLogBytes = 1 << 30, purgeDelayMs = 60_000 } = storage;
    const now = performance.now();
    this.purgeAt = this.holdsErased ? Math.min(this.purgeAt, now + purgeDelayMs) : Infinity;
    const ageMsMax = Math.min(SNAPSHOT_AGE_MS_MAX, data.settings.retentionMs / SNAPSHOTS_PER_RETENTION);
    const bytesMax = Math.max(
      snapshotLogBytes / heldCount,
      LOG_BYTES_PER_SNAPSHOT_BYTE * (this.base?.bytes ?? 0),
    );
    // While it catches up on old records, each would bring another snapshot.
    const isOld = members.now() - this.unsaved.since >= ageMsMax && now - this.follower.freshAt < ageMsMax;
    return now >= this.retryAt && (now >= this.purgeAt || this.unsaved.bytes >= bytesMax || isOld);
  }

  /** Resolves once a snapshot of the present or a later moment is published. A node takes one at a time. */
  snapshot(): Promise<SnapshotInfo> {
    this.snapshotCount++;
    return this.context.snapshotting.run(() => this.takeSnapshot()).finally(() => this.snapshotCount--);
  }

  private async takeSnapshot(): Promise<SnapshotInfo> {
    const { partition, unsaved, context } = this;
    if (this.base?.position === this.follower.next) return this.base;
    const startedAt = performance.now();
    this.unsaved = { bytes: 0, since: Infinity };
    try {
      const { syncSeconds, ...base } = await this.snapshots.take(this.state, this.follower, this.base);
      const seconds = (performance.now() - startedAt) / 1000;
      this.purgeAt = Infinity;
      Object.assign(context.snapshotting.figures, { bytes: base.bytes, seconds, syncSeconds });
      const fields = { partition, offset: base.position, bytes: base.bytes, ms: Math.round(seconds * 1000) };
      context.reporter.info({ kind: "snapshot.published", ...fields }, "published a snapshot");
      return (this.base = base);
    } catch (error) {
      const { message } = error as Error;
      this.unsaved = {
        bytes: unsaved.bytes + this.unsaved.bytes,
        since: Math.min(unsaved.since, this.unsaved.since),
      };
      this.retryAt = performance.now() + SNAPSHOT_RETRY_MS;
      if (!this.follower.isStopped) {
        context.snapshotting.figures.failures++;
        context.reporter.error({ kind: "snapshot.failed", partition, error: message }, "a snapshot failed");
      }
      throw new FreshetError("snapshot_failed", `the snapshot of partition ${partition} failed: ${message}`, {
        status: 503,
      });
    }
  }
}
