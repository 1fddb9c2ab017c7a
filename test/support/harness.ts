import { Packr } from "msgpackr";
import { Format, Frame, Opcode } from "../../src/codec/frame.js";
import { JsonReader } from "../../src/codec/json-reader.js";
import { MsgpackReader } from "../../src/codec/msgpack-reader.js";
import { encodeJson, readDocument } from "../../src/codec/tree.js";
import { requestFrame } from "../../src/engine/command.js";
import { Access } from "../../src/server/access.js";
import { Commands } from "../../src/server/commands.js";
import { Database } from "../../src/storage/database.js";
import { EventStore } from "../../src/storage/event-store.js";
import { newEngine } from "../../src/storage/recovery.js";

const packr = new Packr({ useRecords: false, variableMapSize: true, skipValues: [undefined] });

/**
 * The command table in this process, with a manual clock and no disk. Failures are thrown.
 * After a forced change in which no feature of a table keeps its state, that table has no entities.
 */
export class Harness {
  now = 0;
  format;
  commands;
  /** Each command that changed state, with its arrival time. */
  log = [];

  /** With `retains`, the options of an `EventStore`, events are retained in memory. */
  constructor({ format = "json", retains } = {}) {
    this.format = format === "json" ? Format.Json : Format.Msgpack;
    this.serve(newEngine(retains && new EventStore(retains)));
  }

  serve(engine) {
    this.commands = new Commands(new Database(engine, { clock: () => this.now }), { testMode: true });
  }

  get engine() {
    return this.commands.database.engine;
  }

  at(ms) {
    this.now = ms;
    return this;
  }

  run(opcode, payload, format) {
    const frame = requestFrame(opcode, payload, format);
    const { sequence } = this.engine;
    const replies = this.commands.run({ access: Access.All, isRoute: false }, frame);
    if (this.engine.sequence > sequence) this.log.push({ at: this.now, frame });
    return replies;
  }

  request(opcode, body, format = this.format) {
    const { bytes, error } = this.run(
      opcode,
      format === Format.Json ? encodeJson(body) : packr.pack(body),
      format,
    );
    if (error) throw error;
    const reader = bytes[Frame.FormatAt] === Format.Json ? new JsonReader() : new MsgpackReader();
    return readDocument(reader.reset(bytes, Frame.HeaderBytes));
  }

  /** A request whose reply may come later. */
  async ask(opcode, body) {
    const replies = this.run(opcode, encodeJson(body), Format.Json);
    await new Promise((resolve) => this.commands.release(replies, resolve));
    if (replies.error) throw replies.error;
    return readDocument(new JsonReader().reset(replies.bytes, Frame.HeaderBytes));
  }

  backfill(payload) {
    return this.ask(Opcode.Register, { ...payload, backfill: true });
  }

  explain(table, key, options = {}) {
    return this.ask(Opcode.Explain, { table, key, ...options });
  }

  erase(column, value) {
    return this.request(Opcode.Erase, { column, value });
  }

  /** JSON text in, reply text out. */
  send(opcode, text) {
    const { bytes, error } = this.run(opcode, Buffer.from(text), Format.Json);
    if (error) throw error;
    return bytes.toString("utf8", Frame.HeaderBytes);
  }

  register(payload) {
    return this.request(Opcode.Register, payload, Format.Json);
  }

  push(event, body, options = {}) {
    return this.request(Opcode.Push, { event, body, ...options });
  }

  pushBatch(event, bodies) {
    return this.request(Opcode.PushBatch, { event, bodies });
  }

  get(table, key, options = {}) {
    return this.request(Opcode.Get, { table, key, ...options });
  }

  batchGet(requests, options = {}) {
    return this.request(Opcode.BatchGet, { requests, ...options }).results;
  }

  reset() {
    return this.request(Opcode.Reset, {});
  }

  /** Frees all that has expired by now. */
  sweep() {
    for (const store of this.engine.registry.stores) store.wantSweep();
    while (this.commands.database.sweep());
  }

  /** Rebuilds the engine from the commands alone. */
  restart() {
    const engine = newEngine();
    for (const { at, frame } of this.log) {
      engine.moveTo(at);
      engine.apply(frame, 0, frame.length);
    }
    this.serve(engine);
  }

  stats() {
    const { registry, counters } = this.engine;
    const tables = [...registry.tables.values()];
    return {
      entities: tables.reduce((sum, table) => sum + table.entities.size, 0),
      evictions: counters.evictions,
      bucketsReclaimed: counters.bucketsReclaimed,
      heapBytes: registry.runtime.heap.usedBytes,
      states: tables.flatMap((table) => table.blocks.flatMap((block) => block.states)).length,
    };
  }
}
