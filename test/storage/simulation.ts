/**
 * One seed's life of a server on a `FakeDisk`. The seed picks the pipeline, the commands, the order in which the
 * disk answers, its faults, and the moments at which the process is killed or the power fails. After each restart
 * the state must be the model's for a prefix of the commands that holds every acknowledged one. Every third seed
 * also retains events and backfills, and the retained events must be those of the same prefix.
 */
import assert from "node:assert/strict";
import { setImmediate } from "node:timers/promises";
import { vi } from "vitest";
import { Opcode } from "../../src/codec/frame.js";
import { dataPaths } from "../../src/storage/directory.js";
import { Store } from "../../src/storage/store.js";
import { Random, randomScenario, times } from "../model/index.js";
import { Client } from "./client.js";
import { FakeDisk, systemError } from "./fake-disk.js";
import { Player, withRetention } from "./player.js";

const SCENARIO = { tables: 2, featuresPerTable: 5, coldAfter: true, dedupe: true, changes: 5, steps: 25 };
const TURNS_MAX = 100_000;

class Simulation extends Player {
  /** How many commands must survive a power failure, and how many a kill. */
  synced = 0;
  written = 0;
  /** The disk operations that have been asked for and not yet answered. */
  waiting: { operation: string; path: string; resolve(): void; reject(error: Error): void }[] = [];
  database = undefined;

  constructor(seed, seen, ignores) {
    const random = new Random(seed);
    const retains = seed % 3 === 0;
    const { format, steps } = randomScenario(seed, { ...SCENARIO, changes: retains ? 15 : 5 });
    super(new Client({ format }), random, seen);
    this.steps = retains ? withRetention(random, steps) : steps;
    this.crashChance = random.pick([0.002, 0.005, 0.02]);
    this.faultChance = random.pick([0, 0, 0.02]);
    this.ack = random.pick(["synced", "synced", "written"]);
    this.disk = Object.assign(new FakeDisk(random), { ignores, hasSyncedWrites: random.chance(0.7) });
    this.disk.gate = (operation, path) =>
      new Promise((resolve, reject) => this.waiting.push({ operation, path, resolve, reject }));
    this.options = {
      paths: dataPaths("/data"),
      segmentBytes: random.pick([500, 4000, 1 << 20]),
      snapshotLogBytes: random.pick([2000, 1 << 20]),
      purgeDelayMs: random.pick([0, 50]),
      reporter: { info() {}, warn: ({ kind }) => seen.add(kind), error: ({ kind }) => seen.add(kind) },
    };
  }

  async run() {
    const { random } = this;
    for (const step of this.steps) {
      await this.start();
      this.client.at(step.at);
      this.play(step);
      this.disturb(step.at);
      if (this.phase !== undefined && random.chance(0.03)) this.client.request(Opcode.CancelBackfill, {});
      for (
        let turns = random.pick([0, 1, 2, 20, this.backfill ? 40 : 0]);
        turns > 0 && this.database;
        turns--
      )
        await this.turn();
      if (this.database && random.chance(this.database.store.refusal ? 0.3 : 0.01)) await this.stop();
    }
    this.crash(true);
    await this.start();
  }

  /** Lets the server run until it waits, then answers one disk operation or crashes. Returns whether it lives. */
  async turn() {
    const { random, waiting } = this;
    await setImmediate();
    if (this.watchBackfill()) {
      this.written = Math.max(this.written, this.switchedAfter);
      this.synced = Math.max(this.synced, this.switchedAfter);
    }
    // The rare steps that make or destroy something get more than their share of crashes.
    const isDelicate = waiting.some(({ operation }) => /rename|remove|truncate/.test(operation));
    if (random.chance(isDelicate ? 0.08 : this.crashChance)) return this.crash(random.chance(0.5));
    if (random.chance(0.1)) vi.runOnlyPendingTimers();
    const [next] = waiting.splice(random.int(0, waiting.length - 1), 1);
    if (/sync|write|rename|remove/.test(next?.operation) && random.chance(this.faultChance))
      next.reject(systemError("EIO"));
    else next?.resolve();
    return true;
  }

  get switchedAfter() {
    return this.history.commands.findLastIndex(({ kind }) => kind === "backfill") + 1;
  }

