import { readFileSync, rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { backUp } from "../../src/storage/backup.js";
import { checkData } from "../../src/storage/check.js";
import { Database } from "../../src/storage/database.js";
import { DataDirectory, dataPaths } from "../../src/storage/directory.js";
import { localDisk } from "../../src/storage/disk.js";
import { openRetained } from "../../src/storage/retained.js";
import { Commands } from "../../src/server/commands.js";
import { times } from "../model/index.js";
import { Client } from "../storage/client.js";
import { FakeDisk, systemError } from "../storage/fake-disk.js";
import { filesIn, flipByte, newDirectory, PAYER, PAYMENT, serve } from "../storage/servers.js";

const HOUR = 3_600_000;
const NODES = [{ ...PAYMENT, keep_events_for: "8h" }, PAYER];
const directoryOf = (dataDir) => new DataDirectory(localDisk, dataPaths(dataDir));
const explain = (server, key) => server.post("/explain", { table: "Payer", key });
const holds = (dataDir, text) => filesIn(dataDir).some((path) => readFileSync(path).includes(text));

/** A stopped server's directory, with two files of retained events and one more event in the log. */
async function retainedDirectory() {
  const dataDir = newDirectory();
  const server = await serve(dataDir);
  await server.register(NODES);
  for (const note of ["first", "second", "third"]) {
    await server.push("u1", { note });
    if (note !== "third") await server.post("/snapshot");
  }
  await server.close();
  return dataDir;
}

test("a reader beside a running server gets every acknowledged event once, in order across types", async () => {
  const dataDir = newDirectory();
  const server = await serve(dataDir);
  const visit = { kind: "event", name: "Visit", schema: { fields: { user: "str" } }, keep_events_for: "1h" };
  await server.register([...NODES, visit]);
  for (const round of ["a", "b"]) {
    await server.post("/push/Visit", { user: round });
    await server.post("/push-batch/Payment", [
      { user: round, id: "1" },
      { user: round, id: round },
    ]);
    if (round === "a") await server.post("/snapshot");
  }
  const retained = await openRetained(dataPaths(dataDir));
  await server.post("/erase", { column: "user", value: "a" });
  await server.post("/snapshot");
  const found = [];
  const cursor = retained.cursor();
  while (await cursor.fill())
    while (cursor.next()) found.push(`${cursor.row.event} ${cursor.row.values[0].string()}`);
  await retained.close();
  expect(found).toEqual(["Visit a", "Payment a", "Payment a", "Visit b", "Payment b"]);
});

test("files go as their events age, also on an idle server, and a longer retention revives nothing", async () => {
  const dataDir = newDirectory();
  const client = await Client.open(dataDir, 0);
  client.register({ nodes: NODES });
  for (const hour of times(6, (n) => 2 * n)) client.at(hour * HOUR).push("Payment", { user: "u1" });
  await client.database.snapshot();
  expect(filesIn(dataDir, ".events")).toHaveLength(6);
  client.at(15 * HOUR).sweep();
  await client.database.events.removeRetired();
  expect(filesIn(dataDir, ".events")).toHaveLength(2);
  client.at(17 * HOUR).register({ nodes: [{ ...PAYMENT, keep_events_for: "forever" }, PAYER] });
  await client.database.close();

  expect((await checkData(directoryOf(dataDir))).eventFiles).toBe(1);
  const again = await Client.open(dataDir, 18 * HOUR);
  expect(await again.explain("Payer", "u1")).toMatchObject({ event_count: 1, retained_from: 9 * HOUR });
  await again.database.close();
});

test("an erased entity's events leave every file, and the others' stay", async () => {
  const dataDir = await retainedDirectory();
  const server = await serve(dataDir);
  await server.push("forget-me", { note: "private" });
  await server.push("u1");
  await server.post("/snapshot");
  await server.post("/erase", { column: "user", value: "forget-me" });
  expect((await explain(server, "forget-me")).event_count).toBe(0);
  expect(filesIn(dataDir, ".events").some((path) => readFileSync(path).includes("private"))).toBe(true);
  await server.close();
  expect([holds(dataDir, "forget-me"), holds(dataDir, "private")]).toEqual([false, false]);
  expect((await explain(await serve(dataDir), "u1")).event_count).toBe(4);
});

test.for([
  ["a reset", (server) => server.post("/reset")],
  ["ending retention", (server) => server.register([{ ...PAYMENT, keep_events_for_ms: 0 }, PAYER])],
])("%s removes the files", async ([, drop]) => {
  const dataDir = await retainedDirectory();
  const server = await serve(dataDir, { testMode: true });
  await drop(server);
  await expect.poll(() => filesIn(dataDir, ".events")).toEqual([]);
});

test("a backup has the retained events", async () => {
  const target = newDirectory();
  await backUp(directoryOf(await retainedDirectory()), target);
  const { events } = await explain(await serve(target), "u1");
  expect(events.map(({ fields }) => fields.note)).toEqual(["third", "second", "first"]);
});

test("a damaged file fails whatever reads it and nothing else, and the way out works", async () => {
  const dataDir = await retainedDirectory();
  const [damaged] = filesIn(dataDir, ".events");
  flipByte(damaged, 70);
  const refusal = { code: "data_damaged", message: expect.stringContaining(damaged) };
  await expect(checkData(directoryOf(dataDir))).rejects.toMatchObject(refusal);
  await expect(backUp(directoryOf(dataDir), newDirectory())).rejects.toMatchObject(refusal);
  const server = await serve(dataDir);
  await expect(explain(server, "u1")).rejects.toMatchObject(refusal);
  const again = { ...PAYER, name: "Again" };
  await expect(
    server.post("/register", { nodes: [again], partial: true, backfill: true }),
  ).rejects.toMatchObject(refusal);
  expect(await server.count("u1")).toBe(3);
  await server.close();

  rmSync(damaged);
  await expect(checkData(directoryOf(dataDir))).rejects.toMatchObject(refusal);
  const mended = await serve(dataDir);
  expect(mended.reports).toContainEqual({ kind: "events.lost", file: damaged });
  expect(await explain(mended, "u1")).toMatchObject({ event_count: 2, complete: false });
});

test("recovery from an earlier snapshot has each event once, and a backfill that followed it", async () => {
  const dataDir = await retainedDirectory();
  const server = await serve(dataDir);
  await server.post("/register", { nodes: [{ ...PAYER, name: "Again" }], partial: true, backfill: true });
  await server.push("u1");
  await server.post("/snapshot");
  await server.close();
  flipByte(filesIn(dataDir, ".snapshot")[1], 70);
  const recovered = await serve(dataDir);
  expect(recovered.reports.map(({ kind }) => kind)).toContain("snapshot.damaged");
  const explained = await recovered.post("/explain", { table: "Again", key: "u1" });
  expect(explained).toMatchObject({ event_count: 4, served: { count: 4 }, complete: true });
});

test("damage does not keep an erasure from leaving the disk", async () => {
  const dataDir = await retainedDirectory();
  flipByte(filesIn(dataDir, ".events")[0], 40);
  const server = await serve(dataDir);
  await server.post("/erase", { column: "user", value: "u1" });
  await server.close();
  expect(holds(dataDir, "\u0002u1")).toBe(false);
});

test.for([
  ["removed", "remove", (client) => client.reset(), ({ events }) => events.removeRetired()],
  ["rewritten", "rename", (client) => client.erase("user", "u1"), (store) => store.snapshot()],
])("a file is %s only once the log is synced past the reason", async ([, change, command, chore]) => {
  const disk = new FakeDisk();
  const client = await Client.open("/data", 1, { disk: disk.mount() });
  const steps = [];
  let logMaySync = Promise.resolve();
  disk.gate = async (operation, path) => {
    if (operation === "sync" && path.endsWith(".log")) await logMaySync;
    steps.push(`${operation} ${path.replace(/.*[/\d]/, "")}`);
  };
  client.register({ nodes: NODES });
  client.push("Payment", { user: "u1" });
  await client.database.snapshot();
  // The snapshot lists the file, so the file's name must be on the disk first.
  const untilPublished = steps.slice(steps.indexOf("sync .events"), steps.indexOf("rename .snapshot"));
  expect(untilPublished).toContain("syncDirectory snapshots");

  let release;
  logMaySync = new Promise((resolve) => (release = resolve));
  command(client);
  const done = chore(client.database.store);
  await sleep(50);
  expect(steps).not.toContain(`${change as string} .events`);
  release();
  await done;
  expect(steps).toContain(`${change as string} .events`);
});

test("while the files cannot be written, events wait in memory up to a limit, and none is lost", async () => {
  const disk = new FakeDisk();
  const client = await Client.open("/data", 1, { disk: disk.mount(), unwrittenBytesMax: 400_000 });
  const { store } = client.database;
  const pushLarge = async () => {
    client.push("Payment", { user: "u1", more: "x".repeat(150_000) });
    await store.log.whenSynced();
    await store.maintain();
  };
  client.register({
    nodes: [
      { ...NODES[0], schema: { fields: { user: "str", more: "str" } }, dedupe_key: null },
      { ...PAYER, ops: [{ ...PAYER.ops[0], agg: { count: { op: "count" } } }] },
    ],
  });
  disk.gate = async (_, path) => path.endsWith(".events") && Promise.reject(systemError("EIO"));
  for (const _ of times(3, String)) await pushLarge();
  await expect(pushLarge()).rejects.toMatchObject({ code: "overloaded" });
  await expect(store.snapshot()).rejects.toMatchObject({ code: "snapshot_failed" });
  disk.gate = async () => {};
  await store.snapshot();
  await store.maintain();
  await pushLarge();
  expect((await client.explain("Payer", "u1", { limit: 0 })).event_count).toBe(4);
});

test("with no disk, the oldest events make room, and erased ones are dropped", async () => {
  const client = new Client().at(1);
  const database = await Database.open({ memoryBytesMax: 12 << 20, clock: () => client.now });
  client.commands = new Commands(database);
  client.register({ nodes: NODES });
  const note = "x".repeat(50_000);
  for (const n of times(200, Number)) client.at(n + 1).push("Payment", { user: `u${n % 2}`, note });
  expect(database.events.unwrittenBytes).toBeLessThan(4 << 20);
  const { event_count, retained_from, events } = await client.explain("Payer", "u1");
  expect([event_count, events[0].time]).toEqual([Math.floor((202 - retained_from) / 2), 200]);
  client.erase("user", "u0");
  await expect.poll(() => database.events.streams.get("Payment").count).toBe(event_count);
  await database.close();
});
