import type { Reader } from "../codec/reader.js";
import { FreshetError } from "../core/errors.js";
import { Kind, Value } from "../core/value.js";

export const invalidRequest = (path: string, reason: string): FreshetError =>
  new FreshetError("invalid_request", reason, { path });

export const replyTooLarge = (bytesMax: number): FreshetError =>
  new FreshetError("reply_too_large", `the reply would pass ${bytesMax} bytes; ask for less`, {
    status: 413,
  });

const flag = new Value();

/** Reads true or false. Null counts as false. */
export function readFlag(reader: Reader, name: string): boolean {
  if (reader.scalar(flag) && flag.kind & (Kind.Bool | Kind.Null)) return flag.isTrue;
  throw invalidRequest(name, `${name} must be true or false`);
}
