/** Cuts a connection's frames into runs: a row of pushes, a row of reads, or one other request. */
import { type Format, Frame, frameEnd, viewOf } from "../codec/frame.js";
import type { Request } from "./shares.js";

export const enum RunKind {
  /** Answered or refused at once, as on a single server. */
  Local,
  Push,
  Read,
  Other,
}

const REQUESTS_MAX = 1024;
/** Beyond its first request. A run of reads is short, since its replies are many times its size. */
const BYTES_MAX = {
  [RunKind.Local]: 0,
  [RunKind.Push]: 256 << 10,
  [RunKind.Read]: 32 << 10,
  [RunKind.Other]: 0,
};

/** How many reads a connection's run may have until the size of their replies is known. */
export const FIRST_READS = 16;
const READS_GROWTH = 8;
/** What a single server lets one run's replies take. */
const REPLY_BYTES = 1 << 20;

/** A run's replies are all in memory at once, so a connection's next run of reads is sized by those of its last. */
export function nextReadsMax(readsMax: number, count: number, replyBytes: number): number {
  const fitting = Math.ceil((REPLY_BYTES * count) / replyBytes);
  return Math.min(fitting, Math.max(readsMax, READS_GROWTH * count));
}

/** The run at the start of `bytes`. It has no request if the first frame is not whole, or has a bad length. */
export function firstRun(
  bytes: Uint8Array,
  payloadBytesMax: number,
  readsMax: number,
  kindOf: (opcode: number, format: Format) => RunKind,
): { kind: RunKind; requests: Request[] } {
  const view = viewOf(bytes);
  const requests: Request[] = [];
  let kind = RunKind.Local;
  let header = -1;
  for (
    let start = 0, end;
    start + Frame.LengthBytes <= bytes.length && requests.length < REQUESTS_MAX;
    start = end
  ) {
    end = frameEnd(view, start);
    const payloadBytes = end - start - Frame.HeaderBytes;
    if (end > bytes.length || payloadBytes < 0 || payloadBytes > payloadBytesMax) break;
    const opcode = view.getUint16(start + Frame.OpcodeAt);
    const format = bytes[start + Frame.FormatAt];
    if (start === 0) kind = kindOf(opcode, format);
    else if (end > BYTES_MAX[kind] || (kind === RunKind.Read && requests.length === readsMax)) break;
    else if (((opcode << 8) | format) !== header && kindOf(opcode, format) !== kind) break;
    header = (opcode << 8) | format;
    requests.push({ opcode, start, end });
  }
  return { kind, requests };
}
