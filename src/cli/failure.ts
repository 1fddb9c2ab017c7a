import { FreshetError } from "../core/errors.js";
import { ConnectionError } from "../sdk/errors.js";
import { paint, printable } from "./terminal.js";

export const ExitCode = { failed: 1, usage: 2, unreachable: 3, interrupted: 130 } as const;

/** A failure that has an exit code of its own. */
export class CommandError extends Error {
  constructor(
    message: string,
    readonly exitCode: number = ExitCode.failed,
  ) {
    super(message);
  }
}

export function describeFailure(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  if (!(error instanceof FreshetError) || error instanceof ConnectionError) return error.message;
  const place = error.path && !error.message.includes(error.path) ? `${error.path}: ` : "";
  return `${place}${error.message} (${error.code})`;
}

/** Prints a thrown error as one line on standard error and returns the exit code for it. */
export function reportFailure(error: unknown): number {
  const line = printable(describeFailure(error).replace(/\s*\n\s*/g, " "));
  console.error(`${paint("red", "error:", process.stderr)} ${line}`);
  if (process.env.FRESHET_DEBUG && error instanceof Error) console.error(error);
  if (error instanceof ConnectionError) return ExitCode.unreachable;
  return error instanceof CommandError ? error.exitCode : ExitCode.failed;
}
