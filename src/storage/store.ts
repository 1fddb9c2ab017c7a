import { FreshetError } from "../core/errors.js";
import type { Engine } from "../engine/engine.js";
import { DataDirectory, type DataPaths } from "./directory.js";
import type { Disk } from "./disk.js";
import type { EventStore } from "./event-store.js";
import { Log } from "./log.js";
import { reclaimingDisk } from "./reclaim.js";
import { recover, type Recovered, reopenLog } from "./recovery.js";
import { type Reporter, silent } from "./reporter.js";
import { type SnapshotInfo, writeSnapshot } from "./snapshot.js";

export interface StoreOptions {
  disk?: Disk;
  reporter?: Reporter;
  segmentBytes?: number;
  eventSegmentBytes?: number;
  syncDelayMs?: number;
  /** Writes are refused while more than this waits for the disk. */
  unwrittenBytesMax?: number;
  /** The least growth of the log that brings a snapshot. */
  snapshotLogBytes?: number;
  /** How long after an erasure the snapshot starts that takes it off the disk. Erasures meanwhile share it. */
  purgeDelayMs?: number;
}

/** Waiting for this many times a snapshot's size of log keeps snapshots a small share of the work. */
const LOG_BYTES_PER_SNAPSHOT_BYTE = 3;
export const PURGE_DELAY_MS = 60_000;
const RETRY_MS = 10_000;
const DISK_HEADROOM_BYTES = 16 << 20;
const UNWRITTEN_BYTES_MAX = 256 << 20;
const NO_COMMANDS = new Uint8Array(0);

const unavailable = (code: string, reason: string) => new FreshetError(code, reason, { status: 503 });

/** An open data directory: its log, when to take snapshots, and which files may go. */
export class Store {
  readonly engine: Engine;
  readonly events: EventStore;
  readonly log: Log;
  /** The newest snapshot that is known to be good. */
  base: SnapshotInfo;
  /** When the latest snapshot since the start was published, in epoch milliseconds. */
  lastSnapshotAt: number | undefined = undefined;
  lastSnapshotSeconds = 0;
  lastSnapshotSyncSeconds = 0;
  snapshotFailures = 0;
  freeDiskBytes = Infinity;
  private readonly directory: DataDirectory;
  private readonly options: StoreOptions;
  private readonly reporter: Reporter;
  private readonly unlock: () => Promise<void>;
  /** The log position at which the disk will be full, by the latest look. */
  private fullAt = Infinity;
  private running: Promise<void> | undefined = undefined;
  private queued: Promise<void> | undefined = undefined;
  /** By the latest look, since every run of pushes asks. */
  private unwrittenEventBytes = 0;
  private tending: Promise<unknown> | undefined = undefined;
  private purgeAt = Infinity;
  private isPurgeUnfinished = false;
  private retryAt = 0;
  private isClosing = false;

  private constructor(
    directory: DataDirectory,
    { engine, events, base }: Recovered,
    log: Log,
    unlock: () => Promise<void>,
    options: StoreOptions,
  ) {
    this.directory = directory;
    this.engine = engine;
    this.events = events;
    events.whenLogged = () => log.whenSynced();
    this.base = base;
    this.log = log;
    this.unlock = unlock;
    this.options = options;
    this.reporter = options.reporter ?? silent;
    if (this.holdsErased) this.purgeAt = 0;
  }

  static async open(paths: DataPaths, options: StoreOptions): Promise<Store> {
    const { disk = reclaimingDisk, reporter = silent, segmentBytes = 128 << 20, syncDelayMs = 20 } = options;
    const onFailure = ({ message }: Error) =>
      reporter.error(
        { kind: "log.failed", error: message },
        "the log failed; writes are refused until a restart",
      );
    const directory = new DataDirectory(disk, paths);
    const unlock = await directory.claim();
    try {
      const recovered = await recover(directory, reporter, { eventSegmentBytes: options.eventSegmentBytes });
      const { base, end, damaged } = recovered;
      const segment = await reopenLog(directory, end, reporter);
      const log = new Log(directory, segment, end.position, { segmentBytes, syncDelayMs, onFailure });
      const store = new Store(directory, recovered, log, unlock, options);
      for (const position of damaged) await directory.snapshots.remove(position);
      // A crash may have come between publishing the snapshot and removing what it replaces.
      if (base.purges) await store.removeBefore(base.position);
      await store.events.reconcile(recovered.eventIds);
      await store.lookAtDisk();
      return store;
    } catch (error) {
      await unlock();
      throw error;
    }
  }

  /** Why writes are refused at the moment, if they are. */
  get refusal(): FreshetError | undefined {
    const { failure, position, unwrittenBytes } = this.log;
    if (failure !== undefined)
      return unavailable("wal_unavailable", `the log failed (${failure.message}); restart the server`);
    if (position >= this.fullAt)
      return unavailable("disk_full", "the disk is full; writes resume once it has space");
    return unwrittenBytes + this.unwrittenEventBytes > (this.options.unwrittenBytesMax ?? UNWRITTEN_BYTES_MAX)
      ? unavailable("overloaded", "the disk is not keeping up; try again")
      : undefined;
  }

  get isSnapshotting(): boolean {
    return this.running !== undefined;
  }

