import { getRandomValues } from "node:crypto";
import { Engine } from "../engine/engine.js";
import { KeyForm } from "../memory/key.js";
import { DamageError, FILE_HEADER_BYTES } from "./blocks.js";
import type { DataDirectory } from "./directory.js";
import { publishFile } from "./disk.js";
import { createSegment, type Segment } from "./log.js";
import { applyCommands, type LogEnd, readLog } from "./replay.js";
import type { Reporter } from "./reporter.js";
import { loadSnapshot, type SnapshotInfo } from "./snapshot.js";

export const newEngine = (): Engine => new Engine(getRandomValues(new Int32Array(KeyForm.SeedWords)));

export interface Recovered {
  engine: Engine;
  /** The snapshot that it started from, or the start of the log. */
  base: SnapshotInfo;
  end: LogEnd;
}

const PROGRESS_INTERVAL_MS = 2000;

function progressReport(reporter: Reporter): (stage: string, bytes: number) => void {
  let reportedAt = performance.now();
  return (stage, bytes) => {
    if (performance.now() - reportedAt < PROGRESS_INTERVAL_MS) return;
    reportedAt = performance.now();
    reporter.info(
      { kind: "recovery.progress", stage, bytes },
      `recovering: ${Math.round(bytes / 2 ** 20)} MiB of the ${stage} read`,
    );
  };
}

/** The newest snapshot that loads, among those from which the log goes on. */
async function loadBase(
  directory: DataDirectory,
  reporter: Reporter,
): Promise<{ engine: Engine; base: SnapshotInfo }> {
  const progress = progressReport(reporter);
  const segments = await directory.segments.positions();
  const positions = (await directory.snapshots.positions()).reverse();
  for (const [index, position] of positions.entries()) {
    try {
      const engine = newEngine();
      return {
        engine,
        base: await loadSnapshot(directory, position, engine, (bytes) => progress("snapshot", bytes)),
      };
    } catch (error) {
      if (!(error instanceof DamageError) || !segments.includes(positions[index + 1] ?? 0)) throw error;
      const file = directory.snapshots.path(position);
      reporter.warn(
        { kind: "snapshot.damaged", file },
        "a snapshot is damaged; recovering from what came before it",
      );
    }
  }
  return { engine: newEngine(), base: { position: 0, sequence: 0, bytes: 0, purges: false } };
}

/** Rebuilds the engine from a data directory, which it does not change. */
export async function recover(directory: DataDirectory, reporter: Reporter): Promise<Recovered> {
  const startedAt = performance.now();
  const { engine, base } = await loadBase(directory, reporter);
  const progress = progressReport(reporter);
  const end = await readLog(directory, base.position, (payload, position) => {
    applyCommands(engine, payload);
    progress("log", position - base.position);
  });
  if (end.position > 0) {
    const fields = {
      snapshotBytes: base.bytes,
      logBytes: end.position - base.position,
      commands: engine.sequence - base.sequence,
    };
    reporter.info(
      { kind: "recovery.done", ...fields, ms: Math.round(performance.now() - startedAt) },
      "recovered",
    );
  }
  return { engine, base, end };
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
  return { file, ...end.segment };
}
