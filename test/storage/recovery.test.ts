import {
  appendFileSync,
  mkdirSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { crc32 } from "node:zlib";
import { describe, expect, test } from "vitest";
import { times } from "../model/index.js";
import { contentsOf, directoryAfter, filesIn, flipByte, newDirectory, serve } from "./servers.js";

const counts = (server, ...users) => Promise.all(users.map(server.count));
const refusalOf = (dataDir) =>
  serve(dataDir).then(
    () => expect.unreachable(),
    (error) => error,
  );

describe("the end of the log", () => {
  test.for([
    ["cut short", (bytes) => bytes.subarray(0, bytes.indexOf("user-b"))],
    ["zero-filled", (bytes) => Buffer.concat([bytes.fill(0, bytes.indexOf("user-b")), Buffer.alloc(5000)])],
  ])("%s is set aside and logged, and new writes follow it", async ([, tear]) => {
    const dataDir = await directoryAfter(["user-a", "user-b"]);
    const [file] = filesIn(dataDir, ".log");
    const torn = tear(readFileSync(file));
    writeFileSync(file, torn);
    const server = await serve(dataDir);
    const report = server.reports.find(({ kind }) => kind === "log.torn_tail");
    expect(report).toMatchObject({ file, bytes: torn.length - report.offset });
    expect(readFileSync(report.savedAs)).toEqual(torn.subarray(report.offset));
    await server.push("user-c");
    await server.close();
    const restarted = await serve(dataDir);
    expect(await counts(restarted, "user-a", "user-b", "user-c")).toEqual([1, 0, 1]);
    expect(restarted.reports.map(({ kind }) => kind)).toEqual(["recovery.done"]);
  });

  test("followed by garbage loses nothing", async () => {
    const dataDir = await directoryAfter(["user-a", "user-b"]);
    appendFileSync(filesIn(dataDir, ".log")[0], "garbage".repeat(20));
    expect(await counts(await serve(dataDir), "user-a", "user-b")).toEqual([1, 1]);
  });
});

describe("damage to what was synced", () => {
  const USERS = times(12, (i) => `user-${i}-`);

  /** Does what the message says. */
  function giveUp(dataDir, message) {
    expect(message).toMatch(/move away any .log and .snapshot files with higher numbers$/);
    const [file] = message.split(" is damaged");
    const [, size] = /truncate the file to (\d+) bytes/.exec(message) ?? [];
    if (size) truncateSync(file, Number(size));
    const numbered = [...filesIn(dataDir, ".log"), ...filesIn(dataDir, ".snapshot")];
    for (const other of numbered) if (parseInt(basename(other)) > parseInt(basename(file))) rmSync(other);
  }

  test.for([
    ["in the middle of the log", 5, {}],
    ["in the last write before a clean stop", 11, {}],
    ["in an earlier segment", 5, { segmentBytes: 300 }],
  ])("%s refuses to start, and the way out works", async ([, lost, options]) => {
    const dataDir = await directoryAfter(USERS, options);
    const file = filesIn(dataDir, ".log").find((path) => readFileSync(path).includes(USERS[lost]));
    flipByte(file, readFileSync(file).indexOf(USERS[lost]));
    const before = contentsOf(dataDir);
    const { code, message } = await refusalOf(dataDir);
    expect(code).toBe("data_damaged");
    expect(message).toContain(`${file} is damaged at byte `);
    expect(contentsOf(dataDir)).toEqual(before);
    giveUp(dataDir, message);
    const server = await serve(dataDir);
    expect(await counts(server, ...USERS)).toEqual(USERS.map((_, i) => Number(i < lost)));
    expect(await server.push("u1")).toMatchObject({ ack_lsn: lost + 2 });
  });

  test("a missing segment refuses to start, and the way out works", async () => {
    const dataDir = await directoryAfter(USERS, { segmentBytes: 1 });
    rmSync(filesIn(dataDir, ".log")[3]);
    const { message } = await refusalOf(dataDir);
    expect(message).toMatch(/the log from position \d+ to \d+ is missing/);
    giveUp(dataDir, message);
    expect(await counts(await serve(dataDir), ...USERS.slice(0, 4))).toEqual([1, 1, 0, 0]);
  });

  test.for([
    [".snapshot", "the snapshot that it follows is missing"],
    [".log", "the file is missing"],
  ])("without its %s files a directory does not start empty", async ([extension, problem]) => {
    const dataDir = await directoryAfter(["a", "snapshot", "b", "snapshot", "c"]);
    for (const file of filesIn(dataDir, extension)) rmSync(file);
    expect((await refusalOf(dataDir)).message).toContain(problem);
  });
});

describe("a damaged snapshot", () => {
  const DAMAGE = {
    "a flipped header": (file) => flipByte(file, 3),
    "a flipped row": (file) => flipByte(file, statSync(file).size - 30),
    "no last block": (file) => truncateSync(file, statSync(file).size - 24),
  };

  test.for(Object.entries(DAMAGE))("with %s gives way to the previous one", async ([, damage]) => {
    const dataDir = await directoryAfter(["a", "snapshot", "b", "snapshot", "c"]);
    const [previous, file] = filesIn(dataDir, ".snapshot");
    damage(file);
    const server = await serve(dataDir);
    expect(server.reports).toContainEqual({ kind: "snapshot.damaged", file });
    expect(await counts(server, "a", "b", "c")).toEqual([1, 1, 1]);
    expect(filesIn(dataDir, ".snapshot")).toEqual([previous]);
  });

  test("that was the first gives way to the whole log", async () => {
    const dataDir = await directoryAfter(["a", "snapshot", "b"]);
    flipByte(filesIn(dataDir, ".snapshot")[0], 100);
    expect(await counts(await serve(dataDir), "a", "b")).toEqual([1, 1]);
  });

  test.for([
    ["the previous one is damaged too", (dataDir) => flipByte(filesIn(dataDir, ".snapshot")[0], 100)],
    [
      "the log stops short of it",
      (dataDir) => {
        const [first, second] = filesIn(dataDir, ".log");
        rmSync(second);
        truncateSync(first, 32);
      },
    ],
  ])("refuses to start if %s", async ([, harm]) => {
    const dataDir = await directoryAfter(["a", "snapshot", "b", "snapshot"]);
    flipByte(filesIn(dataDir, ".snapshot")[1], 100);
    harm(dataDir);
    expect((await refusalOf(dataDir)).message).toMatch(/\.snapshot is damaged at byte 32: .*from a backup/);
  });
});

test("a file from a newer release is refused by name", async () => {
  const dataDir = await directoryAfter(["a"]);
  const [file] = filesIn(dataDir, ".log");
  const bytes = readFileSync(file);
  bytes.writeUInt32LE(99, 8);
  bytes.writeUInt32LE(crc32(bytes.subarray(0, 28)), 28);
  writeFileSync(file, bytes);
  expect(await refusalOf(dataDir)).toMatchObject({
    code: "data_too_new",
    message: expect.stringContaining(file),
  });
});

// The names that beava 0.0.6 writes.
test.for([
  "wal/wal-0000000000000000.wal",
  "wal/wal-000000000000002a.log",
  "snapshots/snapshot-0000000000000027.bvs",
])("a directory with beava's %s is recognised and left untouched", async (name) => {
  const dataDir = newDirectory();
  mkdirSync(dirname(join(dataDir, name)));
  writeFileSync(join(dataDir, name), "theirs");
  const before = contentsOf(dataDir);
  const { code, message } = await refusalOf(dataDir);
  expect([code, message]).toEqual([
    "foreign_data",
    expect.stringContaining(`beava's data (${basename(name)})`),
  ]);
  expect(contentsOf(dataDir)).toEqual(before);
});

test("a growing log brings snapshots, and what the last two cover is reclaimed", async () => {
  const dataDir = newDirectory();
  const server = await serve(dataDir, { snapshotLogBytes: 20_000, segmentBytes: 8000 });
  const { store } = server.database;
  await server.register();
  for (let round = 1; round <= 5; round++) {
    for (let i = 0; i < 3; i++)
      await server.post("/push-batch", { event: "Payment", bodies: times(500, () => ({ user: "u1" })) });
    await store.maintain();
    await expect.poll(() => server.reports.length, { interval: 5, timeout: 10_000 }).toBe(round);
  }
  await server.close();
  const [oldest, ...others] = filesIn(dataDir, ".snapshot");
  expect(others).toHaveLength(1);
  expect(parseInt(basename(filesIn(dataDir, ".log")[0]))).toBe(parseInt(basename(oldest)));
  const restarted = await serve(dataDir);
  expect(restarted.reports).toMatchObject([{ kind: "recovery.done", commands: 0 }]);
  expect(await restarted.count("u1")).toBe(7500);
});

test("data files and directories are private to their owner", async () => {
  const dataDir = await directoryAfter(["a", "snapshot"]);
  const modes = (paths) => [...new Set(paths.map((path) => statSync(path).mode & 0o777))];
  expect(modes(filesIn(dataDir))).toEqual([0o600]);
  expect(modes(filesIn(dataDir).map(dirname))).toEqual([0o700]);
});
