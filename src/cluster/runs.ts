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

/** The run at the start of `bytes`. It has no request if the first frame is not whole, or has a bad length. */
export function firstRun(
  bytes: Uint8Array,
  payloadBytesMax: number,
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
    else if (end > BYTES_MAX[kind]) break;
    else if (((opcode << 8) | format) !== header && kindOf(opcode, format) !== kind) break;
    header = (opcode << 8) | format;
    requests.push({ opcode, start, end });
  }
  return { kind, requests };
}
