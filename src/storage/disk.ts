import { constants, writeSync } from "node:fs";
import { type FileHandle, mkdir, open, readdir, rename, rm, statfs } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";

export interface File {
  size(): Promise<number>;
  /** Reads up to `length` bytes; fewer only at the file's end. It may put them in `spare`, if they fit. */
  read(position: number, length: number, spare?: Uint8Array): Promise<Uint8Array>;
  /** With `blocks`, it may write on this thread, which is quicker for a few bytes while the disk is well. */
  write(bytes: Uint8Array, position: number, blocks?: boolean): Promise<void>;
  /** Writes, and syncs those bytes, in one call. Absent where the system has no such call to trust. */
  writeSynced?: File["write"];
  truncate(size: number): Promise<void>;
  sync(): Promise<void>;
  close(): Promise<void>;
}

/** All that storage asks of a file system, so that a test can stand in one that loses writes. */
export interface Disk {
  /** Creates the directory if need be, durably. */
  makeDirectory(directory: string): Promise<void>;
  /** The names in a directory; none if it does not exist. */
  list(directory: string): Promise<string[]>;
  open(path: string, mode: "read" | "update" | "create"): Promise<File>;
  rename(from: string, to: string): Promise<void>;
  remove(path: string): Promise<void>;
  /** Makes the creations, renames and removals in a directory durable. */
  syncDirectory(directory: string): Promise<void>;
  freeBytes(directory: string): Promise<number>;
  /** Takes the directory's lock and returns its release, or undefined if someone else holds it. */
  lock(directory: string): Promise<(() => Promise<void>) | undefined>;
}

const FLAGS = { read: "r", update: "r+", create: "w+" };
const OWNER_ONLY_FILE = 0o600;
const OWNER_ONLY_DIRECTORY = 0o700;

/** How syncing fails on a directory that this process cannot have changed. */
const NOT_OURS = ["EACCES", "EPERM", "EROFS", "EINVAL"];

const writerTo =
  (handle: FileHandle) =>
  async (bytes: Uint8Array, position: number, blocks = false) => {
    for (let done = 0; done < bytes.length;) {
      const rest = [bytes, done, bytes.length - done, position + done] as const;
      done += blocks ? writeSync(handle.fd, ...rest) : (await handle.write(...rest)).bytesWritten;
    }
  };

export const localDisk: Disk = {
  async makeDirectory(directory) {
    await mkdir(directory, { recursive: true, mode: OWNER_ONLY_DIRECTORY });
    // While it is empty it may be new, made by this process or by one that was killed before it got this far.
    if ((await readdir(directory)).length > 0) return;
    for (let path = resolve(directory); path !== dirname(path); path = dirname(path)) {
      await this.syncDirectory(dirname(path)).catch((error: NodeJS.ErrnoException) => {
        if (!NOT_OURS.includes(error.code!)) throw error;
      });
    }
  },

  list: (directory) =>
    readdir(directory).catch((error: NodeJS.ErrnoException) =>
      error.code === "ENOENT" ? [] : Promise.reject(error),
    ),

  async open(path, mode) {
    const handle = await open(path, FLAGS[mode], OWNER_ONLY_FILE);
    // Elsewhere O_DSYNC promises less than a sync does: macOS leaves the bytes in the drive's cache.
    const hasSyncedWrites = mode === "update" && process.platform === "linux";
    const syncing = hasSyncedWrites ? await open(path, constants.O_WRONLY | constants.O_DSYNC) : undefined;
    return {
      size: async () => (await handle.stat()).size,
      async read(position, length, spare) {
        const bytes = spare !== undefined && spare.length >= length ? spare : new Uint8Array(length);
        let filled = 0;
        for (let count = -1; count !== 0 && filled < length; filled += count) {
          count = (await handle.read(bytes, filled, length - filled, position + filled)).bytesRead;
        }
        return bytes.subarray(0, filled);
      },
      write: writerTo(handle),
      writeSynced: syncing && writerTo(syncing),
      truncate: (size) => handle.truncate(size),
      sync: () => handle.datasync(),
      close: () => handle.close().finally(() => syncing?.close()),
    };
  },

  rename,
  remove: (path) => rm(path, { force: true }),

  async syncDirectory(directory) {
    // Windows cannot open a directory, and journals its entries anyway.
    if (process.platform === "win32") return;
    const handle = await open(directory, "r");
    await handle.sync().finally(() => handle.close());
  },

  async freeBytes(directory) {
    const { bavail, bsize } = await statfs(directory);
    return bavail * bsize;
  },

  async lock(directory) {
    // A kernel lock, which ends with the process however that ends.
    const { tryLock } = createRequire(import.meta.url)("fs-native-extensions") as {
      tryLock(this: void, fd: number): boolean;
    };
    const handle = await open(join(directory, "lock"), constants.O_RDWR | constants.O_CREAT, OWNER_ONLY_FILE);
    if (tryLock(handle.fd)) return () => handle.close();
    await handle.close();
    return undefined;
  },
};

/** Runs `work` on a file and closes it, whatever happens. */
export async function withFile<T>(opening: Promise<File>, work: (file: File) => Promise<T>): Promise<T> {
  const file = await opening;
  try {
    return await work(file);
  } finally {
    await file.close();
  }
}

export const UNFINISHED_SUFFIX = ".tmp";

/** Creates a file that, whenever the power fails, is either whole or absent. */
export async function publishFile(
  disk: Disk,
  path: string,
  fill: (file: File) => Promise<void>,
): Promise<void> {
  const unfinished = path + UNFINISHED_SUFFIX;
  try {
    await withFile(disk.open(unfinished, "create"), async (file) => {
      await fill(file);
      await file.sync();
    });
  } catch (error) {
    await disk.remove(unfinished);
    throw error;
  }
  await disk.rename(unfinished, path);
  await disk.syncDirectory(dirname(path));
}
