/** A client with several URLs. Each "node" is a proxy to one real server, which makes them perfect replicas. */
import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { connect, createServer } from "node:net";
import { buffer } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { startServer } from "../../../scripts/servers.js";
import { Opcode } from "../../codec/frame.js";
import { requestFrame } from "../../engine/command.js";
import * as bv from "../index.js";

const fields = { id: bv.str().optional(), user: bv.str(), n: bv.i64().optional() };
const Plain = bv.event("Plain", fields);
const Deduped = bv.event("Deduped", fields, { dedupeKey: "id" });
const [PlainUser, DedupedUser] = [Plain, Deduped].map((event) =>
  bv.table(`${event.name}User`, event, { key: "user" }, (e) => ({
    events: bv.count(),
    order: bv.lastN(e.n, { n: 9 }),
  })),
);
const FAILOVER_MS = 300;

const outcomeOf = (promise) => promise.catch((error) => error);
const refusal = (code) =>
  requestFrame(Opcode.Error, Buffer.from(JSON.stringify({ error: { code, reason: code, status: 503 } })));

let server, direct;
beforeAll(async () => {
  server = await startServer("freshet", { args: ["--test-mode"] });
  direct = bv.connect(server.tcpUrl);
});
afterAll(() => direct.close().then(() => server.stop()));
beforeEach(async () => {
  await direct.reset();
  await direct.register(PlainUser, DedupedUser);
});

function* framesIn(bytes) {
  for (let at = 0; at < bytes.length;) yield bytes.subarray(at, (at += 4 + bytes.readUInt32BE(at)));
}

async function run(frame) {
  // Answered here, so that a busy machine does not make a node look frozen.
  if (frame.readUInt16BE(4) === Opcode.Ping) return requestFrame(Opcode.Ping, Buffer.from("{}"));
  const upstream = connect(server.tcpPort, "127.0.0.1");
  return buffer(upstream.end(frame));
}

