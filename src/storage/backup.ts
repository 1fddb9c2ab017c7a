import { rename, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { FreshetError } from "../core/errors.js";
import { BLOCK_HEADER_BYTES, DamageError, FILE_HEADER_BYTES, sealBlock } from "./blocks.js";
import { checkFiles, listData } from "./check.js";
import { DataDirectory, dataPaths } from "./directory.js";
import { type File, publishFile, withFile } from "./disk.js";
import { copyRange } from "./recovery.js";
import type { LogEnd } from "./replay.js";

const ATTEMPTS_MAX = 10;

interface Opened {
  file: File;
  series: "snapshots" | "segments";
  position: number;
}

/**
 * Opens the newest snapshot and the log after it. A pinned file outlives its removal, a snapshot never changes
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

/** Ends a copied log as a clean stop would, so that later damage to its end cannot pass for a torn tail. */
function sealLog({ disk, segments }: DataDirectory, { segment, position }: LogEnd): Promise<void> {
  const { start, salt } = segment!;
  const block = new Uint8Array(BLOCK_HEADER_BYTES);
  sealBlock(block, salt, position - start, position);
  return withFile(disk.open(segments.path(start), "update"), async (file) => {
    await file.truncate(FILE_HEADER_BYTES + position - start);
    await file.write(block, FILE_HEADER_BYTES + position - start);
    await file.sync();
  });
}

/**
 * Copies a data directory, with all that was acknowledged, and returns the bytes. If a server may be using it,
 * its disk must be `pinningDisk`.
 */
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
      await publishFile(disk, copy[series].path(position), (out) => copyRange(file, 0, size, out, 0));
      bytes += size;
    }
    const end = await checkFiles(copy);
    await sealLog(copy, end);
    // The log comes last, so that a backup that was cut short can never be served as if it were whole.
    await rename(staging.snapshotDir, dataPaths(target).snapshotDir);
    await rename(staging.walDir, dataPaths(target).walDir);
    await disk.syncDirectory(target);
    return bytes - end.tornBytes + BLOCK_HEADER_BYTES;
  } catch (error) {
    if (!(error instanceof DamageError)) throw error;
    const { directory } = source[dirname(error.file) === staging.walDir ? "segments" : "snapshots"];
    const remedy = "No backup was made; if the server is running, POST /snapshot to it and try again";
    throw new DamageError(join(directory, basename(error.file)), error.offset, error.problem, remedy);
  } finally {
    await Promise.all(opened.map(({ file }) => file.close()));
    await rm(unfinished, { recursive: true, force: true });
  }
}
