import { Frame, Opcode } from "../codec/frame.js";
import { FreshetError } from "../core/errors.js";

/** Nothing was applied, so the request is safe to send to another node. */
export const notReady = (reason: string): FreshetError =>
  new FreshetError("not_ready", reason, { status: 503 });

export const unknownOutcome = (reason: string): FreshetError =>
  new FreshetError(
    "outcome_unknown",
    `${reason}, so this may or may not have been applied, wholly or in part`,
    { status: 503 },
  );

export const unsupported = (what: string, path?: string): FreshetError =>
  new FreshetError(
    "unsupported_in_cluster",
    `${what} needs retained events, which only a single server keeps`,
    { status: 501, path },
  );

export const misconfigured = (reason: string): FreshetError =>
  new FreshetError("kafka_misconfigured", reason, { status: 500 });

export const isErrorFrame = (frame: Uint8Array, at = 0): boolean =>
  ((frame[at + Frame.OpcodeAt] << 8) | frame[at + Frame.OpcodeAt + 1]) === Opcode.Error;

/** The error in a reply's body. A frame has its status in there. */
export function errorIn(body: Uint8Array, replyStatus?: number): FreshetError {
  const { error } = JSON.parse(Buffer.from(body).toString()) as {
    error: { code: string; reason: string; path?: string; status?: number };
  };
  const { code, reason, path, status = replyStatus, ...extra } = error;
  return new FreshetError(code, reason, { path, status, extra });
}
