import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { Random, times } from "../model/index.js";
import { BUSY_STORAGE, LOAD_NODES, startLoad, verifyLoad } from "./load.js";
import { filesIn, newDirectory, serve, spawnServer, table } from "./servers.js";

const KILLS = Number(process.env.FRESHET_TEST_KILLS ?? 3);

test(`${KILLS} kills under load lose no acknowledged event`, { timeout: KILLS * 20_000 }, async () => {
  const random = new Random(1);
  const dataDir = newDirectory();
  let server = await spawnServer(dataDir, BUSY_STORAGE);
  await server.register(LOAD_NODES);
  let counts;
  let [killsInSnapshots, backfills] = [0, 0];
  for (let kill = 0; kill < KILLS; kill++) {
    const load = startLoad(server, counts);
    await expect
      .poll(() => load.acked[0], { interval: 5, timeout: 10_000 })
      .toBeGreaterThan(counts?.[0] ?? 0);
    await sleep(random.int(0, 300));
    // Whether or not its backfill survives the kill, this table must never have a part of the events.
    const recount = table("Recount", ["lane"], { [`count_${kill}`]: { op: "count" } });
    const backfill = server.post("/register", {
      nodes: [recount],
      partial: true,
      force: true,
      backfill: true,
    });
    const isAcked = backfill.then(Boolean, () => false);
    await Promise.race([isAcked, sleep(random.pick([0, 10, 100, 5000]))]);
    if (random.chance(0.5)) {
      server.post("/snapshot").catch(() => {});
      await sleep(random.int(2, 25));
    }
    await server.stop("SIGKILL");
    await load.ended;
    killsInSnapshots += filesIn(dataDir, ".snapshot.tmp").length;
    server = await spawnServer(dataDir, {
      ...BUSY_STORAGE,
      args: ["--ack", random.pick(["synced", "written"])],
    });
    counts = await verifyLoad(server, load);
    const requests = times(counts.length, (key) => ({ table: "Recount", key }));
    const { results } = await server.post("/batch_get", { requests });
    const hasSurvived = `count_${kill}` in results[0];
    expect(hasSurvived || !(await isAcked)).toBe(true);
    if (backfills > 0 || hasSurvived) expect(results.flatMap(Object.values)).toEqual(counts);
    backfills += Number(hasSurvived);
  }
  if (process.env.FRESHET_TEST_KILLS)
    console.log(
      `${counts[0] + counts[1]} events; ${killsInSnapshots} kills came during a snapshot; ${backfills} backfills survived`,
    );
});

test("a second server is refused until the first is killed, and then has the original arrival times", async () => {
  const dataDir = newDirectory();
  const first = await spawnServer(dataDir);
  await first.register();
  await first.push("u1", { id: "a" });
  await expect(serve(dataDir)).rejects.toMatchObject({ code: "data_in_use" });
  await sleep(5);
  await first.push("u1");
  const row = await first.get("u1");
  expect(row.last_seen).toBeGreaterThan(row.first_seen);
  await first.stop("SIGKILL");
  const second = await serve(dataDir);
  expect(await second.get("u1")).toEqual(row);
  expect(await second.push("u1", { id: "a" })).toMatchObject({ idempotent_replay: true, ack_lsn: 2 });
});
