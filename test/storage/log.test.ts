import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { createSegment, Log } from "../../src/storage/log.js";
import { DataDirectory } from "../../src/storage/directory.js";
import { FakeDisk, systemError } from "./fake-disk.js";

async function openLog() {
  const disk = new FakeDisk();
  const directory = new DataDirectory(disk.mount(), { walDir: "/wal", snapshotDir: "/snapshots" });
  const segment = await createSegment(directory, 0);
  const failures = [];
  const log = new Log(directory, segment, 0, {
    segmentBytes: 1 << 20,
    syncDelayMs: 1,
    onFailure: (error) => failures.push(error),
  });
  const append = (needsSync) => {
    log.append(0, new Uint8Array(8), 0, 8);
    return new Promise((resolve) => log.wait(needsSync, (failure) => resolve(failure?.code ?? "stored")));
  };
  return { disk, segment, append, failures };
}

/** Resolves once a sync is under way, with the means to end it. Later syncs succeed at once. */
const nextSync = (disk) =>
  new Promise((started) => {
    disk.gate = async (operation) => {
      if (operation !== "sync") return;
      disk.gate = async () => {};
      await new Promise((succeed, fail) => started({ succeed, fail }));
    };
  });

test("a write that needs no sync does not wait for the one that runs unasked", async () => {
  const { disk, append } = await openLog();
  const [sync] = await Promise.all([nextSync(disk), append(false)]);
  expect(await append(false)).toBe("stored");
  const synced = append(true);
  expect(await Promise.race([synced, sleep(20, "waiting")])).toBe("waiting");
  sync.succeed();
  expect(await synced).toBe("stored");
});

test("when that sync fails, no later one vouches for the log", async () => {
  const { disk, append, failures } = await openLog();
  const [sync] = await Promise.all([nextSync(disk), append(false)]);
  const synced = append(true);
  await sleep(20);
  sync.fail(systemError("EIO"));
  expect([await synced, await append(false)]).toEqual(["EIO", "EIO"]);
  expect(failures).toHaveLength(1);
});

test("a write blocks the thread only if its ack needs no sync, and not after one has been slow", async () => {
  const { disk, segment, append } = await openLog();
  const write = segment.file.write.bind(segment.file);
  const blocked = [];
  segment.file.writeSynced = undefined;
  segment.file.write = (bytes, position, blocks) => (blocked.push(blocks), write(bytes, position));
  await append(true);
  disk.gate = () => sleep(20);
  await append(false);
  await append(false);
  expect(blocked).toEqual([false, true, false]);
});
