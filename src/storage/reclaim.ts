/**
 * Gives the space of a large file back in small steps. Freeing it in one go holds up the log's syncs for as long as
 * that takes, above all on a file system that discards (the `snapshot` benchmark).
 *
 * A file is shrunk only once it has no name left, and only if no backup has pinned it with a shared lock.
 */
import { type FileHandle, open } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Disk, localDisk } from "./disk.js";

const STEP_BYTES = 4 << 20;

/** Locks a byte far beyond any file's end, since on Windows a lock also bars others from the bytes that it covers. */
function tryLock({ fd }: FileHandle, shared: boolean): boolean {
  const locks = createRequire(import.meta.url)("fs-native-extensions") as {
    tryLock(fd: number, offset: number, length: number, options: { shared: boolean }): boolean;
  };
  return locks.tryLock(fd, Number.MAX_SAFE_INTEGER - 1, 1, { shared });
}

async function shrink(handle: FileHandle, path: string): Promise<void> {
  const { size, nlink } = await handle.stat();
  if (size <= STEP_BYTES || nlink > 0 || !tryLock(handle, false)) return;
  // Or a power failure could bring the name back, with half of the content.
  await localDisk.syncDirectory(dirname(path));
  for (let left = size - STEP_BYTES; left > 0; left -= STEP_BYTES) {
    const startedAt = performance.now();
    await handle.truncate(left);
    await sleep(performance.now() - startedAt);
  }
}

/** The disk of a server. */
export const reclaimingDisk: Disk = {
  ...localDisk,
  async remove(path) {
    const handle = await open(path, "r+").catch(() => undefined);
    try {
      await localDisk.remove(path);
      if (handle !== undefined) await shrink(handle, path);
    } finally {
      await handle?.close();
    }
  },
};

/** The disk of whoever reads beside a server: a file that it opens for reading stays whole until it is closed. */
export const pinningDisk: Disk = {
  ...localDisk,
  async open(path, mode) {
    if (mode !== "read") return localDisk.open(path, mode);
    const pin = await open(path, "r");
    try {
      // The lock is refused only once the name is gone, and then the second opening fails.
      tryLock(pin, true);
      const file = await localDisk.open(path, mode);
      return { ...file, close: () => file.close().finally(() => pin.close()) };
    } catch (error) {
      await pin.close();
      throw error;
    }
  },
};
