/** A snapshot file: a block with the manifest as JSON, blocks of rows, the list of retained events, and an empty block that ends it. */
import { setImmediate as nextTurn } from "node:timers/promises";
import { JsonReader } from "../codec/json-reader.js";
import { Sink } from "../codec/sink.js";
import { encodeJson, readTree } from "../codec/tree.js";
import { Capture, type Manifest } from "../engine/capture.js";
import type { Engine } from "../engine/engine.js";
import { Restoration } from "../engine/restore.js";
import { SlotReader, SlotWriter } from "../engine/slot-codec.js";
import {
  BLOCK_HEADER_BYTES,
  BlockReader,
  DamageError,
  FILE_HEADER_BYTES,
  fileHeader,
  sealBlock,
} from "./blocks.js";
import type { DataDirectory } from "./directory.js";
import { type File, publishFile, withFile } from "./disk.js";
import type { StoredSegment } from "./event-segment.js";
import { eventsOf, type StoredEvents } from "./event-store.js";
import type { Log } from "./log.js";

const enum Mark {
  Manifest,
  /** Rows, the last of which goes on in the next block. */
  PartRows,
  Rows,
  End,
  /** The segments of retained events, as JSON. */
  Events,
}

export interface SnapshotInfo {
  /** The log position at which it stands. */
  position: number;
  sequence: number;
  bytes: number;
  /** Whether older files hold something that was erased, and so must go. */
  purges: boolean;
  /** Whatever its writer stored beside the engine. */
  notes?: unknown;
}

const SLICE_MS = 1;
const STEP_ROWS = 16;
/** Syncing as it goes keeps one large flush at the end from holding up the log's. */
const SYNC_BYTES = 2 << 20;
/** A snapshot gives up while the disk still has this much free, so that it never takes the log's space. */
const FREE_BYTES_MIN = 32 << 20;

class BlockWriter {
  bytes = 0;
  syncSeconds = 0;
  private readonly queue: { sink: Sink; mark: Mark }[] = [];
  private readonly spares: Sink[] = [];
  private syncedBytes = 0;
  private readonly freeBytes: () => Promise<number>;

  constructor(freeBytes: () => Promise<number>) {
    this.freeBytes = freeBytes;
  }

  newBlock(): Sink {
    const sink = this.spares.pop() ?? new Sink(5 << 18);
    sink.at = BLOCK_HEADER_BYTES;
    return sink;
  }

  /** Queues a block and gives the next. */
  close(sink: Sink, mark: Mark): Sink {
    this.queue.push({ sink, mark });
    return this.newBlock();
  }

  async flush(file: File, salt: number): Promise<void> {
    for (let next; (next = this.queue.shift()) !== undefined;) {
      const block = next.sink.written();
      sealBlock(block, salt, this.bytes, next.mark);
      await file.write(block, FILE_HEADER_BYTES + this.bytes);
      this.bytes += block.length;
      if (this.spares.length < 4) this.spares.push(next.sink);
      if (this.bytes - this.syncedBytes < SYNC_BYTES && next.mark !== Mark.End) continue;
      const startedAt = performance.now();
      await file.sync();
      this.syncSeconds += (performance.now() - startedAt) / 1000;
      this.syncedBytes = this.bytes;
      if (next.mark !== Mark.End) await this.checkSpace();
    }
  }

  async checkSpace(): Promise<void> {
    if ((await this.freeBytes()) < FREE_BYTES_MIN) throw new Error("the disk is too full");
  }
}

/**
 * Stores the engine as it stands at this call, while it goes on serving. Every command that it has applied
 * must be in the log already. `checkGoOn` may throw to give up.
 */
