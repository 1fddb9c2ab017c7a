import { totalmem } from "node:os";
import { FreshetError } from "../core/errors.js";
import type { Engine } from "../engine/engine.js";
import { HEAP_BYTES_MAX } from "../memory/heap.js";
import type { DataPaths } from "./directory.js";
import { eventsOf, EventStore } from "./event-store.js";
import type { Waiter } from "./log.js";
import { newEngine } from "./recovery.js";
import { steadyClock } from "./steady-clock.js";
import { PURGE_DELAY_MS, Store, type StoreOptions } from "./store.js";

export interface DatabaseOptions extends StoreOptions {
  /** Without them nothing is stored. */
  paths?: DataPaths;
  /** Epoch milliseconds; the system's by default. A reading below the previous one counts as that one. */
  clock?: () => number;
  /** The most memory that state may take. */
  memoryBytesMax?: number;
}

/** The rest is for freed blocks, a snapshot under way, requests and the runtime itself. */
const MEMORY_SHARE = 0.5;
/** Freed memory waits to be reused, and with it state may hold this many times its limit. */
const HELD_PER_USED_MAX = 1.25;
/** More than one command can add to the heap. */
const HEAP_HEADROOM_BYTES = 2 ** 32;

/** With no disk, retained events may take this share of the memory limit again, and go a segment at a time. */
const MEMORY_EVENTS_SHARE = 0.25;
const MEMORY_SEGMENT_BYTES = 1 << 20;

const NO_COMMANDS = new Uint8Array(0);
const CHORE_INTERVAL_MS = 250;
const SWEEP_SLICE_MS = 1;
const SWEEP_STEP_ROWS = 64;
/** Memory is measured again within this many bytes of commands, or after one larger command. */
const MEASURE_BYTES = 32 << 10;

/** An engine with its clock, its limits and its store. Every command that changes state goes through here. */
export class Database {
  readonly engine: Engine;
  readonly store: Store | undefined;
  /** Undefined if the engine was made with nothing to retain its events. */
  readonly events: EventStore | undefined;
  readonly memoryBytesMax: number;
  private readonly clock: () => number;
  private timers: NodeJS.Timeout[] = [];
  private isPurging = false;
  private purgedAt = -Infinity;
  private closing: Promise<void> | undefined = undefined;
  private unmeasuredBytes = Infinity;
  /** Commands that were applied and lie next to each other, to be copied into the log together. */
  private run: Uint8Array = NO_COMMANDS;
  private runStart = 0;
  private runEnd = 0;

  /** Unlike `open`, this starts no background work. */
  constructor(
    engine: Engine,
    options: Pick<DatabaseOptions, "clock" | "memoryBytesMax"> = {},
    store?: Store,
  ) {
    const machineBytes = Math.min(totalmem(), process.constrainedMemory() || Infinity);
    this.engine = engine;
    this.store = store;
    this.events = eventsOf(engine);
    this.clock = options.clock ?? steadyClock(engine.now);
    this.memoryBytesMax = options.memoryBytesMax ?? Math.floor(machineBytes * MEMORY_SHARE);
    if (store === undefined && this.events !== undefined)
      this.events.heldBytesMax = this.memoryBytesMax * MEMORY_EVENTS_SHARE;
  }

  static async open(options: DatabaseOptions = {}): Promise<Database> {
    const store = options.paths && (await Store.open(options.paths, options));
    const database = new Database(
      store?.engine ?? newEngine(new EventStore({ eventSegmentBytes: MEMORY_SEGMENT_BYTES })),
      options,
      store,
    );
    database.startChores(options);
    return database;
  }

  get isClosing(): boolean {
    return this.closing !== undefined;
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
    this.admit(bytes, start, end);
    if (this.engine.apply(bytes, start, end)) this.extendRun(bytes, start, end);
  }

  /** Like `write`, for the plain pushes that `Engine.applyStreak` takes. Returns where they end. */
  writeStreak(bytes: Uint8Array, start: number, limit: number): number {
    this.admit(bytes, start, start);
    const end = this.engine.applyStreak(bytes, start, Math.min(limit, start + MEASURE_BYTES));
    this.unmeasuredBytes += end - start;
    if (end > start) this.extendRun(bytes, start, end);
    return end;
  }

