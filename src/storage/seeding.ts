import { FreshetError } from "../core/errors.js";
import type { Engine } from "../engine/engine.js";
import { DataDirectory, type DataPaths } from "./directory.js";
import { localDisk } from "./disk.js";
import { Store } from "./store.js";

/** Builds a new data directory from an engine that its caller feeds directly. Nothing is stored until `commit`. */
export class Seeding {
  readonly engine: Engine;
  private readonly store: Store;

  private constructor(store: Store) {
    this.store = store;
    this.engine = store.engine;
  }

  static async open(paths: DataPaths): Promise<Seeding> {
    const { segments, snapshots } = new DataDirectory(localDisk, paths);
    for (const series of [segments, snapshots]) {
      if ((await series.positions()).length > 0)
        throw new FreshetError("target_not_empty", `${series.directory} holds data already`);
    }
    return new Seeding(await Store.open(paths, {}));
  }

  /** Writes out the retained events so far, and drops those that have expired. */
  async flush(): Promise<void> {
    const { events } = this.store;
    events.trim(this.engine.now);
    await events.removeRetired();
    await events.flush();
  }

  /** Stores the engine as it stands, and lets go of the directory. */
  async commit(): Promise<void> {
    const { engine, store } = this;
    try {
      await this.flush();
      store.logTime();
      engine.changedAt = engine.now;
      // The log does not hold what led here, so recovery must never fall back on it.
      await store.snapshotAlone(() => Promise.resolve());
    } finally {
      await store.close();
    }
  }

  abandon(): Promise<void> {
    return this.store.close();
  }
}
