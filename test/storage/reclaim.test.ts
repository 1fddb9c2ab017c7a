import { existsSync, linkSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { localDisk, withFile } from "../../src/storage/disk.js";
import { pinningDisk, reclaimingDisk } from "../../src/storage/reclaim.js";
import { newDirectory } from "./servers.js";

const BYTES = 9 << 20;

function largeFile() {
  const path = join(newDirectory(), "large");
  writeFileSync(path, Buffer.alloc(BYTES));
  return path;
}

test.for([
  ["shrinks a file in steps", localDisk, 1 << 20],
  ["leaves a file whole for a backup that has it open", pinningDisk, BYTES],
])("removal %s", async ([, disk, size]) => {
  const path = largeFile();
  await withFile(disk.open(path, "read"), async (file) => {
    await reclaimingDisk.remove(path);
    expect([existsSync(path), await file.size()]).toEqual([false, size]);
  });
});

test("removal leaves a file whole under its other name", async () => {
  const path = largeFile();
  linkSync(path, `${path}.kept`);
  await reclaimingDisk.remove(path);
  expect([existsSync(path), statSync(`${path}.kept`).size]).toEqual([false, BYTES]);
});