/** A node whose `answer` gives the reply to each frame; by default, the server's. */
async function startNode(scheme) {
  const node = { answer: run, pushes: 0 };
  const answerAll = async (bytes) => {
    const replies = [];
    for (const frame of framesIn(bytes)) {
      if (frame.readUInt16BE(4) === Opcode.Push) node.pushes++;
      replies.push(await node.answer(frame, frame.readUInt16BE(4)));
    }
    return Buffer.concat(replies);
  };
  const listener =
    scheme === "http"
      ? createHttpServer(async (request, response) => response.end(await answerAll(await buffer(request))))
      : createServer(async (socket) => {
          let turn = Promise.resolve();
          socket.on("data", (bytes) => (turn = turn.then(async () => socket.write(await answerAll(bytes)))));
        });
  const sockets = new Set();
  listener.on("connection", (socket) => sockets.add(socket.on("error", () => {})));
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const kill = () => {
    listener.close();
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(kill);
  return Object.assign(node, { url: `${scheme}://127.0.0.1:${listener.address().port}`, kill });
}

const never = () => new Promise(() => {});

/** A client that starts at the first URL. */
function clientOf(urls, options) {
  const random = vi.spyOn(Math, "random").mockReturnValue(0);
  const app = bv.connect(urls, options);
  random.mockRestore();
  onTestFinished(() => app.close());
  return app;
}

describe.each(["tcp", "http"])("over %s", (scheme) => {
  async function threeNodes(options) {
    const nodes = await Promise.all([0, 1, 2].map(() => startNode(scheme)));
    const urls = nodes.map(({ url }) => url);
    return { nodes, app: clientOf(urls, options) };
  }

  test.each([
    ["killed", (node) => node.kill()],
    ["frozen", (node) => (node.answer = never)],
  ])("when a node is %s, only what is safe to repeat goes to the next", async (_, fail) => {
    const { nodes, app } = await threeNodes({ failoverMs: FAILOVER_MS });
    await app.ping();
    nodes[0].answer = async (frame, opcode) => {
      await run(frame);
      if (opcode !== Opcode.Get) return Buffer.of();
      fail(nodes[0]);
      return never();
    };
    const [plain, deduped, row] = await Promise.all([
      outcomeOf(app.push(Plain, { user: "u" })),
      app.push(Deduped, { id: "1", user: "u" }),
      app.get(DedupedUser, "u"),
    ]);
    expect(plain).toMatchObject({ code: "connection_lost", maybeApplied: true });
    expect(plain.message).toContain(nodes[0].url);
    expect([deduped.duplicate, row.events]).toEqual([true, 1]);
    expect((await app.get(PlainUser, "u")).events).toBe(1);
  });

  test("a new client passes over a dead node and a frozen one without risking a push", async () => {
    const { nodes, app } = await threeNodes({ failoverMs: FAILOVER_MS });
    nodes[0].kill();
    nodes[1].answer = never;
    expect(await app.push(Plain, { user: "u" })).toEqual({ duplicate: false });
    expect(nodes[1].pushes).toBe(0);
  });

  test("a node that is slow but answers pings keeps its call", async () => {
    const { nodes, app } = await threeNodes({ failoverMs: 2 * FAILOVER_MS });
    await app.ping();
    nodes[0].answer = (frame, opcode) =>
      setTimeout(opcode === Opcode.Push ? 3 * FAILOVER_MS : 0).then(() => run(frame));
    expect(await app.push(Plain, { user: "u" })).toEqual({ duplicate: false });
    expect(nodes.map(({ pushes }) => pushes)).toEqual([1, 0, 0]);
  });

  test("calls that nodes decline run on another, once and in order", async () => {
    const { nodes, app } = await threeNodes();
    await app.ping();
    nodes[0].answer = (frame, opcode) => (opcode === Opcode.Push ? refusal("not_ready") : run(frame));
    nodes[1].answer = () => refusal("not_ready");
    const pushes = [1, 2, 3].map((n) => app.push(Plain, { user: "u", n }));
    expect(await app.get(PlainUser, "u")).toEqual({ events: 3, order: [1, 2, 3] });
    await Promise.all(pushes);
  });

  test("a node's farewell frees every call behind it", async () => {
    const { nodes, app } = await threeNodes();
    await app.ping();
    const replies = [run, () => refusal("connection_closing"), () => Buffer.of()];
    nodes[0].answer = (frame) => replies.shift()(frame);
    await Promise.all([1, 2, 3].map((n) => app.push(Plain, { user: "u", n })));
    expect(await app.get(PlainUser, "u")).toEqual({ events: 3, order: [1, 2, 3] });
  });

  test("an unknown outcome is repeated only under a dedupe id", async () => {
    const { nodes, app } = await threeNodes();
    await app.ping();
    nodes[0].answer = (frame) => run(frame).then(() => refusal("outcome_unknown"));
    const [plain, deduped] = await Promise.all([
      outcomeOf(app.push(Plain, { user: "u" })),
      app.push(Deduped, { id: "1", user: "u" }),
    ]);
    expect([plain.code, deduped.duplicate]).toEqual(["outcome_unknown", true]);
    expect((await app.get(PlainUser, "u")).events).toBe(1);
  });

  test("when every node declines, a call says at its deadline whether it may have been applied", async () => {
    const { nodes, app } = await threeNodes();
    await app.ping();
    for (const node of nodes) node.answer = () => refusal("not_ready");
    const codes = ["outcome_unknown", "not_ready"];
    nodes[0].answer = () => refusal(codes.shift() ?? "not_ready");
    const [unknown, declined] = await Promise.all([
      outcomeOf(app.push(Deduped, { id: "1", user: "u" }, { timeoutMs: 500 })),
      outcomeOf(app.push(Plain, { user: "u" }, { timeoutMs: 500 })),
    ]);
    expect(unknown).toMatchObject({ code: "timeout", maybeApplied: true });
    expect(declined).toMatchObject({
      code: "unreachable",
      maybeApplied: false,
      cause: { code: "not_ready" },
    });
  });

  test("if no node was ever there, calls fail at once and name them all", async () => {
    const { nodes, app } = await threeNodes({ timeoutMs: 2 ** 30 });
    for (const node of nodes) node.kill();
    const error = await outcomeOf(app.ping());
    expect(error).toMatchObject({ code: "unreachable", maybeApplied: false });
    for (const { url } of nodes) expect(error.message).toContain(url);
  });
});

test("a URL that names the wrong port is passed over", async () => {
  const app = clientOf([`tcp://127.0.0.1:${server.httpPort}`, server.httpUrl]);
  expect(await app.push(Plain, { user: "u" })).toEqual({ duplicate: false });
});

test("a wrong token is reported, not taken for a failed node", async () => {
  const guarded = await startServer("freshet", {
    env: { FRESHET_ADMIN_TOKENS: "a-long-enough-secret-token" },
  });
  onTestFinished(() => guarded.stop());
  for (const url of [guarded.tcpUrl, guarded.httpUrl]) {
    expect(await outcomeOf(clientOf([url, url], { token: "wrong" }).ping())).toMatchObject({
      code: "unauthorized",
    });
  }
});

test.each([[[]], [["tcp://localhost", "localhost:8081"]]])("connect refuses the list %j", (urls) => {
  expect(() => bv.connect(urls)).toThrow("needs a URL of one of these forms");
});
