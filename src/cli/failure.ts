export const ExitCode = { failed: 1, usage: 2, unreachable: 3, interrupted: 130 } as const;

/** Prints a thrown error on standard error and returns the exit code for it. */
export function reportFailure(error: unknown): number {
  console.error(`error: ${error instanceof Error ? error.message : String(error)}`);
  return ExitCode.failed;
}