  crash(losesPower) {
    if (this.database !== undefined && this.phase !== undefined) this.seen.add(`crash while ${this.phase}`);
    // Its process is gone, so it must not go on in the background.
    if (this.backfill !== undefined) this.client.commands.backfills.cancel();
    this.backfill = undefined;
    const stage = this.database === undefined ? "recovery" : "serving";
    for (const { operation, path } of this.waiting.splice(0))
      this.seen.add(`crash in ${stage}: ${operation} ${path.replace(/.*[/\d]/, "")}`);
    vi.clearAllTimers();
    if (losesPower) {
      this.disk.cutPower();
      this.written = this.synced;
    } else this.disk.kill();
    this.database = undefined;
    return false;
  }

  /** Takes turns until the promise settles. Returns undefined if the server crashed or an injected fault ended it. */
  async finish(promise) {
    let outcome;
    promise.then(
      (value) => (outcome = { value }),
      (error) => (outcome = { error }),
    );
    for (let turns = 0; outcome === undefined; turns++) {
      assert(turns < TURNS_MAX, "the server hangs");
      if (!(await this.turn())) return undefined;
    }
    if (outcome.error === undefined) return outcome;
    if (!outcome.error.message.includes("injected")) throw outcome.error;
    this.crash(false);
    return undefined;
  }

  async stop() {
    const { log } = this.database.store;
    if ((await this.finish(this.database.close())) === undefined) return;
    if (log.failure === undefined) this.written = this.synced = this.history.commands.length;
    this.crash(this.random.chance(0.5));
  }

  async start() {
    while (this.database === undefined) {
      this.disk.capacityBytes = 2 ** 40;
      const { paths, ...options } = this.options;
      const opened = await this.finish(Store.open(paths, { ...options, disk: this.disk.mount() }));
      if (opened === undefined) continue;
      const { engine } = opened.value;
      const { sequence } = engine;
      assert(
        sequence >= this.written,
        `${this.written} commands were acknowledged, and ${sequence} recovered`,
      );
      assert(sequence <= this.history.commands.length, "commands appeared from nowhere");
      if (sequence < this.history.commands.length) {
        this.seen.add("lost an unacknowledged command");
        this.history = this.history.prefix(sequence);
      }
      // What has been recovered can be read, so it must never be lost after all.
      this.written = this.synced = sequence;
      assert(engine.now >= (this.history.commands.at(-1)?.at ?? 0), "time went back");
      this.database = this.client.attach(opened.value, { ack: this.ack }).database;
      // The earliest time that a restart may resume from shows whatever was swept too soon.
      this.compare(engine.now);
      if (opened.value.events.streams.size > 0) await this.finish(this.compareRetained(engine.now));
    }
  }

  compare(now) {
    super.compare(now);
    if (this.database.store.holdsErased) return;
    for (const { marker } of this.history.commands.filter(({ kind }) => kind === "erase")) {
      this.seen.add("purged an erasure");
      assert.deepEqual(this.disk.pathsWith(marker), []);
    }
    // With nothing left to hide them, the erased events can only be absent if they have left the files.
    assert(!this.database.events.holdsErased, "an erasure was not applied to the retained events");
  }

  /** What goes on beside the scenario. */
  disturb(at) {
    const { random, database, disk } = this;
    random.weighted(
      [100, () => {}],
      [8, () => database.snapshot().catch(() => {})],
      [15, () => void database.store.maintain()],
      [10, () => times(random.int(1, 3), () => database.sweep())],
      [5, () => this.erase(at)],
      [1, () => this.write({ kind: "reset", at })],
      [this.faultChance * 50, () => (disk.capacityBytes = disk.usedBytes + random.int(0, 2000))],
    );
  }

  admit(send) {
    const { refusal } = this.database.store;
    if (refusal) assert.throws(send, { status: 503 });
    return refusal === undefined;
  }

  sent({ kind, isPushSync }) {
    const { client, database } = this;
    const count = this.history.commands.length;
    const { replies } = client;
    const isDurable = this.ack === "synced" || isPushSync || (kind !== "push" && kind !== "batch");
    client.commands.release(replies, () => {
      if (replies.error !== undefined || database !== this.database) return;
      this.written = Math.max(this.written, count);
      if (isDurable) this.synced = Math.max(this.synced, count);
    });
  }
}

/** Runs one seed, and adds the kinds of trouble that it met to `seen`. `ignores` breaks the disk's promises. */
export async function simulate(seed, seen = new Set(), ignores?) {
  // With no real time anywhere, a seed repeats exactly. Each reading is a millisecond on, which ends any slice.
  let elapsedMs = 0;
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  performance.now = () => ++elapsedMs;
  try {
    await new Simulation(seed, seen, ignores).run();
  } catch (error) {
    throw new Error(`FRESHET_TEST_SEED=${seed}: ${error.message}`, { cause: error });
  } finally {
    delete performance.now;
    vi.useRealTimers();
  }
}
