/** A partition's snapshots: those of a single server, in `<topic id>/<partition>/`, each named after its Kafka offset. */
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { DataDirectory, type DataPaths, Series } from "../storage/directory.js";
import { localDisk, publishFile } from "../storage/disk.js";
import { foreignData, refuseNodeData } from "../storage/node-data.js";
import { pinningDisk, reclaimingDisk } from "../storage/reclaim.js";
import { newEngine } from "../storage/recovery.js";
import { loadSnapshot, type SnapshotInfo, writeSnapshot } from "../storage/snapshot.js";
import type { Follower } from "./follower.js";
import { type Layout, PartitionState, type WriterMarks } from "./partition-state.js";

/** A snapshot on its way from one node to another. */
export interface Transfer {
  position: number;
  chunks: AsyncIterable<Uint8Array>;
}

const CHUNK_BYTES = 1 << 20;

const directoryAt = (path: string) => new DataDirectory(reclaimingDisk, { walDir: path, snapshotDir: path });

/** Takes the node's directory, which must be new or this topic's. Gives the partitions that have a folder in it. */
export async function claimDirectory({ walDir, snapshotDir }: DataPaths, topicId: string) {
  if ((await new Series(localDisk, walDir, ".log").positions()).length > 0)
    throw foreignData(walDir, "a single server");
  await refuseNodeData(snapshotDir, topicId);
  const unlock = await directoryAt(snapshotDir).claim();
  const path = join(snapshotDir, topicId);
  await localDisk.makeDirectory(path);
  const partitions = (await localDisk.list(path)).filter((name) => /^\d+$/.test(name)).map(Number);
  return { path, partitions, unlock };
}

export class Snapshots {
  private readonly directory: DataDirectory;
  private readonly files: Series;

  constructor(root: string, partition: number) {
    this.directory = directoryAt(join(root, String(partition)));
    this.files = this.directory.snapshots;
  }

  /** Makes the folder ready, and gives the offsets of the snapshots in it, newest first. */
  async open(): Promise<number[]> {
    // The node's own lock covers the folder.
    await (
      await this.directory.claim()
    )();
    return (await this.files.positions()).reverse();
  }

  async load(position: number, layout: Layout): Promise<{ state: PartitionState; base: SnapshotInfo }> {
    const engine = newEngine();
    const base = await loadSnapshot(this.directory, position, engine, () => {});
    if (base.purges) await this.files.removeBefore(position);
    return { state: new PartitionState(engine, layout, base.notes as WriterMarks), base };
  }

  /** Stores the state as it stands, while the follower goes on. The previous snapshot stays, unless it holds what was erased. */
  async take(state: PartitionState, follower: Follower, previous: SnapshotInfo | undefined) {
    const purges = state.engine.erasedSequence > (previous?.sequence ?? 0);
    const log = {
      get position() {
        return follower.next;
      },
      cut: () => follower.next,
      // A follower sees only what Kafka has committed.
      whenSynced: () => Promise.resolve(),
    };
    const checkGoOn = () => {
      if (follower.isStopped) throw new Error("the partition is no longer followed");
    };
    const base = await writeSnapshot(this.directory, state.engine, log, purges, checkGoOn, state.marks);
    await this.files.removeBefore(purges ? base.position : (previous?.position ?? 0));
    return base;
  }

  async *read(position: number): AsyncGenerator<Uint8Array> {
    const file = await pinningDisk.open(this.files.path(position), "read");
    try {
      for (let at = 0, chunk; (chunk = await file.read(at, CHUNK_BYTES)).length > 0; at += chunk.length)
        yield chunk;
    } finally {
      await file.close();
    }
  }

  /** Stores a peer's snapshot in place of the older ones. Loading it checks it. */
  async receive({ position, chunks }: Transfer): Promise<void> {
    await publishFile(this.directory.disk, this.files.path(position), async (file) => {
      let at = 0;
      for await (const chunk of chunks) {
        await file.write(chunk, at);
        at += chunk.length;
      }
    });
    await this.files.removeBefore(position);
  }

  remove(position: number): Promise<void> {
    return this.files.remove(position);
  }

  removeAll(): Promise<void> {
    return rm(this.files.directory, { recursive: true, force: true });
  }
}