  private admit(bytes: Uint8Array, start: number, end: number): void {
    const { store } = this;
    if ((start !== this.runEnd || bytes !== this.run) && store?.refusal !== undefined) throw store.refusal;
    this.unmeasuredBytes += end - start;
    if (this.unmeasuredBytes > MEASURE_BYTES / 2 || this.engine.registry.runtime.heap.isScarce)
      this.measureMemory();
  }

  private extendRun(bytes: Uint8Array, start: number, end: number): void {
    if (this.store === undefined) return;
    if (start !== this.runEnd || bytes !== this.run) {
      this.endRun();
      this.run = bytes;
      this.runStart = start;
    }
    this.runEnd = end;
  }

  private measureMemory(): void {
    const { usedBytes, vacantBytes, runtime } = this.engine.registry;
    const { heap } = runtime;
    const isFull = usedBytes >= this.memoryBytesMax || heap.pageBytes >= HEAP_BYTES_MAX - HEAP_HEADROOM_BYTES;
    heap.isScarce = isFull || usedBytes + vacantBytes >= this.memoryBytesMax * HELD_PER_USED_MAX;
    heap.mayReuse = !isFull;
    this.unmeasuredBytes = 0;
  }

  /** Copies the commands written so far into the log. */
  endRun(): void {
    if (this.run === NO_COMMANDS) return;
    this.store!.log.append(this.engine.now, this.run, this.runStart, this.runEnd);
    this.run = NO_COMMANDS;
  }

  /** Calls `waiter`, perhaps at once, when all commands so far are synced, or only written. */
  whenStored(needsSync: boolean, waiter: Waiter): void {
    this.endRun();
    if (this.store === undefined) waiter();
    else this.store.log.wait(needsSync, waiter);
  }

  snapshot(): Promise<void> {
    if (this.store === undefined)
      throw new FreshetError("no_storage", "this server stores nothing on disk", { status: 409 });
    this.endRun();
    return this.store.snapshot();
  }

  /** Frees a slice of what has expired or was dropped. Returns whether more may be waiting. */
  sweep(): boolean {
    const { engine, store, events } = this;
    if (engine.registry.sweep(engine.changedAt, SWEEP_STEP_ROWS)) return true;
    this.tick();
    // Trimming may be just what a full disk needs.
    const isDue =
      events?.isTrimDue(engine.now) || (!store?.refusal && engine.registry.isSweepDue(engine.now));
    if (!isDue || store?.log.failure !== undefined) return false;
    // A restart resumes from the latest logged time, so nothing may be swept as of a later one.
    if (engine.changedAt < engine.now) store?.logTime();
    engine.registry.startSweeps((engine.changedAt = engine.now));
    events?.trim(engine.now);
    return true;
  }

  /** What a store does with each snapshot, for events that are retained in memory. */
  private async purgeMemory(events: EventStore, delayMs: number): Promise<void> {
    this.isPurging = true;
    if (events.holdsErased && performance.now() >= this.purgedAt + delayMs) {
      await events.checkpoint()();
      this.purgedAt = performance.now();
    }
    await events.removeRetired();
    this.isPurging = false;
  }

  private startChores({ purgeDelayMs = PURGE_DELAY_MS }: StoreOptions): void {
    const sweep = () => {
      const deadline = performance.now() + SWEEP_SLICE_MS;
      let hasMore = this.sweep();
      while (hasMore && performance.now() < deadline) hasMore = this.sweep();
      this.timers[0] = setTimeout(sweep, hasMore ? 2 * SWEEP_SLICE_MS : CHORE_INTERVAL_MS).unref();
    };
    const maintain = () => {
      this.endRun();
      this.measureMemory();
      for (const { registers } of this.engine.registry.sources.values()) registers.letGo();
      if (this.store !== undefined) void this.store.maintain();
      else if (!this.isPurging) void this.purgeMemory(this.events!, purgeDelayMs);
    };
    this.timers = [
      setTimeout(sweep, CHORE_INTERVAL_MS).unref(),
      setInterval(maintain, CHORE_INTERVAL_MS).unref(),
    ];
  }

  /** Syncs the log and lets go of the directory. */
  close(): Promise<void> {
    for (const timer of this.timers) clearTimeout(timer);
    this.endRun();
    return (this.closing ??= Promise.resolve(this.store?.close()));
  }
}
