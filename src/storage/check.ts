import { FreshetError } from "../core/errors.js";
import type { DataDirectory } from "./directory.js";
import { recover } from "./recovery.js";
import { readLog } from "./replay.js";
import { silent } from "./reporter.js";
import { readSnapshot } from "./snapshot.js";

export interface Checked {
  snapshots: number;
  segments: number;
  /** Bytes at the log's end that were never synced; a server would set them aside. */
  tornBytes: number;
  commands: number;
  /** The latest arrival time, in epoch milliseconds. */
  time: number;
  entities: Record<string, number>;
}

/** The positions of a directory's files. It refuses one that holds no data of Freshet's. */
export async function listData(
  directory: DataDirectory,
): Promise<{ snapshots: number[]; segments: number[] }> {
  await directory.refuseBeavaData();
  const snapshots = await directory.snapshots.positions();
  const segments = await directory.segments.positions();
  if (snapshots.length + segments.length > 0) return { snapshots, segments };
  throw new FreshetError("no_data", `${directory.segments.directory} holds no Freshet log`);
}

/** Checks the checksums of every file, and that no part of the log is missing. */
export async function checkFiles(directory: DataDirectory): Promise<{ snapshots: number; segments: number }> {
  const { snapshots, segments } = await listData(directory);
  for (const position of snapshots) await readSnapshot(directory, position, () => {});
  await readLog(directory, Math.min(segments[0] ?? Infinity, snapshots.at(-1) ?? 0), () => {});
  return { snapshots: snapshots.length, segments: segments.length };
}

/** Checks every file and then recovers in memory, as a server would. It changes nothing. */
export async function checkData(directory: DataDirectory): Promise<Checked> {
  const files = await checkFiles(directory);
  const { engine, end } = await recover(directory, silent);
  const entities = Object.fromEntries(
    [...engine.registry.tables].map(([name, table]) => [name, table.entities.size]),
  );
  return { ...files, tornBytes: end.tornBytes, commands: engine.sequence, time: engine.changedAt, entities };
}
