import { join } from "node:path";
import { FreshetError } from "../core/errors.js";
import { type Disk, UNFINISHED_SUFFIX } from "./disk.js";

export interface DataPaths {
  walDir: string;
  snapshotDir: string;
}

export const dataPaths = (dataDir: string): DataPaths => ({
  walDir: join(dataDir, "wal"),
  snapshotDir: join(dataDir, "snapshots"),
});

/** One kind of file in a directory. Each is named after a number: mostly the log position at which it starts or stands. */
export class Series {
  readonly directory: string;
  readonly disk: Disk;
  private readonly extension: string;

  constructor(disk: Disk, directory: string, extension: string) {
    this.disk = disk;
    this.directory = directory;
    this.extension = extension;
  }

  path(position: number): string {
    return join(this.directory, String(position).padStart(16, "0") + this.extension);
  }

  /** In ascending order. */
  async positions(): Promise<number[]> {
    const names = await this.disk.list(this.directory);
    const own = names.filter((name) => /^\d{16}\./.test(name) && name.slice(16) === this.extension);
    return own.sort().map((name) => Number(name.slice(0, 16)));
  }

  /** Oldest first and durably, so that a crash midway leaves no gap. */
  async removeBefore(position: number): Promise<void> {
    for (const old of await this.positions()) {
      if (old >= position) return;
      await this.remove(old);
    }
  }

  async remove(position: number): Promise<void> {
    await this.disk.remove(this.path(position));
    await this.disk.syncDirectory(this.directory);
  }
}

const BEAVA_FILE = /^(wal-[\da-f]{16}\.(wal|log)|snapshot-[\da-f]{16}\.\w+)$/;

export class DataDirectory {
  readonly disk: Disk;
  readonly paths: DataPaths;
  readonly segments: Series;
  /** The unsynced ends of the log that crashes left, kept aside. */
  readonly tornTails: Series;
  readonly snapshots: Series;
  /** Retained events. They lie with the snapshots, which list them. */
  readonly events: Series;
  private readonly directories: string[];

  constructor(disk: Disk, paths: DataPaths) {
    const { walDir, snapshotDir } = (this.paths = paths);
    this.disk = disk;
    this.segments = new Series(disk, walDir, ".log");
    this.tornTails = new Series(disk, walDir, ".torn");
    this.snapshots = new Series(disk, snapshotDir, ".snapshot");
    this.events = new Series(disk, snapshotDir, ".events");
    this.directories = [...new Set([walDir, snapshotDir])];
  }

  async refuseBeavaData(): Promise<void> {
    for (const directory of this.directories) {
      const name = (await this.disk.list(directory)).find((each) => BEAVA_FILE.test(each));
      if (name === undefined) continue;
      const reason = `${directory} holds beava's data (${name}), which Freshet cannot read and has left untouched; choose another directory with --data-dir`;
      throw new FreshetError("foreign_data", reason, { status: 500 });
    }
  }

  /** Makes the directories ready and this process their only writer. Returns what lets go of them. */
  async claim(): Promise<() => Promise<void>> {
    await this.refuseBeavaData();
    const releases: (() => Promise<void>)[] = [];
    const release = async () => {
      for (const each of releases) await each();
    };
    try {
      for (const directory of this.directories) {
        await this.disk.makeDirectory(directory);
        const unlock = await this.disk.lock(directory);
        if (unlock === undefined)
          throw new FreshetError("data_in_use", `${directory} is in use by another Freshet`, { status: 500 });
        releases.push(unlock);
        await this.settle(directory);
      }
      return release;
    } catch (error) {
      await release();
      throw error;
    }
  }

  private async settle(directory: string): Promise<void> {
    for (const name of await this.disk.list(directory)) {
      if (/^\d{16}\./.test(name) && name.endsWith(UNFINISHED_SUFFIX))
        await this.disk.remove(join(directory, name));
    }
    // A killed process may have left a rename that only the kernel's cache knows of, and recovery will rely on it.
    await this.disk.syncDirectory(directory);
  }
}
