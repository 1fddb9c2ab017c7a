/** Sends a scenario's commands to a client and to a `History` alike, with backfills going on beside them. */
import assert from "node:assert/strict";
import { Opcode } from "../../src/codec/frame.js";
import { plainValue } from "../../src/codec/tree.js";
import { EventCursor } from "../../src/storage/event-cursor.js";
import { rowDifferences, times } from "../model/index.js";
import { History } from "./history.js";

/** The steps, with events that are retained for a while that now and then changes. */
export function withRetention(random, steps) {
  const spanMs = steps.findLast(({ kind }) => kind === "push").at - steps[0].at;
  const pickMs = () =>
    random.pick([2 ** 50, 2 ** 50, 1 + random.int(0, spanMs), 1 + random.int(0, spanMs / 8), 0]);
  const keeps = new Map();
  const retained = (node) => {
    if (!keeps.has(node.name) || random.chance(0.1)) keeps.set(node.name, pickMs());
    return { ...node, keep_events_for_ms: keeps.get(node.name) };
  };
  return steps.map((step) =>
    step.kind === "register"
      ? { ...step, nodes: step.nodes.map((node) => (node.kind === "event" ? retained(node) : node)) }
      : step,
  );
}

export const wireKey = (key) => (key.length > 1 ? key : (key[0] ?? ""));

export class Player {
  history = new History();
  /** The backfill that is under way: its status, and the command that its switch will be. */
  backfill = undefined;
  /** The pipeline that the scenario wants, and whether it wants that backfilled. */
  nodes = undefined;
  wantsBackfill = false;

  constructor(client, random, seen) {
    this.client = client;
    this.random = random;
    this.seen = seen;
  }

  /** Called for each command that is sent, and may return false to keep it back. */
  admit(_send) {
    return true;
  }

  /** Called once a command is in the history. */
  sent(_command) {}

  play(step) {
    if (step.kind === "read") return this.compare(step.at);
    if (step.kind === "sweep") return this.client.sweep();
    if (step.kind === "register") [this.nodes, this.wantsBackfill] = [step.nodes, this.random.chance(0.7)];
    // A client whose registration was lost, refused or undone by a reset sends it again.
    if (this.history.nodes !== this.nodes && this.backfill === undefined) this.register(step.at);
    if (step.kind === "register") return;
    if (this.history.nodes === this.nodes) this.write(step);
    else if (this.phase !== undefined) this.write(this.underOldSchema(step));
  }

  underOldSchema({ kind, at, event, fields, bodies }) {
    const known = this.history.nodes.find(({ name }) => name === event).schema.fields;
    const trimmed = (body) =>
      body && Object.fromEntries(Object.entries(body).filter(([name]) => name in known));
    return { kind, at, event, fields: trimmed(fields), bodies: bodies?.map(trimmed) };
  }

  register(at) {
    const { nodes, history, client } = this;
    const unfilled = this.wantsBackfill ? history.unfilled(nodes) : [];
    const start = () => client.register({ nodes, force: true, backfill: true, wait: false });
    if (unfilled.some(({ event }) => !history.past.streams.has(event)))
      assert.throws(start, { code: "not_retained" });
    else if (unfilled.length > 0) {
      const features = unfilled.flatMap(({ name, features }) => features.map((each) => `${name}.${each}`));
      assert.deepEqual(new Set(start().backfill.features), new Set(features));
      const command = { kind: "backfill", nodes, startedAt: at, startedAfter: history.past.records.length };
      this.backfill = { status: client.commands.backfills.statuses[0], command };
      return;
    }
    this.write({ kind: "register", nodes, at });
  }

  /** To be called whenever the server has run by itself. Returns whether a backfill has just succeeded. */
  watchBackfill() {
    if (this.backfill === undefined) return false;
    const { status, command } = this.backfill;
    const { sequence, changedAt } = this.client.engine;
    if (sequence > this.history.commands.length) this.history.add({ ...command, at: changedAt });
    if (status.state === "done" || status.state === "failed") {
      this.seen.add(`backfill ${status.error?.code ?? "done"}`);
      this.backfill = undefined;
    }
    return status.state === "done";
  }

  /** What a backfill is doing, if one is under way. */
  get phase() {
    const { staging, tables } = this.client.engine.registry;
    if (staging !== undefined) return staging.isFollowing ? "following" : "replaying";
    return [...tables.values()].some(({ absorption }) => absorption) ? "moving" : undefined;
  }

  erase(at) {
    const { random, phase } = this;
    const choices = [...this.history.model.tables.values()].flatMap((table) =>
      table.keys().flatMap((key) => key.map((value, i) => ({ column: table.keyColumns[i], value }))),
    );
    // The marker is logged with the command, so it is on disk as long as the erased value is.
    const marker = `marker-${random.int(0, 1e9)}-`;
    const replayed = phase === "replaying" ? this.backfill?.status.events : Infinity;
    if (choices.length > 0) this.write({ kind: "erase", at, marker, replayed, ...random.pick(choices) });
  }

  write(command) {
    const { client, history, phase } = this;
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
    if (!this.admit(send)) return;
    const { sequence, registry } = client.engine;
    if (phase !== undefined) this.seen.add(`${kind} while ${phase}`);
    else if (registry.stores.some((store) => store.beforeChange)) this.seen.add(`${kind} in a snapshot`);
    const reply = send();
    if (kind === "register" && client.engine.sequence === sequence) history.nodes = command.nodes;
    else if (history.add(command)) assert(reply.idempotent_replay, "a duplicate was counted");
    assert.equal(client.engine.sequence, history.commands.length, "the sequence number");
    this.sent({ kind, isPushSync });
  }

  compare(now) {
    const { client, history } = this;
    const model = history.model.at(now);
    const { tables } = client.at(now).engine.registry;
    assert.deepEqual(new Set(tables.keys()), new Set(model.tables.keys()));
    for (const [name, table] of model.tables) {
      for (const key of table.keys())
        assert.deepEqual(rowDifferences(model.get(name, key), client.get(name, wireKey(key))), []);
    }
    const liveRows = [...tables.values()].flatMap(({ entities }) =>
      times(entities.extent, (row) => entities.isUsed(row) && !entities.isExpired(row, now)).filter(Boolean),
    );
    assert.equal(liveRows.length, model.entityCount(), "live rows");
  }

  /** Every retained event must be there once, in order, with its time. The codec's own test covers every value. */
  async compareRetained(now) {
    const { events } = this.client.commands.database;
    const describe = (event, at, { user, id }) => ({ event, at, user: user ?? null, id: id ?? null });
    const expected = this.history.past
      .events(now)
      .map(({ event, at, fields }) => describe(event, at, fields));
    const cursor = new EventCursor([...events.streams.values()], { now, through: events.ordinal });
    const found = [];
    while (await cursor.fill()) {
      while (cursor.next()) {
        const { event, fields, values } = cursor.row;
        const body = Object.fromEntries(fields.map(({ name }, index) => [name, plainValue(values[index])]));
        found.push(describe(event, cursor.time, body));
      }
    }
    cursor.close();
    assert.deepEqual(found, expected, "the retained events");
  }
}