export async function writeSnapshot(
  { disk, snapshots }: DataDirectory,
  engine: Engine,
  log: Pick<Log, "cut" | "position" | "whenSynced">,
  purges: boolean,
  checkGoOn: () => void,
  notes?: unknown,
): Promise<SnapshotInfo & { syncSeconds: number }> {
  const position = log.cut();
  const blocks = new BlockWriter(() => disk.freeBytes(snapshots.directory));
  const rows = new SlotWriter(blocks.newBlock(), (full, endsRow) =>
    blocks.close(full, endsRow ? Mark.Rows : Mark.PartRows),
  );
  const capture = new Capture(engine, rows);
  const storeEvents = eventsOf(engine)?.checkpoint();
  try {
    rows.sink.append(encodeJson({ ...capture.manifest, purges, notes }));
    rows.sink = blocks.close(rows.sink, Mark.Manifest);
    await blocks.checkSpace();
    await publishFile(disk, snapshots.path(position), async (file) => {
      const { header, salt } = fileHeader("FRESHSNP", position);
      await file.write(header, 0);
      for (let hasMore = true, logged = log.position; hasMore;) {
        checkGoOn();
        const deadline = performance.now() + SLICE_MS;
        do hasMore = capture.step(STEP_ROWS);
        while (hasMore && performance.now() < deadline);
        await blocks.flush(file, salt);
        // While writes keep coming, resting leaves them half of the core, and the disk's threads a core to run on.
        const isBusy = log.position > logged;
        logged = log.position;
        await (isBusy ? new Promise((resolve) => setTimeout(resolve, SLICE_MS)) : nextTurn());
      }
      const last = blocks.close(rows.sink, Mark.Rows);
      last.append(encodeJson((await storeEvents?.(checkGoOn)) ?? null));
      blocks.close(blocks.close(last, Mark.Events), Mark.End);
      await blocks.flush(file, salt);
      await log.whenSynced();
    });
  } finally {
    capture.stop();
  }
  const { bytes, syncSeconds } = blocks;
  return {
    position,
    sequence: capture.manifest.sequence,
    bytes: FILE_HEADER_BYTES + bytes,
    purges,
    syncSeconds,
  };
}

/** Checks every block of a snapshot and hands it on. Returns the file's size. */
export function readSnapshot(
  { disk, snapshots }: DataDirectory,
  position: number,
  onBlock: (payload: Uint8Array, mark: number, end: number) => void,
): Promise<number> {
  const path = snapshots.path(position);
  return withFile(disk.open(path, "read"), async (file) => {
    const reader = await BlockReader.open(file, path, "FRESHSNP", position);
    for (let offset = 0; ;) {
      const block = await reader.blockAt(offset);
      if (block === undefined)
        throw new DamageError(path, FILE_HEADER_BYTES + offset, "a block is missing or fails its checksum");
      if (block.mark === Mark.End) return FILE_HEADER_BYTES + block.end;
      onBlock(block.payload, block.mark, (offset = block.end));
    }
  });
}

const readJson = (payload: Uint8Array): unknown => readTree(new JsonReader().reset(payload), -8);

/** Checks a snapshot, and gives the segments of retained events that it lists. */
export async function listedSegments(directory: DataDirectory, position: number): Promise<StoredSegment[]> {
  let stored: StoredEvents | undefined;
  await readSnapshot(directory, position, (payload, mark) => {
    if (mark === Mark.Events) stored = readJson(payload) as StoredEvents;
  });
  return stored?.streams.flatMap(({ segments }) => segments) ?? [];
}

/** Fills a new engine, and the store that retains its events, from a snapshot. */
export async function loadSnapshot(
  directory: DataDirectory,
  position: number,
  engine: Engine,
  onProgress: (bytes: number) => void,
): Promise<SnapshotInfo> {
  let restoration: Restoration;
  let purges = false;
  let notes: unknown;
  let stored: StoredEvents | undefined;
  const chunks: Uint8Array[] = [];
  const bytes = await readSnapshot(directory, position, (payload, mark, end) => {
    if (mark === Mark.Manifest) {
      const manifest = readJson(payload) as Manifest & SnapshotInfo;
      restoration = new Restoration(engine, manifest);
      ({ purges, notes } = manifest);
    } else if (mark === Mark.Events) stored = readJson(payload) as StoredEvents;
    else chunks.push(payload);
    if (mark === Mark.Rows) restoration.readRows(new SlotReader(chunks.splice(0)));
    onProgress(end);
  });
  eventsOf(engine)?.restore(stored, engine.now);
  return { position, sequence: engine.sequence, bytes, purges, notes };
}
