import { FreshetError } from "../core/errors.js";
import { DamageError } from "./blocks.js";
import type { DataDirectory } from "./directory.js";
import type { StoredSegment } from "./event-segment.js";
import { recover } from "./recovery.js";
import { type LogEnd, readLog } from "./replay.js";
import { silent } from "./reporter.js";
import { listedSegments } from "./snapshot.js";

export interface Checked {
  snapshots: number;
  segments: number;
  /** Bytes at the log's end that were never synced; a server would set them aside. */
  tornBytes: number;
  commands: number;
  /** The latest arrival time, in epoch milliseconds. */
  time: number;
  entities: Record<string, number>;
  /** Files of retained events. */
  eventFiles: number;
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

/** Checks the checksums of the snapshots and the log, and that no part of the log is missing. Gives what they list. */
export async function checkFiles(
  directory: DataDirectory,
): Promise<{ end: LogEnd; listed: StoredSegment[] }> {
  const { snapshots, segments } = await listData(directory);
  let listed: StoredSegment[] = [];
  for (const position of snapshots) listed = await listedSegments(directory, position);
  // Segments before the oldest snapshot are of no use unless they go back to the start.
  return { end: await readLog(directory, segments[0] === 0 ? 0 : (snapshots[0] ?? 0), () => {}), listed };
}

/** Recovers in memory, as a server would, and then checks every file. It changes nothing. */
export async function checkData(directory: DataDirectory): Promise<Checked> {
  const { snapshots, segments } = await listData(directory);
  const { engine, events, end } = await recover(directory, silent);
  await checkFiles(directory).catch((error: unknown) => {
    const remedy = "A server starts without that file and loses nothing; two more snapshots replace it";
    if (!(error instanceof DamageError)) throw error;
    throw new DamageError(error.file, error.offset, error.problem, remedy);
  });
  for (const segment of events.segments) await segment.check();
  const tables = [...engine.registry.tables];
  return {
    snapshots: snapshots.length,
    segments: segments.length,
    eventFiles: events.segments.length,
    tornBytes: end.tornBytes,
    commands: engine.sequence,
    time: engine.changedAt,
    entities: Object.fromEntries(tables.map(([name, table]) => [name, table.entities.size])),
  };
}
