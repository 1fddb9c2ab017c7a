/**
 * A command is a request frame that changes state. The log stores commands as they came, so a run of pushes
 * goes from the socket to the disk in one copy. These opcodes exist only inside the server and in its log.
 */
import { Format, Frame } from "../codec/frame.js";

export const enum Internal {
  First = 0x8000,
  /** `[f64 epoch ms]`: the arrival time of the commands that follow. */
  Time = First,
  /** No payload. It registers what a backfill has staged, which the snapshot before it holds. */
  Switch = 0x8001,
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
  const name = event === undefined ? undefined : Buffer.from(event).subarray(0, 0xffff);
  const payloadAt = Frame.HeaderBytes + (name === undefined ? 0 : 2 + name.length);
  // From Node's pool, since this runs for every HTTP request.
  const frame = Buffer.allocUnsafe(payloadAt + payload.length);
  frame.writeUInt32BE(frame.length - Frame.LengthBytes);
  frame.writeUInt16BE(opcode, Frame.OpcodeAt);
  frame[Frame.FormatAt] = format;
  name?.copy(frame, frame.writeUInt16BE(name.length, Frame.HeaderBytes));
  frame.set(payload, payloadAt);
  return frame;
}
