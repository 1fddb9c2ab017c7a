import { mkdir, mkdtemp, readdir, rename, rm, rmdir } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { setImmediate } from "node:timers/promises";
import { FreshetError } from "../core/errors.js";
import { cannotWrite } from "../files/out/writer.js";
import { dataPaths } from "../storage/directory.js";
import { localDisk } from "../storage/disk.js";
import { Seeding } from "../storage/seeding.js";
import { checkInputs, eventInputs, invalidOption, noteUnfilled } from "./inputs.js";
import type { Imported, ImportOptions } from "./options.js";
import { Replayer } from "./replayer.js";
import { Timeline } from "./timeline.js";
import { SLICE_ROWS } from "./training-job.js";

/** The machine that wrote the history may have a clock this far ahead of ours. */
const CLOCK_SKEW_MS = 60_000;

/** Builds the data in a folder inside the directory, which may be a mount, and moves it up once it is whole. */
export async function importHistory(nodes: readonly unknown[], options: ImportOptions): Promise<Imported> {
  const dataDir = resolve(options.dataDir);
  const target = dataPaths(dataDir);
  for (const directory of [target.snapshotDir, target.walDir]) {
    if ((await readdir(directory).catch(() => [])).length > 0)
      throw new FreshetError(
        "target_not_empty",
        `${options.dataDir} holds data already; import into a new directory`,
      );
  }
  const refuse = (error: unknown) => Promise.reject(cannotWrite(options.dataDir, error));
  const firstMade = await mkdir(dataDir, { recursive: true }).catch(refuse);
  const draftDir = await mkdtemp(join(dataDir, ".import-")).catch(refuse);
  try {
    const imported = await seed(nodes, draftDir, options);
    const draft = dataPaths(draftDir);
    await rename(draft.snapshotDir, target.snapshotDir).catch(refuse);
    await rename(draft.walDir, target.walDir).catch(refuse);
    await localDisk.syncDirectory(dataDir);
    return imported;
  } finally {
    await rm(draftDir, { recursive: true, force: true });
    // Only empty directories go, so this undoes the `mkdir` just when nothing came of it.
    for (let made = dataDir; made.length >= (firstMade?.length ?? Infinity); made = dirname(made))
      await rmdir(made).catch(() => {});
  }
}

async function seed(nodes: readonly unknown[], directory: string, options: ImportOptions): Promise<Imported> {
  const seeding = await Seeding.open(dataPaths(directory));
  const timeMax = options.endNow ? Infinity : Date.now() + CLOCK_SKEW_MS;
  const timeline = new Timeline(directory, { ...options, keepsOthers: false, timeMax });
  let imported: Imported;
  try {
    imported = await replay(new Replayer(nodes, seeding.engine), seeding, timeline, options);
  } catch (error) {
    await seeding.abandon();
    throw error;
  } finally {
    timeline.sorter.close();
  }
  await seeding.commit();
  return imported;
}

async function replay(
  replayer: Replayer,
  seeding: Seeding,
  timeline: Timeline,
  options: ImportOptions,
): Promise<Imported> {
  const { registry } = replayer.engine;
  const inputs = eventInputs(registry, options.events, options.time);
  checkInputs(inputs, options);
  await timeline.read(inputs);
  const { count, keyMin, keyMax } = timeline.sorter;
  if (count === 0) throw invalidOption("the files hold no events");
  const shiftMs = options.endNow ? Date.now() - keyMax : 0;
  if (keyMin + shiftMs < 0) throw invalidOption("with --end-now, this history would start before 1970");

  for (let rows = 0; rows < count;) {
    for (let left = SLICE_ROWS; left > 0 && timeline.next(); left--, rows++)
      replayer.admit(timeline.time + shiftMs, timeline.row, true)?.glue.apply();
    replayer.sweepIfDue();
    await seeding.flush();
    options.onProgress?.({ phase: "replaying", rows, fraction: rows / count });
    await setImmediate();
    options.signal?.throwIfAborted();
  }
  replayer.sweep();

  const until = keyMax + shiftMs;
  const tables = [...registry.tables.values()];
  const notes = noteUnfilled(inputs, timeline);
  const spansMs = tables.flatMap(({ expiresMs, entities }) => [expiresMs, entities.lifeMs]);
  if (Date.now() - until > Math.min(...spansMs)) {
    notes.push(
      `the history ends at ${new Date(until).toISOString()}, so a server will find some windows or entities expired; ` +
        "--end-now moves it to the present",
    );
  }
  const entities = Object.fromEntries(tables.map((table) => [table.plan.name, table.entities.size]));
  return { events: replayer.events, duplicates: replayer.duplicates, entities, until, notes };
}
