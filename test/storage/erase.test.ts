import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { metric } from "../../bench/data-dir.js";
import { run } from "../cli/run.js";
import { filesIn, newDirectory, PAYER, PAYMENT, serve, spawnServer, table } from "./servers.js";

const [USER, NOTE] = ["erased-user-7731", "erased-note-4410"];
const BY_NOTE = table("ByNote", ["note", "user"], { payments: { op: "count" } });

const filesWithSecrets = (dataDir) =>
  filesIn(dataDir).filter((path) => [USER, NOTE].some((text) => readFileSync(path).includes(text)));

const purged = (server) =>
  expect.poll(() => metric(server, "freshet_erasure_pending"), { interval: 20, timeout: 10_000 }).toBe(0);

/** Leaves the entity in two snapshots and in the log. */
async function populate(server) {
  await server.register([PAYMENT, PAYER, BY_NOTE]);
  for (let round = 0; round < 3; round++) {
    if (round > 0) await server.post("/snapshot");
    await server.push(USER, { note: NOTE });
    await server.push("other", { note: "kept" });
  }
}

const erase = (server) => server.post("/erase", { column: "user", value: USER });

test("an erased entity is gone at once, and leaves every file after the purge delay", async () => {
  const dataDir = newDirectory();
  const server = await serve(dataDir, { purgeDelayMs: 200 });
  await populate(server);
  writeFileSync(join(dataDir, "wal/0000000000000100.torn"), USER);
  expect(filesWithSecrets(dataDir)).toHaveLength(5);
  expect(await erase(server)).toMatchObject({ erased: 2, tables: { Payer: 1, ByNote: 1 } });
  const erasedAt = Date.now();
  expect(await server.get(USER)).toEqual({});
  await purged(server);
  expect(filesWithSecrets(dataDir)).toEqual([]);
  expect(Date.now() - erasedAt).toBeLessThan(5000);
  await server.close();
  const restarted = await serve(dataDir);
  expect([await restarted.get(USER), await restarted.count("other")]).toEqual([{}, 3]);
});

test("a clean stop purges without waiting for the delay", async () => {
  const dataDir = newDirectory();
  const server = await serve(dataDir);
  await populate(server);
  await erase(server);
  expect(await metric(server, "freshet_erasure_pending")).toBe(1);
  await server.close();
  expect(filesWithSecrets(dataDir)).toEqual([]);
});

test("an erasure that lands during a snapshot is purged by the next", async () => {
  const dataDir = newDirectory();
  const server = await serve(dataDir, { purgeDelayMs: 1 });
  await populate(server);
  await Promise.all([server.database.snapshot(), erase(server)]);
  await purged(server);
  expect(filesWithSecrets(dataDir)).toEqual([]);
});

test("freshet erase survives kill -9, and the restarted server purges at once", async () => {
  const dataDir = newDirectory();
  const server = await spawnServer(dataDir);
  const freshet = (...args) => run(["erase", ...args, "--url", server.tcpUrl]);
  await populate(server);
  expect(await freshet("user", USER)).toEqual({
    code: 0,
    out: "Erased 2 rows: 1 from Payer, 1 from ByNote.\n",
    err: "",
  });
  const [again, misspelt] = await Promise.all([freshet("user", USER, "--json"), freshet("usr", USER)]);
  expect(JSON.parse(again.out)).toEqual({ erased: 0, tables: { Payer: 0, ByNote: 0 } });
  expect(misspelt).toMatchObject({ code: 1, out: "", err: expect.stringContaining("unknown_column") });
  await server.stop("SIGKILL");
  expect(filesWithSecrets(dataDir)).not.toEqual([]);
  const restarted = await serve(dataDir);
  expect(await restarted.get(USER)).toEqual({});
  await purged(restarted);
  expect(filesWithSecrets(dataDir)).toEqual([]);
});

test("erasing an id forgets that it was a duplicate, and a number names the same entity as its text", async () => {
  const server = await serve(newDirectory());
  await server.register([PAYMENT, PAYER, table("ById", ["id"], { seen: { op: "count" } })]);
  await server.push("u1", { id: "42" });
  expect(await server.post("/erase", { column: "id", value: 42 })).toMatchObject({ tables: { ById: 1 } });
  expect(await server.push("u1", { id: "42" })).toMatchObject({ idempotent_replay: false });
});

test.for([
  {},
  { column: "user" },
  { column: "user", value: ["u1"] },
  { column: "user", value: { a: 1 } },
  { column: 1, value: "u1" },
])("erase refuses %j", async (request) => {
  const server = await serve(newDirectory());
  await server.register();
  await expect(server.post("/erase", request)).rejects.toMatchObject({ status: 400 });
});
