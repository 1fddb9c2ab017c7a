/** Backfill and explain as users meet them: the built command, real sockets, and the SDK in all its forms. */
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { Opcode } from "../../src/codec/frame.js";
import * as bv from "../../src/sdk/index.js";
import { serve, start } from "../cli/run.js";
import { save } from "../cli/scratch.js";
import { times } from "../model/index.js";
import { clientsOf, frame } from "../server/wire.js";
import { newDirectory } from "../storage/servers.js";

const { server, env, freshet } = await serve({ args: ["--test-mode"] });

const Sale = bv.event("Sale", { user: bv.str(), amount: bv.f64() }, { keepEventsFor: "30d" });
const Before = bv.table("User", Sale, { key: "user" }, () => ({ sales: bv.count() }));
const After = bv.table("User", Sale, { key: "user" }, (e) => ({
  sales: bv.count(),
  spent: bv.sum(e.amount, { window: "7d" }),
  median: bv.quantile(e.amount, { q: 0.5 }),
}));
const AFTER_FILE = save("after.json", JSON.stringify(bv.registerPayload([After])));

/** Each of 1,000 users gets `each` sales of 2. */
async function fill(app, each) {
  await app.reset();
  await app.register(Before);
  const bodies = times(1000 * Math.min(each, 50), (n) => ({ user: `u${n % 1000}`, amount: 2 }));
  for (let sent = 0; sent < 1000 * each; sent += bodies.length) await app.pushMany(Sale, bodies);
}

function opened(app) {
  onTestFinished(() => app.close());
  return app;
}

describe.each([
  ["over TCP", () => bv.connect(server.tcpUrl)],
  ["over HTTP", () => bv.connect(server.httpUrl)],
  ["embedded in memory", () => bv.open()],
  ["embedded and durable", () => bv.open({ dataDir: newDirectory() })],
])("the SDK %s", (_, makeApp) => {
  test("backfills while its own pushes go on, with progress, and explains the result", async () => {
    const app = opened(await makeApp());
    await fill(app, 500);
    const states = new Set();
    let [isDone, pushed] = [false, 0];
    const registering = app.register([After], {
      backfill: true,
      onProgress: ({ state }) => states.add(state),
    });
    void Promise.allSettled([registering]).then(() => (isDone = true));
    for (; ; pushed++) {
      if (isDone) break;
      await app.push(Sale, { user: "u1", amount: 2 });
      await sleep(1);
    }
    const { backfill, registryVersion } = await registering;
    expect(backfill).toMatchObject({
      state: "done",
      features: ["User.spent", "User.median"],
      retainedFrom: null,
    });
    expect(pushed).toBeGreaterThan(1);
    expect(states).toContain("replaying");
    expect(await app.ping()).toEqual({ registryVersion });
    const row = { sales: 500 + pushed, spent: 2 * (500 + pushed), median: expect.closeTo(2, 1) };
    expect(await app.get(After, "u1")).toEqual(row);
    const explanation = await app.explain(After, "u1", { limit: 2 });
    expect(explanation).toMatchObject({ features: row, served: row, complete: true, eventCount: row.sales });
    expect(explanation.events).toMatchObject(times(2, () => ({ fields: { user: "u1", amount: 2 } })));
  });
});

test("an explanation holds up no other call of the same app", async () => {
  const app = opened(bv.connect(server.tcpUrl));
  await fill(app, 2000);
  let [isDone, reads] = [false, 0];
  const explaining = app.explain(Before, "u1").finally(() => (isDone = true));
  for (; ; reads++) {
    await app.get(Before, "u1");
    if (isDone) break;
  }
  expect((await explaining).eventCount).toBe(2000);
  // On one connection, the second read at the latest would come back behind the explanation.
  expect(reads).toBeGreaterThan(3);
});

test("on one connection, what follows a waiting backfill runs after it, and replies keep their order", async () => {
  await fill(opened(bv.connect(server.tcpUrl)), 3);
  const connection = await clientsOf(server).tcp();
  const key = { table: "User", key: "u1" };
  connection.send(
    frame(Opcode.Get, key),
    frame(Opcode.Register, { ...bv.registerPayload([After]), backfill: true }),
    frame(Opcode.Explain, key),
    frame(Opcode.Explain, "{"),
    frame(Opcode.Get, key),
  );
  const row = { sales: 3, spent: 6 };
  expect((await connection.take(5)).map(({ body }) => body)).toMatchObject([
    { sales: 3 },
    { status: "ok" },
    { features: row },
    { error: { code: "invalid_json_body" } },
    row,
  ]);
});

describe("the command", () => {
  test("backfills, and explains the present and the past", async () => {
    const app = opened(bv.connect(server.tcpUrl));
    await fill(app, 2);
    await sleep(5);
    const between = new Date();
    await sleep(5);
    await app.push(Sale, { user: "u1", amount: 40 });
    expect((await freshet(["register", AFTER_FILE, "--backfill", "--dry-run"])).out).toContain(
      "Would backfill 2 features.",
    );
    expect((await freshet(["register", AFTER_FILE, "--backfill"])).out).toMatch(
      /Backfilled 2 features from 2,001 events\.\n.*Registered as version/,
    );
    expect((await freshet(["backfill"])).out).toContain("Backfilled 2 features");
    expect((await freshet(["explain", "User", "u1", "--limit", "2"])).out).toMatch(
      /sales +3\nspent +44\n[^]*The latest 2 of 3 retained Sale events:\narrived +user +amount\n\S+Z +"u1" +40\n/,
    );
    const past = await freshet(["explain", "User", "u1", "--at", between.toISOString(), "--json"]);
    expect(JSON.parse(past.out)).toMatchObject({ at: between.getTime(), features: { spent: 4 } });
    expect(await freshet(["explain", "User", "u1", "--at", "31d"])).toMatchObject({
      err: expect.stringContaining("not_retained"),
      code: 1,
    });
    expect((await freshet(["explain", "User", "u1", "--at", "01/02/2026"])).code).toBe(2);
  });

  test("cancels its backfill on Ctrl-C", async () => {
    const app = opened(bv.connect(server.tcpUrl));
    await fill(app, 5000);
    const { registryVersion } = await app.ping();
    const { child, result } = start(["register", AFTER_FILE, "--backfill"], env);
    const latest = async () => (await (await fetch(`${server.httpUrl}/backfills`)).json()).backfills[0];
    const isUnderWay = ({ state, events } = {}) => state === "replaying" && events > 500_000;
    await expect.poll(async () => isUnderWay(await latest()), { interval: 5, timeout: 30_000 }).toBe(true);
    child.kill("SIGINT");
    expect(await result).toMatchObject({ err: expect.stringContaining("changed nothing"), code: 130 });
    expect(await app.ping()).toEqual({ registryVersion });
  });
});
