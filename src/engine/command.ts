/**
 * A command is a request frame that changes state. The log stores commands as they came, so a run of pushes
 * goes from the socket to the disk in one copy. These opcodes exist only inside the server and in its log.
 */
import { beginFrame, endFrame, Format } from "../codec/frame.js";
import { Sink } from "../codec/sink.js";
import { encodeText } from "../core/text.js";

export const enum Internal {
  First = 0x8000,
  /** `[f64 epoch ms]`: the arrival time of the commands that follow. */
  Time = First,
  /** `[u16 name length][event name][fields]` */
  PushFields = 0x8010,
  /** `[u16 name length][event name][a list of events, or JSON Lines]` */
  PushList = 0x8012,
  /** `[name, key]`, for `GET /get/{name}/{key}`. It is a read, and never logged. */
  GetByName = 0x8020,
}

/** A request as one frame. With `event`, in the form of the two opcodes that start with its name. */
export function requestFrame(
  opcode: number,
  payload: Uint8Array,
  format = Format.Json,
  event?: string,
): Uint8Array {
  const name = event === undefined ? undefined : encodeText(event).subarray(0, 0xffff);
  const sink = new Sink(payload.length + (name?.length ?? 0) + 16);
  const start = beginFrame(sink, opcode, format);
  if (name !== undefined) {
    sink.view.setUint16(sink.at, name.length);
    sink.at += 2;
    sink.append(name);
  }
  sink.append(payload);
  endFrame(sink, start);
  return sink.written();
}
