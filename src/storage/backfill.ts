/**
 * One backfill. It replays retained events into staged tables, in slices, until they reach the present and can
 * follow the live events. A snapshot then stores them, still unseen, and one small command in the log switches to
 * the new plan. Recovery finds that command and has the result, or does not and drops what was staged.
 */
import { randomUUID } from "node:crypto";
import { FreshetError } from "../core/errors.js";
import { Internal, requestFrame } from "../engine/command.js";
import type { Registry } from "../engine/registry.js";
import { Staging } from "../engine/staging.js";
import type { Plan } from "../pipeline/plan.js";
import type { Database } from "./database.js";
import { EventCursor } from "./event-cursor.js";
import { fillOrRefuse, Replay } from "./event-replay.js";
import type { EventStore } from "./event-store.js";
import type { EventStream } from "./event-stream.js";
import { ChasingPacer, Pacer } from "./pacer.js";
import { sweepAlong } from "./recovery.js";

export interface BackfillStatus {
  id: string;
  state: "replaying" | "committing" | "done" | "failed";
  /** As `Table.feature`. */
  features: string[];
  /** Every event from this time on is retained; null if all are that there ever were. */
  retained_from: number | null;
  /** How many events have been replayed, of at most `total`. */
  events: number;
  total: number;
  /** Those of them with a text that is too long for how the new features use it. */
  skipped: number;
  error?: { code: string; reason: string; status: number };
}

const STEP_EVENTS = 64;
const STEP_ROWS = 64;
/** No event is smaller, so sweeping as if for this much log keeps up with any growth. */
const EVENT_BYTES_MIN = 20;
/** It gives up at this share of the memory limit, before pushes would be refused on its account. */
const MEMORY_SHARE_MAX = 0.9;

const cancelled = (why: string): FreshetError =>
  new FreshetError("backfill_cancelled", `the backfill was given up, and changed nothing: ${why}`, {
    status: 409,
  });

export class Backfill {
  readonly status: BackfillStatus;
  readonly plan: Plan;
  /** Settles once the switch is in the log, and rejects only with a `FreshetError`, unless there is a bug. */
  readonly done: Promise<void>;
  private readonly database: Database;
  private readonly events: EventStore;
  private readonly streams: EventStream[];
  private readonly registry: Registry;
  private readonly staging: Staging;
  private failure: FreshetError | undefined = undefined;

  /** It starts at once. The events that the new features read must all be retained. */
  constructor(database: Database, plan: Plan, features: string[]) {
    const { registry, now } = database.engine;
    this.database = database;
    this.events = database.events!;
    this.plan = plan;
    this.registry = registry;
    this.staging = registry.staging = new Staging(registry, plan);
    this.streams = [...this.staging.registry.sources.keys()].map((name) => this.events.streams.get(name)!);
    this.status = {
      id: randomUUID(),
      state: "replaying",
      features,
      retained_from: this.retainedFrom(now),
      events: 0,
      total: this.retainedCount(),
      skipped: 0,
    };
    registry.isPlanHeld = true;
    this.done = this.run(now);
  }

  /** Returns false if it is too late. */
  cancel(): boolean {
    if (this.registry.staging !== this.staging) return false;
    this.fail(cancelled("it was cancelled"));
    return true;
  }

  /** Frees the plan at once, though a read or a snapshot may keep `run` waiting while another backfill starts. */
  private fail(error: FreshetError): FreshetError {
    if (this.failure !== undefined) return this.failure;
    this.registry.dropStaging();
    this.registry.isPlanHeld = false;
    this.status.state = "failed";
    this.status.error = { code: error.code, reason: error.message, status: error.status };
    return (this.failure = error);
  }

  private retainedFrom(now: number): number | null {
    return Math.max(...this.streams.map((stream) => stream.completeFrom(now))) || null;
  }

  private retainedCount(): number {
    return this.streams.reduce((sum, { count }) => sum + count, 0);
  }

  private async run(now: number): Promise<void> {
    const { database, registry, status } = this;
    const cursor = new EventCursor(this.streams, { now, through: this.events.ordinal });
    try {
      await this.catchUp(cursor).finally(() => cursor.close());
      this.checkGoOn();
      // A segment may have been given up meanwhile, for want of memory or for damage.
      status.retained_from = this.retainedFrom(now);
      status.total = status.events;
      status.state = "committing";
      const commit = () => this.commit();
      await (database.store?.snapshotAlone(commit, () => this.prepareSnapshot()) ?? commit());
      status.state = "done";
      registry.isPlanHeld = false;
    } catch (error) {
      throw error instanceof FreshetError ? this.fail(error) : error;
    }
  }

  private async catchUp(cursor: EventCursor): Promise<void> {
    const { events, staging, status } = this;
    const replay = new Replay(staging.registry, this.streams);
    const pacer = new ChasingPacer(status.total);
    await pacer.rest();
    for (;;) {
      this.checkGoOn();
      cursor.range.through = events.ordinal;
      pacer.note(status.events, (status.total = Math.max(status.events, this.retainedCount())));
      let hasMore = this.replaySome(cursor, replay);
      while (hasMore && !pacer.isDue) hasMore = this.replaySome(cursor, replay);
      // No event can arrive between this look and the start of following.
      if (cursor.isAtEnd) break;
      // A read takes several turns of the event loop, so longer slices need larger ones.
      if (!hasMore) await fillOrRefuse(cursor, pacer.sliceMs);
      if (pacer.isDue) await pacer.rest();
    }
    replay.moveTo(this.database.engine.now);
    staging.follow();
  }

  /** Returns whether the cursor may have more at hand. */
  private replaySome(cursor: EventCursor, replay: Replay): boolean {
    const { registry } = this.staging;
    let count = 0;
    for (; count < STEP_EVENTS && cursor.next(); count++) {
      const source = replay.evaluate(cursor);
      if (source === undefined) this.status.skipped++;
      else source.glue.apply();
    }
    this.status.events += count;
    sweepAlong({ registry, changedAt: registry.runtime.clock.now }, count * EVENT_BYTES_MIN);
    return count === STEP_EVENTS;
  }

  private checkGoOn(): void {
    const { database, registry } = this;
    if (this.failure !== undefined) throw this.failure;
    if (database.isClosing) throw cancelled("the server is stopping");
    if (database.engine.registry !== registry) throw cancelled("the server was reset");
    // Staged rows exist twice while they move.
    const movedBytes = [...this.staging.registry.tables.values()].reduce((sum, t) => sum + t.usedBytes, 0);
    if (registry.usedBytes + movedBytes < database.memoryBytesMax * MEMORY_SHARE_MAX) return;
    const reason =
      "the backfill was given up, and changed nothing: its features do not fit in the memory limit";
    throw new FreshetError("memory_limit", reason, { status: 507 });
  }

  private prepareSnapshot(): void {
    this.checkGoOn();
    this.database.endRun();
  }

  private async commit(): Promise<void> {
    const { database, registry } = this;
    this.checkGoOn();
    const command = requestFrame(Internal.Switch, new Uint8Array(0));
    database.tick();
    database.write(command, 0, command.length);
    const stored = new Promise<Error | undefined>((resolve) => database.whenStored(true, resolve));
    for (const pacer = new Pacer(); registry.absorb(STEP_ROWS);) if (pacer.isDue) await pacer.rest();
    const failure = await stored;
    if (failure !== undefined) {
      const reason = `the log failed (${failure.message}), so the switch may or may not survive a restart`;
      throw new FreshetError("outcome_unknown", reason, { status: 503 });
    }
  }
}
