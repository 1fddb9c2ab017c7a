import type { Engine } from "../engine/engine.js";
import { FILE_HEADER_BYTES } from "./blocks.js";
import type { DataDirectory } from "./directory.js";
import { publishFile } from "./disk.js";
import { createSegment, type Segment } from "./log.js";
import { applyCommands, type LogEnd, readLog } from "./replay.js";
import type { Reporter } from "./reporter.js";

export interface Recovered {
  engine: Engine;
  end: LogEnd;
}

/** Rebuilds the engine from a data directory, which it does not change. */
export async function recover(
  directory: DataDirectory,
  newEngine: () => Engine,
  _reporter: Reporter,
): Promise<Recovered> {
  const engine = newEngine();
  const end = await readLog(directory, 0, (payload) => applyCommands(engine, payload));
  return { engine, end };
}

/** Sets a torn tail aside and opens the log's last segment for appending. */
export async function reopenLog(directory: DataDirectory, end: LogEnd, reporter: Reporter): Promise<Segment> {
  const { disk, segments, tornTails } = directory;
  if (end.segment === undefined) return createSegment(directory, end.position);
  const path = segments.path(end.segment.start);
  const file = await disk.open(path, "update");
  if (end.tornBytes > 0) {
    const offset = FILE_HEADER_BYTES + end.position - end.segment.start;
    const tail = await file.read(offset, end.tornBytes);
    const savedAs = tornTails.path(end.position);
    await publishFile(disk, savedAs, (saved) => saved.write(tail, 0));
    await file.truncate(offset);
    const fields = { kind: "log.torn_tail", file: path, offset, bytes: end.tornBytes, savedAs };
    reporter.warn(fields, "trimmed the end of the log, which a crash cut short before it was synced");
  }
  // After a kill, what was just replayed may be only in the kernel's cache, and it is about to be served.
  await file.sync();
  await disk.syncDirectory(segments.directory);
  return { file, ...end.segment };
}
