import { frameEnd, viewOf } from "../codec/frame.js";
import type { Engine } from "../engine/engine.js";
import { BlockReader, DamageError, FILE_HEADER_BYTES } from "./blocks.js";
import type { DataDirectory } from "./directory.js";
import { withFile } from "./disk.js";

/** Where the log's valid blocks end. */
export interface LogEnd {
  position: number;
  /** The last segment, unless there is none yet. */
  segment: { start: number; salt: number } | undefined;
  /** Bytes beyond that, from a write that a crash cut short. */
  tornBytes: number;
}

export function applyCommands(engine: Engine, frames: Uint8Array): void {
  const view = viewOf(frames);
  for (let start = 0, end; start < frames.length; start = end) {
    end = frameEnd(view, start);
    engine.apply(frames, start, end);
  }
}

/** Hands each block from position `from` on to `onBlock`. It changes nothing on disk. */
export async function readLog(
  { disk, segments }: DataDirectory,
  from: number,
  onBlock: (payload: Uint8Array, position: number) => void,
): Promise<LogEnd> {
  const starts = (await segments.positions()).filter((start) => start >= from);
  let end: LogEnd = { position: from, segment: undefined, tornBytes: 0 };
  if (starts.length === 0 && from > 0) throw new DamageError(segments.path(from), 0, "the file is missing");
  for (const start of starts) {
    if (start !== end.position) throw new DamageError(segments.path(end.position), 0, "the file is missing");
    const path = segments.path(start);
    end = await withFile(disk.open(path, "read"), async (file) => {
      const reader = await BlockReader.open(file, path, "FRESHLOG", start);
      let offset = 0;
      for (let block; (block = await reader.blockAt(offset)) !== undefined; offset = block.end) {
        onBlock(block.payload, start + block.end);
      }
      const position = start + offset;
      const isCutShort = start !== starts.at(-1) && offset < reader.size;
      if (isCutShort || (await reader.highestMarkAfter(offset)) > position) {
        const size = FILE_HEADER_BYTES + offset;
        const remedy = `Restore a backup; or, to give up all that was logged from there on, truncate the file to ${size} bytes and move any later .log files away`;
        throw new DamageError(path, size, "a block that was synced fails its checksum", remedy);
      }
      return { position, segment: { start, salt: reader.salt }, tornBytes: reader.size - offset };
    });
  }
  return end;
}
