import { getRandomValues } from "node:crypto";
import { FreshetError } from "../core/errors.js";
import { Engine } from "../engine/engine.js";
import { KeyForm } from "../memory/key.js";
import { DataDirectory, type DataPaths } from "./directory.js";
import { type Disk, localDisk } from "./disk.js";
import { Log, type Waiter } from "./log.js";
import { recover, reopenLog } from "./recovery.js";
import { type Reporter, silent } from "./reporter.js";
import { steadyClock } from "./steady-clock.js";

export interface DatabaseOptions {
  /** Without them nothing is stored. */
  paths?: DataPaths;
  /** Epoch milliseconds; the system's by default. A reading below the previous one counts as that one. */
  clock?: () => number;
  disk?: Disk;
  reporter?: Reporter;
  segmentBytes?: number;
  syncDelayMs?: number;
}

export const newEngine = (): Engine => new Engine(getRandomValues(new Int32Array(KeyForm.SeedWords)));

const NO_COMMANDS = new Uint8Array(0);
const CHORE_INTERVAL_MS = 250;
const SWEEP_SLICE_ROWS = 512;

/** An engine with its clock and its log. Every command that changes state goes through here. */
export class Database {
  readonly engine: Engine;
  log: Log | undefined = undefined;
  private readonly clock: () => number;
  private unlock: (() => Promise<void>) | undefined = undefined;
  private choreTimer: NodeJS.Timeout | undefined = undefined;
  private closing: Promise<void> | undefined = undefined;
  /** Commands that were applied and lie next to each other, to be copied into the log together. */
  private run: Uint8Array = NO_COMMANDS;
  private runStart = 0;
  private runEnd = 0;

  /** A database that stores nothing and does no background work unless asked. */
  constructor(engine = newEngine(), clock = steadyClock(engine.now)) {
    this.engine = engine;
    this.clock = clock;
  }

  static async open(options: DatabaseOptions = {}): Promise<Database> {
    const {
      paths,
      disk = localDisk,
      reporter = silent,
      segmentBytes = 128 << 20,
      syncDelayMs = 20,
    } = options;
    if (paths === undefined) return new Database(newEngine(), options.clock).startChores();
    const directory = new DataDirectory(disk, paths);
    const unlock = await directory.claim();
    try {
      const { engine, end } = await recover(directory, newEngine, reporter);
      const database = new Database(engine, options.clock);
      const onFailure = (error: Error) =>
        reporter.error(
          { kind: "log.failed", error: error.message },
          "the log failed; writes are refused until a restart",
        );
      const segment = await reopenLog(directory, end, reporter);
      database.log = new Log(directory, segment, end.position, { segmentBytes, syncDelayMs, onFailure });
      database.unlock = unlock;
      return database.startChores();
    } catch (error) {
      await unlock();
      throw error;
    }
  }

  /** Reads the clock. What follows, until the next call, arrives at that time. */
  tick(): void {
    this.endRun();
    this.engine.moveTo(Math.max(this.engine.now, Math.floor(this.clock())));
  }

  /**
   * Applies the command in one frame and logs it, or throws a `FreshetError` and changes nothing.
   * The bytes must stay as they are until `endRun`.
   */
  write(bytes: Uint8Array, start: number, end: number): void {
    const { log } = this;
    if (log?.failure !== undefined) {
      throw new FreshetError(
        "wal_unavailable",
        `the log failed (${log.failure.message}); restart the server`,
        { status: 503 },
      );
    }
    if (!this.engine.apply(bytes, start, end) || log === undefined) return;
    if (start !== this.runEnd || bytes !== this.run) {
      this.endRun();
      this.run = bytes;
      this.runStart = start;
    }
    this.runEnd = end;
  }

  /** Copies the commands written so far into the log. */
  endRun(): void {
    if (this.run === NO_COMMANDS) return;
    this.log!.append(this.engine.now, this.run, this.runStart, this.runEnd);
    this.run = NO_COMMANDS;
  }

  /** Calls `waiter`, perhaps at once, when all commands so far are synced, or only written. */
  whenStored(needsSync: boolean, waiter: Waiter): void {
    this.endRun();
    if (this.log === undefined) waiter();
    else this.log.wait(needsSync, waiter);
  }

  /** Frees a slice of what has expired or was dropped. Returns whether more may be waiting. */
  sweep(): boolean {
    const { engine, log } = this;
    if (engine.registry.sweep(engine.changedAt, SWEEP_SLICE_ROWS)) return true;
    this.tick();
    if (log?.failure !== undefined || !engine.registry.isSweepDue(engine.now)) return false;
    // A restart resumes from the latest logged time, so nothing may be swept as of a later one.
    if (engine.changedAt < engine.now) log?.append(engine.now, NO_COMMANDS, 0, 0);
    engine.registry.startSweeps((engine.changedAt = engine.now));
    return true;
  }

  private startChores(): this {
    const work = () => {
      const deadline = performance.now() + 1;
      let hasMore = this.sweep();
      while (hasMore && performance.now() < deadline) hasMore = this.sweep();
      this.choreTimer = setTimeout(work, hasMore ? 2 : CHORE_INTERVAL_MS).unref();
    };
    this.choreTimer = setTimeout(work, CHORE_INTERVAL_MS).unref();
    return this;
  }

  /** Syncs the log and lets go of the directory. */
  close(): Promise<void> {
    clearTimeout(this.choreTimer);
    this.endRun();
    return (this.closing ??= Promise.resolve(this.log?.close()).finally(this.unlock));
  }
}
