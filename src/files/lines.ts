import { isUtf8 } from "node:buffer";
import { ROW_BYTES_MAX } from "./types.js";

const LF = 0x0a;
const CR = 0x0d;

/** Cuts chunks at line ends, so that no character and no CR LF is split. */
export async function* wholeLines(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let held: Buffer[] = [];
  let heldBytes = 0;
  for await (const chunk of chunks) {
    const end = chunk.lastIndexOf(LF) + 1 || chunk.subarray(0, -1).lastIndexOf(CR) + 1;
    if (end > 0) {
      yield Buffer.concat([...held, chunk.subarray(0, end)]);
      held = [];
      heldBytes = 0;
    }
    held.push(chunk.subarray(end));
    heldBytes += chunk.length - end;
    // The caller refuses a line this long, so the rest of it is never held.
    if (heldBytes > 4 * ROW_BYTES_MAX) break;
  }
  yield Buffer.concat(held);
}

export function countLines(text: string): number {
  let count = 0;
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) count++;
  return count;
}

/** The length of the longest run of whole lines at the start of `bytes` that is valid UTF-8, or all if all is. */
export function validLinesLength(bytes: Buffer): number {
  if (isUtf8(bytes)) return bytes.length;
  let start = 0;
  for (let end = bytes.indexOf(LF) + 1; end > 0; end = bytes.indexOf(LF, end) + 1) {
    if (!isUtf8(bytes.subarray(start, end))) break;
    start = end;
  }
  return start;
}
