import { execFile } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { startServer } from "../../../scripts/servers.js";
import * as bv from "../index.js";

const Visit = bv.event("Visit", { user: bv.str(), page: bv.str().optional() }, { coldAfter: "90d" });
const User = bv.table("User", Visit, { key: "user" }, () => ({
  visits: bv.count(),
  visits_30d: bv.count({ window: "30d" }),
  last_at: bv.lastSeen(),
}));

async function newDirectory() {
  const directory = await mkdtemp(join(tmpdir(), "freshet-"));
  onTestFinished(() => rm(directory, { recursive: true }));
  return directory;
}

test("a manual clock times each push and read, even within one tick", async () => {
  const clock = bv.manualClock(new Date(1_000_000));
  await using app = await bv.open({ clock });
  await app.register(User);
  void app.push(Visit, { user: "u" });
  clock.advance("20d");
  await app.push(Visit, { user: "u" });
  const last_at = 1_000_000 + 20 * 86_400_000;
  expect(await app.get(User, "u")).toEqual({ visits: 2, visits_30d: 2, last_at });
  clock.advance("10d");
  expect(await app.get(User, "u")).toEqual({ visits: 2, visits_30d: 1, last_at });
  clock.advance("81d");
  expect(await app.get(User, "u")).toEqual({ visits: 0, visits_30d: 0, last_at: null });
});

test("the system's clock is never stale", async () => {
  await using app = await bv.open();
  await app.register(User);
  await app.push(Visit, { user: "u" });
  const before = Date.now() + 2;
  while (Date.now() < before);
  await app.push(Visit, { user: "u" });
  expect((await app.get(User, "u")).last_at).toBeGreaterThanOrEqual(before);
});

test("a directory keeps events and their times, for another app or for a server", async () => {
  const dataDir = await newDirectory();
  const clock = bv.manualClock();
  const app = await bv.open({ dataDir, clock });
  await app.register(User);
  // Enough to fill several groups, with refused pushes, reads and batches between them.
  const calls = Array.from({ length: 6000 }, (_, n) => {
    if (n % 500 === 0) clock.advance("3d");
    if (n % 7 === 0) return app.push(Visit, { user: 7 }).catch(() => {});
    if (n % 1100 === 0) return app.get(User, "u");
    if (n % 1300 === 0) return app.pushMany(Visit, [{ user: "u", page: "p".repeat(100_000) }]);
    return app.push(Visit, { user: "u" });
  });
  const row = await app.get(User, "u");
  expect(row.visits).toBe(5137);
  await expect(bv.open({ dataDir })).rejects.toBeInstanceOf(bv.FreshetError);
  await Promise.all([...calls, app.close()]);

  const reopened = await bv.open({ dataDir, clock });
  expect(await reopened.get(User, "u")).toEqual(row);
  await reopened.close();

  const server = await startServer("freshet", { dataDir });
  onTestFinished(() => server.stop());
  await using remote = bv.connect(server.tcpUrl);
  expect(Object.keys((await remote.pipeline()).tables)).toEqual(["User"]);
});

test("a push that has resolved survives the death of its process", async () => {
  const dataDir = await newDirectory();
  const script = `
    const app = await (await import("freshet")).open({ dataDir: process.argv[1] });
    await app.register(${JSON.stringify(bv.registerPayload([User]).nodes)});
    await Promise.all(Array.from({ length: 3000 }, () => app.push("Visit", { user: "u" })));
    process.kill(process.pid, "SIGKILL");`;
  const run = promisify(execFile)(process.execPath, ["--input-type=module", "-e", script, dataDir]);
  await expect(run).rejects.toMatchObject({ signal: "SIGKILL" });
  await using app = await bv.open({ dataDir });
  expect((await app.get(User, "u")).visits).toBe(3000);
});

test("a getter that throws, or that calls the app, fails only its own push", async () => {
  await using app = await bv.open();
  await app.register(User);
  const withGetter = (get) => Object.defineProperty({}, "user", { get, enumerable: true });
  await expect(
    app.push(
      Visit,
      withGetter(() => JSON.parse("{")),
    ),
  ).rejects.toThrow(SyntaxError);
  const inner = [];
  const reentrant = withGetter(() => {
    inner.push(app.push(Visit, { user: "u" }));
    return "u";
  });
  await Promise.all([app.push(Visit, reentrant), expect(inner[0]).rejects.toThrow(TypeError)]);
  expect((await app.get(User, "u")).visits).toBe(1);
});

test("wrong options and clocks are refused", async () => {
  await expect(bv.open({ datadir: "data" })).rejects.toThrow('open() has no option "datadir"');
  await expect(bv.open({ dataDir: "" })).rejects.toThrow("dataDir is empty");
  await expect(bv.open({ clock: Date.now })).rejects.toThrow("a now() method");
  await using app = await bv.open({ clock: { now: () => Number.NaN } });
  await expect(app.ping()).rejects.toThrow("needs milliseconds");
  expect(() => bv.manualClock().advance(-1)).toThrow(TypeError);
  expect(() => bv.manualClock(new Date("never"))).toThrow(TypeError);
});
