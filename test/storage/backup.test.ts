import { appendFileSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { backUp } from "../../src/storage/backup.js";
import { checkData } from "../../src/storage/check.js";
import { DataDirectory, dataPaths } from "../../src/storage/directory.js";
import { pinningDisk } from "../../src/storage/reclaim.js";
import { run } from "../cli/run.js";
import { save } from "../cli/scratch.js";
import { BUSY_STORAGE, LOAD_NODES, startLoad, verifyLoad } from "./load.js";
import {
  contentsOf,
  directoryAfter,
  filesIn,
  flipByte,
  newDirectory,
  serve,
  spawnServer,
} from "./servers.js";

const at = (dataDir, disk = pinningDisk) => new DataDirectory(disk, dataPaths(dataDir));

test("a backup taken under load holds all that was acknowledged before it", async () => {
  const dataDir = newDirectory();
  const server = await spawnServer(dataDir, BUSY_STORAGE);
  await server.register(LOAD_NODES);
  const load = startLoad(server);
  const backups = [];
  for (let round = 0; round < 4; round++) {
    const backup = { directory: newDirectory(), acked: [...load.acked] };
    await Promise.all([backUp(at(dataDir), backup.directory), server.post("/snapshot")]);
    backups.push({ ...backup, sent: [...load.sent] });
  }
  load.stop();
  expect(backups.at(-1).acked[0]).toBeGreaterThan(0);
  for (const backup of backups) {
    expect(await checkData(at(backup.directory))).toMatchObject({ tornBytes: 0 });
    await verifyLoad(await serve(backup.directory), backup);
  }
});

test("a backup starts again when the server reclaims the files that it was about to copy", async () => {
  const dataDir = await directoryAfter(["a", "snapshot", "b"]);
  const server = await serve(dataDir);
  let reclaiming;
  async function open(path, mode) {
    await (reclaiming ??= server.post("/snapshot").then(() => server.post("/snapshot")));
    return pinningDisk.open(path, mode);
  }
  const target = newDirectory();
  await backUp(at(dataDir, { ...pinningDisk, open }), target);
  expect(await checkData(at(target))).toMatchObject({ entities: { Payer: 2 } });
});

test("a backup of damaged data fails and leaves nothing to serve", async () => {
  const [dataDir, target] = [await directoryAfter(["a", "b"]), newDirectory()];
  const [file] = filesIn(dataDir, ".log");
  flipByte(file, 100);
  await expect(backUp(at(dataDir), target)).rejects.toThrow(`${file} is damaged at byte 32`);
  expect(readdirSync(target)).toEqual([]);
});

test("damage to the last write of a backup does not pass for a torn tail", async () => {
  const [dataDir, target] = [newDirectory(), newDirectory()];
  const server = await serve(dataDir);
  await server.register();
  await server.push("user-a");
  await backUp(at(dataDir), target);
  const [file] = filesIn(target, ".log");
  flipByte(file, readFileSync(file).indexOf("user-a"));
  await expect(checkData(at(target))).rejects.toMatchObject({ code: "data_damaged" });
});

test("check reports a torn tail, and damage to a file that a server can do without, and changes nothing", async () => {
  const dataDir = await directoryAfter(["a", "snapshot", "b", "snapshot", "c"]);
  appendFileSync(filesIn(dataDir, ".log").at(-1), "torn");
  const before = contentsOf(dataDir);
  expect(await checkData(at(dataDir))).toMatchObject({
    snapshots: 2,
    segments: 2,
    tornBytes: 4,
    commands: 4,
  });
  expect(contentsOf(dataDir)).toEqual(before);
  for (const file of [filesIn(dataDir, ".log")[0], ...filesIn(dataDir, ".snapshot")]) {
    flipByte(file, 40);
    await expect(checkData(at(dataDir))).rejects.toThrow(new RegExp(`^${file} is damaged.*loses nothing`));
    flipByte(file, 40);
  }
});

test("freshet backup finds the data as serve does, and freshet check verifies the copy", async () => {
  const dataDir = await directoryAfter(["a", "snapshot", "b"]);
  const config = save("server.yaml", `data_dir: ${dataDir}\nlisten_addr: 0.0.0.0:8080\n`);
  const [first, second, third] = ["first", "second", "third"].map((name) => join(newDirectory(), name));
  const backups = await Promise.all([
    run(["backup", first, "--data-dir", dataDir]),
    run(["backup", second, "--config", config, "--json"]),
    run(["backup", third], { env: { FRESHET_DATA_DIR: dataDir } }),
  ]);
  expect(backups).toMatchObject([
    { code: 0, out: expect.stringMatching(/^Backed up/) },
    { code: 0 },
    { code: 0 },
  ]);
  const sizes = filesIn(second).map((path) => statSync(path).size);
  expect(JSON.parse(backups[1].out)).toEqual({ directory: second, bytes: sizes[0] + sizes[1] });
  expect(filesIn(first).map((path) => statSync(path).mode & 0o777)).toEqual([0o600, 0o600]);

  flipByte(filesIn(third, ".snapshot")[0], 100);
  const [text, json, damaged, empty, occupied] = await Promise.all([
    run(["check", first]),
    run(["check", second, "--json"]),
    run(["check", third]),
    run(["check", newDirectory()]),
    run(["backup", first, "--data-dir", dataDir]),
  ]);
  expect(text).toMatchObject({
    code: 0,
    out: expect.stringMatching(/^ok: 1 snapshot and 1 log segment hold 3 commands/),
  });
  expect(JSON.parse(json.out)).toMatchObject({ torn_bytes: 0, commands: 3, entities: { Payer: 2 } });
  expect(damaged).toMatchObject({
    code: 1,
    out: "",
    err: expect.stringContaining(".snapshot is damaged at byte 32"),
  });
  expect(empty).toMatchObject({ code: 1, err: expect.stringContaining("no_data") });
  expect(occupied).toMatchObject({ code: 1, err: expect.stringContaining("is not empty") });
});
