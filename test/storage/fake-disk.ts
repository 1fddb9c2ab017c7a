/**
 * A file system in memory that promises no more than POSIX does. A write, or a change to a directory, is in the
 * cache at once and on the platter only after a sync. When the power fails, any part of what was not synced may
 * have arrived, in any order.
 */
import { basename, dirname, join } from "node:path";
import { Random } from "../model/index.js";

/** Far smaller than a real sector, so that small writes tear too. */
const SECTOR_BYTES = 48;

export const systemError = (code) => Object.assign(new Error(`${code}: injected`), { code });

const resized = (bytes, size, fill = 0) =>
  Buffer.concat([bytes.subarray(0, size), Buffer.alloc(Math.max(0, size - bytes.length), fill)]);

function written(file, bytes, position) {
  const result = position + bytes.length > file.length ? resized(file, position + bytes.length) : file;
  result.set(bytes, position);
  return result;
}

/** A change to a file is `{ size }` or `{ bytes, position }`. */
class Inode {
  cached = Buffer.alloc(0);
  stored = Buffer.alloc(0);
  unsynced = [];

  change(change) {
    this.cached = Inode.after(this.cached, change);
    this.unsynced.push(change);
  }

  static after = (file, { size, bytes, position }) =>
    bytes ? written(file, bytes, position) : resized(file, size);

  store(changes) {
    this.stored = changes.reduce(Inode.after, this.stored);
    this.unsynced = this.unsynced.filter((change) => !changes.includes(change));
  }

  /** Stores some sectors of the unsynced changes and forgets the rest. */
  storeSome(random, share) {
    for (const { size, bytes, position } of random.sample(this.unsynced.splice(0), Infinity)) {
      if (!bytes) {
        if (random.chance(share)) this.stored = resized(this.stored, size);
        continue;
      }
      const end = position + bytes.length;
      // A file's new length may arrive without its content, which then reads as zeros or as stale bytes.
      if (end > this.stored.length && random.chance(0.5))
        this.stored = resized(this.stored, end, random.pick([0, 0, 0xa5]));
      for (let at = position, next; at < end; at = next) {
        next = Math.min(end, at - (at % SECTOR_BYTES) + SECTOR_BYTES);
        if (random.chance(share))
          this.stored = written(this.stored, bytes.subarray(at - position, next - position), at);
      }
    }
  }
}

/** A change to a directory is a list of `[path, inode or undefined]`, which happens whole or not at all. */
function link(names, change) {
  for (const [path, inode] of change) {
    if (inode) names.set(path, inode);
    else names.delete(path);
  }
}

export class FakeDisk {
  capacityBytes = 2 ** 40;
  hasSyncedWrites = true;
  /** Runs before each operation, and may delay it or fail it. */
  gate = async (_operation, _path) => {};
  /** An operation that reports success and does nothing: "sync" or "syncDirectory". */
  ignores = undefined;
  private cached = new Map();
  private readonly stored = new Map();
  private unsynced = [];
  private readonly locks = new Set();
  private processNumber = 0;

  constructor(private readonly random = new Random(1)) {}

  get usedBytes() {
    return [...this.cached.values()].reduce((sum, inode) => sum + inode.cached.length, 0);
  }

  /** The files that hold this text now, or might after a power failure. */
  pathsWith(text) {
    const holds = (inode) => inode.cached.includes(text) || inode.stored.includes(text);
    return [...this.cached, ...this.stored].filter(([, inode]) => holds(inode)).map(([path]) => path);
  }

  /** Holds back every sync of a file until the returned function is called. */
  holdSyncs() {
    let release;
    const held = new Promise((resolve) => (release = resolve));
    this.gate = async (operation) => operation === "sync" && held;
    return release;
  }

  /** Ends the process: nothing that it has asked for, or goes on to ask for, is answered. */
  kill() {
    this.processNumber++;
    this.locks.clear();
  }

  cutPower() {
    const { random } = this;
    this.kill();
    for (const { change } of this.unsynced.splice(0)) if (random.chance(0.5)) link(this.stored, change);
    this.cached = new Map(this.stored);
    for (const inode of new Set(this.stored.values())) {
      inode.storeSome(random, random.pick([0, 0.5, 0.95, 1]));
      inode.cached = Buffer.from(inode.stored);
    }
  }

  /** The `Disk` of one process. */
  mount() {
    const { processNumber } = this;
    const run = async (operation, path, work, onFailure = () => {}) => {
      const isDead = () => processNumber !== this.processNumber;
      const failure =
        isDead() ||
        (await this.gate(operation, path).then(
          () => undefined,
          (error) => error,
        ));
      if (isDead()) return new Promise(() => {});
      if (failure === undefined) return operation === this.ignores ? undefined : work();
      onFailure();
      throw failure;
    };
    const relink = (...change) => {
      link(this.cached, change);
      this.unsynced.push({ directory: dirname(change[0][0]), change });
    };
    return {
      makeDirectory: (directory) => run("makeDirectory", directory, () => {}),
      list: (directory) =>
        run("list", directory, () =>
          [...this.cached.keys()].filter((path) => dirname(path) === directory).map((path) => basename(path)),
        ),
      open: (path, mode) =>
        run("open", path, () => {
          if (mode === "create") relink([path, new Inode()]);
          if (!this.cached.has(path)) throw systemError("ENOENT");
          return this.file(this.cached.get(path), (operation, ...rest) => run(operation, path, ...rest));
        }),
      rename: (from, to) => run("rename", to, () => relink([from, undefined], [to, this.cached.get(from)])),
      remove: (path) => run("remove", path, () => relink([path, undefined])),
      syncDirectory: (directory) =>
        run("syncDirectory", directory, () => {
          for (const each of this.unsynced) if (each.directory === directory) link(this.stored, each.change);
          this.unsynced = this.unsynced.filter((each) => each.directory !== directory);
        }),
      freeBytes: (directory) => run("freeBytes", directory, () => this.capacityBytes - this.usedBytes),
      lock: (directory) =>
        run("lock", directory, () => {
          const path = join(directory, "lock");
          if (this.locks.has(path)) return undefined;
          this.locks.add(path);
          return async () => void this.locks.delete(path);
        }),
    };
  }

  private file(inode, run) {
    const write = (bytes, position) =>
      run("write", () => {
        const room = inode.cached.length - position + Math.max(0, this.capacityBytes - this.usedBytes);
        inode.change({ bytes: Buffer.from(bytes.subarray(0, room)), position });
        if (room < bytes.length) throw systemError("ENOSPC");
      });
    // As on Linux, a failed sync leaves the bytes in the cache, and no later sync will store them.
    const sync = (changes) =>
      run(
        "sync",
        () => inode.store(changes),
        () => inode.storeSome(this.random, 0.5),
      );
    const writeSynced = (bytes, position) =>
      write(bytes, position).then(() => sync(inode.unsynced.slice(-1)));
    return {
      size: () => run("size", () => inode.cached.length),
      read: (position, length) =>
        run("read", () => new Uint8Array(inode.cached.subarray(position, position + length))),
      write,
      writeSynced: this.hasSyncedWrites ? writeSynced : undefined,
      truncate: (size) => run("truncate", () => inode.change({ size })),
      sync: () => sync([...inode.unsynced]),
      close: () => run("close", () => {}),
    };
  }
}
