import { statSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { Opcode } from "../../src/codec/frame.js";
import { Random, times } from "../model/index.js";
import { Harness } from "../support/harness.js";
import { Client } from "./client.js";
import {
  BLOOM,
  EVENT,
  everyOperator,
  OPERATOR_NAMES,
  pushMany,
  pushSome,
  readRows,
  sketches,
  START,
  tableOf,
  USERS,
} from "./every-state.js";
import { filesIn, newDirectory, PAYER, PAYMENT } from "./servers.js";

/** Stops `client` and opens its directory again. `replayed` has had the same commands, and no snapshot. */
async function restart(client, dataDir) {
  await client.database.close();
  const restored = await Client.open(dataDir, client.now);
  onTestFinished(() => restored.database.close());
  expect(restored.database.store.base.bytes).toBeGreaterThan(0);
  const replayed = Object.assign(new Harness().at(client.now), { log: client.log });
  replayed.restart();
  return [restored, replayed];
}

async function open(nodes) {
  const dataDir = newDirectory();
  const client = await Client.open(dataDir, START);
  client.register({ nodes });
  return { client, dataDir };
}

test("a snapshot equals replay for every operator, in a table that was changed while live", async () => {
  const first = { ...everyOperator(1), ...sketches("forever"), ...sketches("1h"), ...BLOOM };
  const second = {
    ...Object.fromEntries(Object.entries(first).filter((_, i) => i % 5 !== 2 || i > 50)),
    ...everyOperator(2),
  };
  const nodesWith = (agg) => [EVENT, tableOf("User", ["user"], agg), tableOf("All", [], everyOperator(3))];
  expect(OPERATOR_NAMES).toHaveLength(54);
  expect(new Set(Object.values(first).map(({ op }) => op.replace(/^ema$/, "ewma")))).toEqual(
    new Set(OPERATOR_NAMES),
  );
  const { client, dataDir } = await open(nodesWith(first));
  pushSome(client, 1, 150);
  pushMany(client, 2);
  client.register({ nodes: nodesWith(second), force: true });
  pushSome(client, 3, 10);
  pushMany(client, 4);
  pushSome(client, 5, 10);
  await client.database.snapshot();
  const both = await restart(client, dataDir);
  // What a read does not show must be right too, so the two go on to take the same events.
  for (const goOn of [
    () => {},
    (each) => pushSome(each, 6, 40),
    (each) => pushMany(each, 7),
    (each) => each.at(each.now + 3_000_000),
  ]) {
    both.forEach(goOn);
    const [actual, expected] = both.map((each) => readRows(each, { User: USERS, All: [""] }));
    expect(actual).toEqual(expected);
    expect(expected['User "busy"'].n_unique_forever).toBeGreaterThan(2500);
  }
});

test("a negative zero keeps its sign", async () => {
  const event = { kind: "event", name: "Payment", schema: { fields: { x: "f64" } } };
  const agg = Object.fromEntries(
    ["last", "min", "sum", "delta_from_prev"].map((op) => [op, { op, params: { field: "x" } }]),
  );
  const { client, dataDir } = await open([event, tableOf("All", [], agg)]);
  client.send(Opcode.Push, '{"event":"Payment","body":{"x":-0.0}}');
  await client.database.snapshot();
  const [actual, expected] = (await restart(client, dataDir)).map((each) =>
    each.send(Opcode.Get, '{"table":"All","key":""}'),
  );
  expect(actual).toBe(expected);
});

test("a row that spans several blocks comes back whole", async () => {
  const agg = Object.fromEntries(
    times(4, (i) => [`notes${i}`, { op: "last_n", params: { field: "note", n: 50 + i } }]),
  );
  const { client, dataDir } = await open([PAYMENT, tableOf("User", ["user"], agg)]);
  client.push("Payment", { user: "before", note: "b" });
  for (let i = 0; i < 55; i++) client.push("Payment", { user: "large", note: `${i},`.repeat(20_000) });
  client.push("Payment", { user: "after", note: "a" });
  await client.database.snapshot();
  expect(statSync(filesIn(dataDir, ".snapshot")[0]).size).toBeGreaterThan(10 << 20);
  const both = await restart(client, dataDir);
  for (const key of ["before", "large", "after"]) {
    for (const feature of Object.keys(agg)) {
      const [actual, expected] = both.map((each) => each.get("User", key, { features: [feature] }));
      expect(actual).toEqual(expected);
    }
  }
});

test("a snapshot is one instant, although rows come, change and go while it is written", async () => {
  const { client, dataDir } = await open([{ ...PAYMENT, cold_after: "1h" }, PAYER]);
  const users = times(12_000, (i) => `u${i}`);
  for (const half of [0, 1]) {
    const bodies = users
      .slice(0, 10_000)
      .filter((_, i) => i % 2 === half)
      .map((user) => ({ user, id: user }));
    client.at(client.now + 2_000_000).pushBatch("Payment", bodies);
  }
  const random = new Random(1);
  const { entities } = client.engine.registry.tables.get("Payer");
  const snapshot = client.database.snapshot();
  client.at(client.now + 2_000_000);
  let turns = 0;
  for (; entities.beforeChange !== undefined; turns++) {
    client.pushBatch(
      "Payment",
      times(5, () => ({ user: random.pick(users), id: random.pick(users) })),
    );
    client.database.sweep();
    await setImmediate();
  }
  await snapshot;
  expect(turns).toBeGreaterThan(5);
  const [actual, expected] = (await restart(client, dataDir)).map((each) =>
    JSON.stringify(each.batchGet(users.map((key) => ({ table: "Payer", key })))),
  );
  expect(actual === expected).toBe(true);
});

test("dedupe ids keep their acks and their deadlines through a snapshot", async () => {
  const { client, dataDir } = await open([{ ...PAYMENT, dedupe_window: "1m" }, PAYER]);
  client.push("Payment", { user: "u1", id: "a" });
  await client.database.snapshot();
  const [restored] = await restart(client, dataDir);
  const retry = (ms) => restored.at(START + ms).push("Payment", { user: "u1", id: "a" });
  expect(retry(59_999)).toMatchObject({ idempotent_replay: true, ack_lsn: 2 });
  expect(retry(60_000)).toMatchObject({ idempotent_replay: false, ack_lsn: 3 });
});
