import { FreshetError } from "../core/errors.js";
import { FileError } from "../files/index.js";
import { describeFailure } from "./failure.js";
import { formatRate } from "./progress.js";
import type { PushJob } from "./push-job.js";
import { countOf, formatCount, formatSeconds, paint, printable } from "./terminal.js";

/** What `--json` prints. */
export function summarize(event: string, job: PushJob, { skip = 0, dryRun = false }) {
  const { failure } = job;
  const error = {
    message: describeFailure(failure),
    code: failure instanceof FreshetError ? failure.code : undefined,
    ...(failure instanceof FileError ? failure.place : {}),
  };
  return {
    event,
    skipped: skip,
    pushed: dryRun ? 0 : job.pushed,
    checked: dryRun ? job.pushed : undefined,
    duplicates: job.duplicates,
    unknown: job.unknown,
    error: failure === undefined ? undefined : error,
  };
}

type Summary = ReturnType<typeof summarize>;

/** Below this, start-up costs would make a rate meaningless. */
const RATE_ROWS_MIN = 100_000;

export function describeSuccess(
  { event, skipped, pushed, checked, duplicates }: Summary,
  seconds: number,
): string {
  const done = paint("green", "✓");
  const after = skipped > 0 ? `, after skipping ${formatCount(skipped)}` : "";
  const name = paint("bold", printable(event));
  if (checked !== undefined)
    return `${done} Checked ${countOf(checked, "row")} against ${name}${after}. Nothing was pushed.`;
  const speed =
    pushed < RATE_ROWS_MIN ? "" : ` in ${formatSeconds(seconds)} (${formatRate(pushed, seconds)})`;
  const repeats =
    duplicates > 0 ? ` ${formatCount(duplicates)} repeated a dedupe key and changed nothing.` : "";
  return `${done} Pushed ${countOf(pushed, "row")} to ${name}${speed}${after}.${repeats}`;
}

/** After a failure: which rows arrived, which did not, and the flag that goes on from there. */
export function describeRemainder({ skipped, pushed, checked, unknown }: Summary, job: PushJob): string {
  if (checked !== undefined) {
    return `Nothing was pushed${checked > 0 ? `; ${countOf(checked, "row")} passed the check before that` : ""}.`;
  }
  const done = skipped + pushed;
  const isBadRow = job.failure instanceof FileError && job.failure.scope === "row";
  if (pushed + unknown === 0 && !(isBadRow && skipped > 0)) return "Nothing was pushed.";

  const line = job.lastPlace?.line;
  const through = line === undefined ? "" : ` (through line ${line})`;
  const lines = [`Pushed:      ${pushed === 0 ? "nothing" : describeRows(skipped, pushed) + through}`];
  if (unknown > 0)
    lines.push(`Unknown:     ${describeRows(done, unknown)}; the server applied all of these or none`);
  lines.push(
    `Not pushed:  ${isBadRow ? "that row and all after it" : `any row after row ${formatCount(done + unknown)}`}`,
  );
  const skip = (rows: number) => paint("bold", `--skip ${rows}`, process.stderr);
  if (unknown > 0) {
    lines.push(`To go on, run again with ${skip(done)} (safe if the event has a dedupe key),`);
    lines.push(`or with ${skip(done + unknown)} to be sure that nothing counts twice.`);
  } else if (isBadRow)
    lines.push(`To go on, fix it and run again with ${skip(done)}, or leave it out with ${skip(done + 1)}.`);
  else lines.push(`To go on, run again with ${skip(done)}.`);
  return lines.join("\n");
}

function describeRows(before: number, count: number): string {
  const first = formatCount(before + 1);
  return count === 1 ? `row ${first}` : `rows ${first} to ${formatCount(before + count)}`;
}
