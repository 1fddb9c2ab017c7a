import { FreshetError } from "../core/errors.js";

export type ConnectionErrorCode = "unreachable" | "connection_lost" | "timeout" | "unexpected_reply";

/**
 * A call that got no answer from the server.
 * @example if (error instanceof bv.ConnectionError && !error.maybeApplied) retryLater(payment);
 */
export class ConnectionError extends FreshetError {
  override readonly name: string = "ConnectionError";
  declare readonly code: ConnectionErrorCode;
  /** False if the request never left this process, so that making it again is safe. */
  readonly maybeApplied: boolean;

  constructor(code: ConnectionErrorCode, message: string, maybeApplied: boolean, cause?: unknown) {
    super(code, message, { status: code === "timeout" ? 504 : 503 });
    this.maybeApplied = maybeApplied;
    if (cause !== undefined) this.cause = cause;
  }
}
