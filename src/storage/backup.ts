import { rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { FreshetError } from "../core/errors.js";
import { checkFiles, listData } from "./check.js";
import { DataDirectory, dataPaths } from "./directory.js";
import { type File, publishFile } from "./disk.js";

const COPY_BYTES = 4 << 20;
const ATTEMPTS_MAX = 10;

interface Opened {
  file: File;
  series: "snapshots" | "segments";
  position: number;
}

/**
 * Opens the newest snapshot and the log after it. An open file outlives its removal, a snapshot never changes
 * and the log only grows, so the server need not be asked to hold still.
 */
async function openFiles(source: DataDirectory): Promise<Opened[]> {
  for (let attempt = 1; ; attempt++) {
    const { snapshots, segments } = await listData(source);
    const base = snapshots.at(-1) ?? 0;
    const opened: Opened[] = [];
    const open = async (series: Opened["series"], position: number) =>
      opened.push({ series, position, file: await source.disk.open(source[series].path(position), "read") });
    try {
      if (snapshots.length > 0) await open("snapshots", base);
      for (const position of new Set([base, ...segments.filter((start) => start > base)]))
        await open("segments", position);
      return opened;
    } catch (error) {
      await Promise.all(opened.map(({ file }) => file.close()));
      // A newer snapshot has replaced these files since they were listed.
      if ((error as NodeJS.ErrnoException).code !== "ENOENT" || attempt === ATTEMPTS_MAX) throw error;
    }
  }
}

/** Copies a data directory that a server may be using, with all that it had acknowledged. Returns the bytes. */
export async function backUp(source: DataDirectory, target: string): Promise<number> {
  const { disk } = source;
  if ((await disk.list(target)).some((name) => name !== "lost+found")) {
    throw new FreshetError(
      "target_not_empty",
      `${target} is not empty; a backup needs a new or empty directory`,
    );
  }
  const opened = await openFiles(source);
  const unfinished = join(target, "unfinished");
  const staging = dataPaths(unfinished);
  const copy = new DataDirectory(disk, staging);
  let bytes = 0;
  try {
    for (const directory of [staging.walDir, staging.snapshotDir]) await disk.makeDirectory(directory);
    for (const { file, series, position } of opened) {
      const size = await file.size();
      await publishFile(disk, copy[series].path(position), async (out) => {
        for (let at = 0; at < size; at += COPY_BYTES)
          await out.write(await file.read(at, Math.min(COPY_BYTES, size - at)), at);
      });
      bytes += size;
    }
    await checkFiles(copy);
    // The log comes last, so that a backup that was cut short can never be served as if it were whole.
    await rename(staging.snapshotDir, dataPaths(target).snapshotDir);
    await rename(staging.walDir, dataPaths(target).walDir);
    await disk.syncDirectory(target);
    return bytes;
  } finally {
    await Promise.all(opened.map(({ file }) => file.close()));
    await rm(unfinished, { recursive: true, force: true });
  }
}
