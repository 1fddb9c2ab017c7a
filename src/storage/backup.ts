import { rename, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { FreshetError } from "../core/errors.js";
import { BLOCK_HEADER_BYTES, DamageError, FILE_HEADER_BYTES, sealBlock } from "./blocks.js";
import { checkFiles } from "./check.js";
import { DataDirectory, dataPaths } from "./directory.js";
import { publishFile, withFile } from "./disk.js";
import { EventSegment } from "./event-segment.js";
import { pin } from "./pinned.js";
import { copyRange } from "./recovery.js";
import type { LogEnd } from "./replay.js";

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
  const pinned = await pin(source);
  const unfinished = join(target, "unfinished");
  const staging = dataPaths(unfinished);
  const copy = new DataDirectory(disk, staging);
  let bytes = 0;
  const copyFile = (kind: "snapshots" | "segments" | "events", position: number) =>
    withFile(pinned.directory.disk.open(source[kind].path(position), "read"), async (file) => {
      const size = await file.size();
      await publishFile(disk, copy[kind].path(position), (out) => copyRange(file, 0, size, out, 0));
      bytes += size;
    });
  try {
    for (const directory of [staging.walDir, staging.snapshotDir]) await disk.makeDirectory(directory);
    for (const kind of ["snapshots", "segments"] as const)
      for (const position of await pinned.directory[kind].positions()) await copyFile(kind, position);
    const { end, listed } = await checkFiles(copy);
    // Those that are gone have expired, and later events are in the log.
    const present = new Set(await pinned.directory.events.positions());
    for (const segment of listed.filter(({ id }) => present.has(id))) {
      await copyFile("events", segment.id);
      await EventSegment.restore(copy.events, segment).check();
    }
    await sealLog(copy, end);
    // The log comes last, so that a backup that was cut short can never be served as if it were whole.
    await rename(staging.snapshotDir, dataPaths(target).snapshotDir);
    await rename(staging.walDir, dataPaths(target).walDir);
    await disk.syncDirectory(target);
    return bytes - end.tornBytes + BLOCK_HEADER_BYTES;
  } catch (error) {
    if (!(error instanceof DamageError)) throw error;
    const { directory } = source[dirname(error.file) === staging.walDir ? "segments" : "snapshots"];
    const remedy = error.file.endsWith(".events")
      ? "No backup was made; to give up the retained events in it, remove the file and restart the server"
      : "No backup was made; if the server is running, POST /snapshot to it and try again";
    throw new DamageError(join(directory, basename(error.file)), error.offset, error.problem, remedy);
  } finally {
    await pinned.close();
    await rm(unfinished, { recursive: true, force: true });
  }
}
