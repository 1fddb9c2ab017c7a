import { FreshetError } from "../core/errors.js";
import type { Reporter } from "../storage/reporter.js";

/** A frame has no status line, so there the body carries the `status`. */
export function errorBody(
  error: FreshetError,
  { status, version }: { status?: number; version?: number } = {},
): object {
  const { code, path, message, extra } = error;
  return { error: { code, path, reason: message, status, ...extra }, registry_version: version };
}

/** An error whose text beava's clients look for in `message`. */
export const protocolError = (
  code: string,
  message: string,
  extra: Record<string, unknown> = {},
): FreshetError => new FreshetError(code, message, { extra: { message, ...extra } });

export const outcomeUnknown = (failure: Error): FreshetError =>
  new FreshetError(
    "outcome_unknown",
    `the log failed (${failure.message}), so this may or may not survive a restart`,
    {
      status: 503,
    },
  );

/** What to answer when code that changes no state has a bug. */
export function internalError(error: unknown, reporter: Reporter): FreshetError {
  reporter.error(
    { kind: "server.internal_error", stack: (error as Error).stack },
    "a request failed unexpectedly",
  );
  return new FreshetError("internal_error", "the server failed to answer; its log has the details", {
    status: 500,
  });
}
