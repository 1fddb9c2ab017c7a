import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test, vi } from "vitest";
import { Opcode } from "../../src/codec/frame.js";
import { dataPaths } from "../../src/storage/directory.js";
import { newDirectory } from "../storage/servers.js";
import { frame, payer, payment, request, serve, until } from "./wire.js";

const MIB = 1 << 20;
const dropped = (code) => `freshet_connections_dropped_total{code="${code}"}`;
const untilMetric = (server, name, check) => until(async () => check(expect((await server.metrics())[name])));

describe.each([
  ["tcp", (_, opcode, body?) => frame(opcode, body)],
  ["http", (path, _, body?) => request(`POST ${path}`, body)],
])("over %s", (transport, encode) => {
  const ping = encode("/ping", Opcode.Ping);
  const push = encode("/push", Opcode.Push, payment("a"));
  const pong = { body: { registry_version: 1 } };

  /** A client that has asked for 15 MB of rows and then pushed, and reads none of it. */
  async function hoarder(server) {
    await server.call("POST /push", payment("big", { note: "n".repeat(60_000) }));
    const client = await server[transport]();
    client.socket.pause();
    client.send(...Array(250).fill(encode("/get", Opcode.Get, payer("big"))), push);
    return client;
  }

  test("a connection past the limit is told so and counted, and a freed place is used again", async () => {
    const server = await serve({ connectionsMax: 2 });
    const [first, second, third] = [
      await server[transport](),
      await server[transport](),
      await server[transport](),
    ];
    third.send(push);
    expect(await third.rest()).toMatchObject([{ code: "too_many_connections" }]);
    expect(await second.ask(ping)).toMatchObject(pong);
    first.socket.destroy();
    await untilMetric(server, `freshet_connections{listener="${transport}"}`, (value) => value.toBe(1));
    expect(await (await server[transport]()).ask(ping)).toMatchObject(pong);
    expect(await server.metrics()).toMatchObject({
      [dropped("too_many_connections")]: 1,
      freshet_events_total: 0,
    });
  });

  test("when partial requests pass the shared bound, the largest goes and the others finish", async () => {
    const server = await serve({ bufferedBytesMax: MIB });
    const bytes = encode("/push", Opcode.Push, JSON.stringify(payment("a")).padEnd(900_000));
    const [large, small] = [await server[transport](), await server[transport]()];
    large.send(bytes.subarray(0, 800_000));
    await untilMetric(server, "freshet_buffered_bytes", (value) => value.toBeGreaterThan(800_000));
    expect((await small.ask(bytes)).body).toHaveProperty("ack_lsn");
    expect(await large.rest()).toMatchObject([{ code: "buffers_full" }]);
    await untilMetric(server, "freshet_buffered_bytes", (value) => value.toBeLessThan(4096));
    expect(await server.metrics()).toMatchObject({ [dropped("buffers_full")]: 1, freshet_events_total: 1 });
  });

  test("a client that does not read is not answered further, and loses nothing once it does", async () => {
    const server = await serve();
    const client = await hoarder(server);
    await untilMetric(server, "freshet_buffered_bytes", (value) => value.toBeGreaterThan(MIB / 2));
    await sleep(50);
    expect((await server.metrics()).freshet_buffered_bytes).toBeLessThan(4 * MIB);
    expect((await server.call("POST /get", payer("a"))).body).toEqual({});
    client.socket.resume();
    expect((await client.take(251))[250].body).toHaveProperty("ack_lsn");
  });

  test.each([
    ["client_stalled", { stallTimeoutMs: 150 }],
    ["buffers_full", { bufferedBytesMax: MIB / 2 }],
  ])("unread replies end in %s, and their memory is freed", async (code, options) => {
    const server = await serve(options);
    await hoarder(server);
    await untilMetric(server, dropped(code), (value) => value.toBeGreaterThan(0));
    await untilMetric(server, "freshet_buffered_bytes", (value) => value.toBeLessThan(4096));
    expect((await server.call("POST /get", payer("a"))).body).toEqual({});
  });

  test("a request that trickles in is dropped with a code, while an idle client stays", async () => {
    const server = await serve({ stallTimeoutMs: 200 });
    const [idle, slow] = [await server[transport](), await server[transport]()];
    await idle.ask(ping);
    slow.send(encode("/push", Opcode.Push, " ".repeat(100_000)).subarray(0, 200));
    const trickle = setInterval(() => slow.send(" "), 20);
    expect(await slow.rest().finally(() => clearInterval(trickle))).toMatchObject([
      { code: "client_stalled" },
    ]);
    expect(await idle.ask(ping)).toMatchObject(pong);
  });

  test("an idle connection is closed without a word", async () => {
    const client = await (await serve({ idleTimeoutMs: 100 }))[transport]();
    client.send(ping);
    expect(await client.rest()).toMatchObject([pong]);
  });

  test("neither a timeout nor shutdown cuts a slow sync or a slow snapshot", async () => {
    const server = await serve({ paths: dataPaths(newDirectory()), stallTimeoutMs: 150, idleTimeoutMs: 150 });
    const { database } = server.commands;
    const { promise, open } = gate();
    const [whenStored, snapshot] = [database.whenStored.bind(database), database.snapshot.bind(database)];
    vi.spyOn(database, "whenStored").mockImplementation(
      (...args) => void promise.then(() => whenStored(...args)),
    );
    vi.spyOn(database, "snapshot").mockImplementation(() => promise.then(snapshot));
    const clients = [];
    for (const bytes of [push, encode("/snapshot", Opcode.Snapshot, {})]) {
      clients.push(await server[transport]());
      clients.at(-1).send(bytes);
    }
    await sleep(400);
    void server.close();
    open();
    expect(await clients[0].rest()).toMatchObject([{ body: { idempotent_replay: false } }]);
    expect(await clients[1].rest()).toMatchObject([{ body: { snapshot: true } }]);
  });
});

function gate() {
  let open;
  const promise = new Promise((resolve) => (open = resolve));
  return { promise, open };
}
