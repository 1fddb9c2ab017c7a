import { Frame, type Opcode } from "../codec/frame.js";
import { JsonReader } from "../codec/json-reader.js";
import { encodeJson, readDocument, type Tree } from "../codec/tree.js";
import { requestFrame } from "../engine/command.js";
import { Access, type Caller } from "./access.js";
import type { Commands } from "./commands.js";

/** By access. A cluster node keeps one caller's commands in order, as a single server keeps everyone's. */
const CALLERS = Array.from({ length: Access.All + 1 }, (_, access): Caller => ({ access, isRoute: true }));

/** Runs one command from inside the process, by default with every right. It rejects with the command's error. */
export async function call(
  commands: Commands,
  opcode: Opcode,
  payload: unknown,
  access = Access.All,
): Promise<Tree> {
  const replies = commands.run(CALLERS[access], requestFrame(opcode, encodeJson(payload)));
  await new Promise<void>((resolve) => commands.release(replies, resolve));
  if (replies.error !== undefined) throw replies.error;
  return readDocument(new JsonReader().reset(replies.bytes, Frame.HeaderBytes));
}
