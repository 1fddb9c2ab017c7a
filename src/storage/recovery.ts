import { getRandomValues } from "node:crypto";
import { Engine } from "../engine/engine.js";
import type { Keeper } from "../engine/keeper.js";
import { KeyForm } from "../memory/key.js";
import { DamageError, FILE_HEADER_BYTES } from "./blocks.js";
import type { DataDirectory } from "./directory.js";
import { type File, publishFile } from "./disk.js";
import { EventStore, type EventStoreOptions } from "./event-store.js";
import { createSegment, type Segment } from "./log.js";
import { applyCommands, type LogEnd, readLog } from "./replay.js";
import type { Reporter } from "./reporter.js";
import { loadSnapshot, type SnapshotInfo } from "./snapshot.js";

export const newEngine = (keeper?: Keeper): Engine =>
  new Engine(getRandomValues(new Int32Array(KeyForm.SeedWords)), keeper);

export interface Recovered {
  engine: Engine;
  events: EventStore;
  /** The files of retained events that were there before it began. */
  eventIds: number[];
  /** The snapshot that it started from, or the start of the log. */
  base: SnapshotInfo;
  end: LogEnd;
  /** The positions of later snapshots, which are damaged. */
  damaged: number[];
}

const PROGRESS_INTERVAL_MS = 2000;
/** A row swept for this many bytes replayed outpaces any growth, since no event is this small. */
const LOG_BYTES_PER_SWEPT_ROW = 16;
const SWEEP_STEP_ROWS = 16;
const COPY_BYTES = 4 << 20;
const UNWRITTEN_EVENT_BYTES_MAX = 16 << 20;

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
  options: EventStoreOptions,
): Promise<Omit<Recovered, "end"> & { damage?: DamageError }> {
  const progress = progressReport(reporter);
  const segments = await directory.segments.positions();
  const positions = (await directory.snapshots.positions()).reverse();
  const damaged: number[] = [];
  let damage: DamageError | undefined;
  const eventIds = await directory.events.positions();
  const start = () => {
    const events = new EventStore({ ...options, files: directory.events, reporter });
    // Replay writes over no file, so a recovery that fails has destroyed nothing.
    events.nextId = (eventIds.at(-1) ?? 0) + 1;
    return { engine: newEngine(events), events, eventIds };
  };
  for (const [index, position] of positions.entries()) {
    try {
      const fresh = start();
      const base = await loadSnapshot(directory, position, fresh.engine, (bytes) =>
        progress("snapshot", bytes),
      );
      return { ...fresh, base, damaged, damage };
    } catch (error) {
      if (!(error instanceof DamageError) || !segments.includes(positions[index + 1] ?? 0)) throw error;
      damaged.push(position);
      damage ??= error;
      reporter.warn(
        { kind: "snapshot.damaged", file: directory.snapshots.path(position) },
        "a snapshot is damaged; recovering from what came before it",
      );
    }
  }
  const base = { position: 0, sequence: 0, bytes: 0, purges: false };
  return { ...start(), base, damaged, damage };
}

/** Frees what had expired as the log went by, so that replay needs no more memory than serving did. */
export function sweepAlong(
  { registry, changedAt }: Pick<Engine, "registry" | "changedAt">,
  replayedBytes: number,
): void {
  for (let rows = replayedBytes / LOG_BYTES_PER_SWEPT_ROW; rows > 0; rows -= SWEEP_STEP_ROWS) {
    if (registry.sweep(changedAt, SWEEP_STEP_ROWS)) continue;
    if (!registry.isSweepDue(changedAt)) return;
    registry.startSweeps(changedAt);
  }
}

/** Rebuilds the engine from a data directory. It changes nothing, unless `options` send retained events there. */
export async function recover(
  directory: DataDirectory,
  reporter: Reporter,
  options: EventStoreOptions = { newFiles: null },
): Promise<Recovered> {
  const startedAt = performance.now();
  const { damage, ...loaded } = await loadBase(directory, reporter, options);
  const { engine, events, base, damaged } = loaded;
  const progress = progressReport(reporter);
  const end = await readLog(directory, base.position, async (payload, position) => {
    applyCommands(engine, payload);
    sweepAlong(engine, payload.length);
    progress("log", position - base.position);
    if (events.unwrittenBytes > UNWRITTEN_EVENT_BYTES_MAX) await events.flushQuietly();
  }).finally(() => events.whenFlushed());
  events.trim(engine.changedAt);
  // A backfill whose switch is not in the log did not happen.
  engine.registry.dropStaging();
  while (engine.registry.absorb(Infinity));
  // A snapshot is published only once the log is synced past it, so a shorter log cannot stand in for it.
  if (damage !== undefined && end.position < damaged[0]) throw damage;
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
  return { ...loaded, end };
}

/** Copies the bytes from `start` to `end` of one file to position `at` of another. */
export async function copyRange(from: File, start: number, end: number, to: File, at: number): Promise<void> {
  for (let done = 0; start + done < end; done += COPY_BYTES)
    await to.write(await from.read(start + done, Math.min(COPY_BYTES, end - start - done)), at + done);
}

/** Sets a torn tail aside and opens the log's last segment for appending. */
export async function reopenLog(directory: DataDirectory, end: LogEnd, reporter: Reporter): Promise<Segment> {
  const { disk, segments, tornTails } = directory;
  if (end.segment === undefined) return createSegment(directory, end.position);
  const path = segments.path(end.segment.start);
  const size = FILE_HEADER_BYTES + end.position - end.segment.start;
  const file = await disk.open(path, "update");
  try {
    if (end.tornBytes > 0) {
      const aside = tornTails.path(end.position);
      // A full disk is a common cause of a torn tail, and must not keep the server from starting.
      const savedAs = await publishFile(disk, aside, (to) =>
        copyRange(file, size, size + end.tornBytes, to, 0),
      ).then(
        () => aside,
        (error: NodeJS.ErrnoException) => (error.code === "ENOSPC" ? null : Promise.reject(error)),
      );
      await file.truncate(size);
      const fields = { kind: "log.torn_tail", file: path, offset: size, bytes: end.tornBytes, savedAs };
      reporter.warn(fields, "trimmed the end of the log, which a crash cut short before it was synced");
    }
    // What was just replayed is about to be served, and may be only in the kernel's cache. After a failed
    // sync the kernel no longer counts it as unwritten, so syncing alone would not store it.
    const unvouched = size - (end.position - end.vouchedPosition);
    await copyRange(file, unvouched, size, file, unvouched);
    await file.sync();
    return { file, ...end.segment };
  } catch (error) {
    await file.close();
    throw error;
  }
}