  /** Whether something that was erased is still in a file. */
  get holdsErased(): boolean {
    return this.engine.erasedSequence > this.base.sequence || this.isPurgeUnfinished;
  }

  /** Called a few times a second, with every applied command in the log. */
  async maintain(): Promise<void> {
    const { snapshotLogBytes = 1 << 30 } = this.options;
    const now = performance.now();
    if (this.holdsErased) this.purgeAt = Math.min(this.purgeAt, now + this.purgeDelayMs);
    const grownBytes = this.log.position - this.base.position;
    const isDue =
      now >= this.purgeAt ||
      grownBytes >= Math.max(snapshotLogBytes, LOG_BYTES_PER_SNAPSHOT_BYTE * this.base.bytes);
    if (isDue && this.running === undefined && now >= this.retryAt && this.log.failure === undefined) {
      this.snapshot().catch(() => {});
    }
    const { events } = this;
    this.unwrittenEventBytes = events.unwrittenBytes;
    // A removal that fails is tried again the next time.
    this.tending ??= Promise.allSettled([events.flushQuietly(), events.removeRetired()]).then(
      () => (this.tending = undefined),
    );
    await this.lookAtDisk();
  }

  /** Logs the present time with no command, so that a restart resumes no earlier. */
  logTime(): void {
    this.log.append(this.engine.now, NO_COMMANDS, 0, 0);
  }

  private async lookAtDisk(): Promise<void> {
    const { disk, segments } = this.directory;
    const writtenPosition = this.log.position - this.log.unwrittenBytes;
    // If the question fails, the log's own writes will say what is wrong.
    this.freeDiskBytes = await disk.freeBytes(segments.directory).catch(() => this.freeDiskBytes);
    this.fullAt = writtenPosition + this.freeDiskBytes - this.unwrittenEventBytes - DISK_HEADROOM_BYTES;
  }

  /** Resolves once a snapshot of the present or a later moment is published. */
  snapshot(): Promise<void> {
    if (this.running === undefined)
      return (this.running = this.takeSnapshot().finally(() => (this.running = undefined)));
    const takeNext = () => {
      this.queued = undefined;
      return this.snapshot();
    };
    return (this.queued ??= this.running.then(takeNext, takeNext));
  }

  /**
   * Takes a snapshot that replaces every older file, and runs `sequel` before any other snapshot can start.
   * `prelude` runs just before its instant.
   */
  async snapshotAlone(sequel: () => Promise<void>, prelude?: () => void): Promise<void> {
    while (this.running !== undefined) await Promise.allSettled([this.running, this.queued]);
    prelude?.();
    await (this.running = this.takeSnapshot(true)
      .then(sequel)
      .finally(() => (this.running = undefined)));
  }

  private async takeSnapshot(purges = this.holdsErased): Promise<void> {
    const startedAt = performance.now();
    const previous = this.base;
    const checkGoOn = () => {
      if (this.isClosing) throw new Error("the server is stopping");
      if (this.log.failure !== undefined) throw this.log.failure;
      if (this.log.position >= this.fullAt) throw new Error("the disk is full");
    };
    try {
      checkGoOn();
      const { syncSeconds, ...base } = await writeSnapshot(
        this.directory,
        this.engine,
        this.log,
        purges,
        checkGoOn,
      );
      this.base = base;
      this.isPurgeUnfinished = purges;
      // The previous snapshot and its log stay, in case this one is damaged, unless they hold what was erased.
      await this.removeBefore(purges ? base.position : previous.position);
      await this.events.removeRetired();
      this.isPurgeUnfinished = false;
      this.purgeAt = this.holdsErased ? startedAt + this.purgeDelayMs : Infinity;
      this.lastSnapshotAt = Date.now();
      this.lastSnapshotSyncSeconds = syncSeconds;
      this.lastSnapshotSeconds = (performance.now() - startedAt) / 1000;
      const fields = {
        position: base.position,
        bytes: base.bytes,
        ms: Math.round(performance.now() - startedAt),
      };
      this.reporter.info({ kind: "snapshot.published", ...fields }, "published a snapshot");
    } catch (error) {
      const { message } = error as Error;
      this.snapshotFailures++;
      this.retryAt = performance.now() + RETRY_MS;
      if (!this.isClosing)
        this.reporter.error({ kind: "snapshot.failed", error: message }, "a snapshot failed");
      throw unavailable("snapshot_failed", `the snapshot failed: ${message}`);
    }
  }

  private get purgeDelayMs(): number {
    return this.options.purgeDelayMs ?? PURGE_DELAY_MS;
  }

  private async removeBefore(position: number): Promise<void> {
    const { snapshots, segments, tornTails } = this.directory;
    for (const series of [snapshots, segments]) await series.removeBefore(position);
    await tornTails.removeBefore(position + 1);
  }

  /** Syncs the log and lets go of the directory. A snapshot under way is given up, unless it purges an erasure. */
  async close(): Promise<void> {
    try {
      if (this.holdsErased && this.log.failure === undefined) await this.snapshot().catch(() => {});
      this.isClosing = true;
      await Promise.allSettled([this.running, this.queued, this.tending, this.events.whenFlushed()]);
      await this.log.close();
    } finally {
      await this.unlock();
    }
  }
}
