import { basename, dirname, relative } from "node:path";
import { listData } from "./check.js";
import { DataDirectory } from "./directory.js";
import type { Disk, File } from "./disk.js";

const ATTEMPTS_MAX = 10;

export interface Pinned {
  /** It has the newest snapshot, the log after it and the retained events, as they were when they were pinned. */
  directory: DataDirectory;
  close(): Promise<void>;
}

const isMissing = (error: unknown): boolean => (error as NodeJS.ErrnoException).code === "ENOENT";

/** Returns false if a newer snapshot came meanwhile, since the files may then not belong together. */
async function openFiles(source: DataDirectory, files: Map<string, File>): Promise<boolean> {
  const open = async (path: string) => {
    const file = await source.disk.open(path, "read");
    const size = await file.size();
    files.set(path, { ...file, size: () => Promise.resolve(size) });
  };
  const base = (await listData(source)).snapshots.at(-1);
  if (base !== undefined) await open(source.snapshots.path(base));
  // These come before the log, which then holds the reason why any of them is gone or has changed.
  for (const id of await source.events.positions())
    await open(source.events.path(id)).catch((error: unknown) => isMissing(error) || Promise.reject(error));
  const later = (await source.segments.positions()).filter((start) => start > (base ?? 0));
  for (const position of [base ?? 0, ...later]) await open(source.segments.path(position));
  return (await source.snapshots.positions()).at(-1) === base;
}

function diskOf(disk: Disk, files: Map<string, File>): Disk {
  return {
    ...disk,
    list: async (directory) =>
      [...files.keys()]
        .filter((path) => relative(directory, dirname(path)) === "")
        .map((path) => basename(path)),
    async open(path) {
      const file = files.get(path);
      if (file === undefined) throw Object.assign(new Error(`${path} does not exist`), { code: "ENOENT" });
      return { ...file, close: () => Promise.resolve() };
    },
  };
}

/**
 * Opens all that a recovery needs, with every command that was acknowledged. An open file outlives its removal, a
 * snapshot never changes and the log only grows, so a server need not be asked to hold still. If one may be using
 * the directory, its disk must be `pinningDisk`.
 */
export async function pin(source: DataDirectory): Promise<Pinned> {
  for (let attempt = 1; ; attempt++) {
    const files = new Map<string, File>();
    const close = async () => {
      for (const file of files.values()) await file.close();
    };
    try {
      if (await openFiles(source, files))
        return { directory: new DataDirectory(diskOf(source.disk, files), source.paths), close };
      if (attempt === ATTEMPTS_MAX) throw new Error("snapshots keep replacing the files; try again");
    } catch (error) {
      // A newer snapshot has replaced a file since it was listed.
      if (!isMissing(error) || attempt === ATTEMPTS_MAX) {
        await close();
        throw error;
      }
    }
    await close();
  }
}
