/**
 * One seed's life of a server on a `FakeDisk`. The seed picks the pipeline, the commands, the order in which the
 * disk answers, its faults, and the moments at which the process is killed or the power fails. After each restart
 * the state must be the model's for a prefix of the commands that holds every acknowledged one.
 */
import assert from "node:assert/strict";
import { setImmediate } from "node:timers/promises";
import { vi } from "vitest";
import { Opcode } from "../../src/codec/frame.js";
import { dataPaths } from "../../src/storage/directory.js";
import { Store } from "../../src/storage/store.js";
import { Random, randomScenario, rowDifferences, times } from "../model/index.js";
import { Client } from "./client.js";
import { FakeDisk, systemError } from "./fake-disk.js";
import { History } from "./history.js";

const SCENARIO = { tables: 2, featuresPerTable: 5, coldAfter: true, dedupe: true, changes: 5, steps: 25 };
const TURNS_MAX = 100_000;

class Simulation {
  history = new History();
  /** How many commands must survive a power failure, and how many a kill. */
  synced = 0;
  written = 0;
  /** The disk operations that have been asked for and not yet answered. */
  waiting: { operation: string; path: string; resolve(): void; reject(error: Error): void }[] = [];
  database = undefined;

  constructor(seed, seen, ignores) {
    const random = (this.random = new Random(seed));
    const { format, steps } = randomScenario(seed, SCENARIO);
    this.steps = steps;
    this.seen = seen;
    this.client = new Client({ format });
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
      for (let turns = random.pick([0, 1, 2, 20]); turns > 0 && this.database; turns--) await this.turn();
      if (this.database && random.chance(this.database.store.refusal ? 0.3 : 0.01)) await this.stop();
    }
    this.crash(true);
    await this.start();
  }

  /** Lets the server run until it waits, then answers one disk operation or crashes. Returns whether it lives. */
  async turn() {
    const { random, waiting } = this;
    await setImmediate();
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

  crash(losesPower) {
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
    }
  }

  compare(now) {
    const { client, history, database } = this;
    const model = history.model.at(now);
    const { tables } = client.at(now).engine.registry;
    assert.deepEqual(new Set(tables.keys()), new Set(model.tables.keys()));
    for (const [name, table] of model.tables) {
      for (const key of table.keys()) {
        const row = client.get(name, key.length > 1 ? key : (key[0] ?? ""));
        assert.deepEqual(rowDifferences(model.get(name, key), row), []);
      }
    }
    const liveRows = [...tables.values()].flatMap(({ entities }) =>
      times(entities.extent, (row) => entities.isUsed(row) && !entities.isExpired(row, now)).filter(Boolean),
    );
    assert.equal(liveRows.length, model.entityCount(), "live rows");
    if (database.store.holdsErased) return;
    for (const { marker } of history.commands.filter(({ kind }) => kind === "erase")) {
      this.seen.add("purged an erasure");
      assert.deepEqual(this.disk.pathsWith(marker), []);
    }
  }

  play(step) {
    if (step.kind === "register") this.nodes = step.nodes;
    if (step.kind === "read") return this.compare(step.at);
    if (step.kind === "sweep") return this.client.sweep();
    // A client whose registration was lost, or undone by a reset, sends it again.
    if (this.history.nodes !== this.nodes) this.write({ kind: "register", nodes: this.nodes, at: step.at });
    if (step.kind !== "register" && this.history.nodes === this.nodes) this.write(step);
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

  erase(at) {
    const { random } = this;
    const choices = [...this.history.model.tables.values()].flatMap((table) =>
      table.keys().flatMap((key) => key.map((value, i) => ({ column: table.keyColumns[i], value }))),
    );
    // The marker is logged with the command, so it is on disk as long as the erased value is.
    const marker = `marker-${random.int(0, 1e9)}-`;
    if (choices.length > 0) this.write({ kind: "erase", at, marker, ...random.pick(choices) });
  }

  write(command) {
    const { client, database, history } = this;
    const { kind, event, fields, get, read, column, value, marker } = command;
    const isPushSync = kind === "push" && this.random.chance(0.1);
    const send = {
      register: () => client.register({ nodes: command.nodes, force: true }),
      push: () =>
        client.request(isPushSync ? Opcode.PushSync : Opcode.Push, { event, body: fields, get, read }),
      batch: () => client.pushBatch(event, command.bodies),
      erase: () => client.request(Opcode.Erase, { column, value, marker }),
      reset: () => client.reset(),
    }[kind];
    if (database.store.refusal) return assert.throws(send, { status: 503 });
    const { sequence } = database.engine;
    if (database.engine.registry.stores.some((store) => store.beforeChange))
      this.seen.add(`${kind} in a snapshot`);
    const reply = send();
    if (kind === "register" && database.engine.sequence === sequence) history.nodes = command.nodes;
    else if (history.add(command)) assert(reply.idempotent_replay, "a duplicate was counted");
    const count = history.commands.length;
    assert.equal(database.engine.sequence, count, "the sequence number");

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
