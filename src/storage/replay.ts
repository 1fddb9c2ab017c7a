import { Frame, frameEnd, Opcode, viewOf } from "../codec/frame.js";
import type { Engine } from "../engine/engine.js";
import { BlockReader, DamageError, FILE_HEADER_BYTES } from "./blocks.js";
import type { DataDirectory } from "./directory.js";
import { withFile } from "./disk.js";

/** Where the log's valid blocks end. */
export interface LogEnd {
  position: number;
  /** The last segment, unless there is none yet. */
  segment: { start: number; salt: number } | undefined;
  /** The log is known to have been synced up to here. */
  vouchedPosition: number;
  /** Bytes beyond `position`, from a write that a crash cut short. */
  tornBytes: number;
}

export function applyCommands(engine: Engine, frames: Uint8Array): void {
  const view = viewOf(frames);
  for (let start = 0, end; start < frames.length; start = end) {
    const isPush = view.getUint16(start + Frame.OpcodeAt) === Opcode.Push;
    end = isPush ? engine.applyStreak(frames, start, frames.length) : start;
    if (end === start) engine.apply(frames, start, (end = frameEnd(view, start)));
  }
}

const GIVE_UP = "Restore a backup; or, to give up all that was logged from there on,";
const MOVE_LATER = "move away any .log and .snapshot files with higher numbers";

/** Hands each block from position `from` on to `onBlock`. It changes nothing on disk. */
export async function readLog(
  { disk, segments }: DataDirectory,
  from: number,
  onBlock: (payload: Uint8Array, position: number) => void | Promise<void>,
): Promise<LogEnd> {
  const starts = (await segments.positions()).filter((start) => start >= from);
  let end: LogEnd = { position: from, vouchedPosition: from, segment: undefined, tornBytes: 0 };
  if (from > 0 && starts[0] !== from) throw new DamageError(segments.path(from), 0, "the file is missing");
  for (const start of starts) {
    if (start !== end.position && end.segment !== undefined) {
      const { start: previous } = end.segment;
      const problem = `the log from position ${end.position} to ${start} is missing`;
      const offset = FILE_HEADER_BYTES + end.position - previous;
      throw new DamageError(segments.path(previous), offset, problem, `${GIVE_UP} ${MOVE_LATER}`);
    }
    const path = segments.path(start);
    if (start !== end.position) throw new DamageError(path, 0, "the snapshot that it follows is missing");
    end = await withFile(disk.open(path, "read"), async (file) => {
      const reader = await BlockReader.open(file, path, "FRESHLOG", start);
      let offset = 0;
      let vouchedPosition = start;
      for (let block; (block = await reader.blockAt(offset)) !== undefined; offset = block.end) {
        vouchedPosition = Math.max(vouchedPosition, block.mark);
        await onBlock(block.payload, start + block.end);
      }
      const position = start + offset;
      const isCutShort = start !== starts.at(-1) && offset < reader.size;
      if (isCutShort || (await reader.highestMarkAfter(offset)) > position) {
        const size = FILE_HEADER_BYTES + offset;
        const remedy = `${GIVE_UP} truncate the file to ${size} bytes and ${MOVE_LATER}`;
        throw new DamageError(path, size, "a block that was synced fails its checksum", remedy);
      }
      const segment = { start, salt: reader.salt };
      return { position, vouchedPosition, segment, tornBytes: reader.size - offset };
    });
  }
  return end;
}
