import type { BackfillReply } from "../sdk/client/commands.js";
import { CommandError, ExitCode } from "./failure.js";
import { toJson } from "./output.js";
import { ProgressBar } from "./progress.js";
import { type Server, type ServerOptions, withServer } from "./remote.js";
import { countOf, formatCount, paint, printable } from "./terminal.js";

/** Shows a backfill's progress until it is done. Ctrl-C cancels it. */
export async function followBackfill(server: Server, status: BackfillReply): Promise<BackfillReply> {
  let isInterrupted = false;
  const cancel = () => {
    isInterrupted = true;
    // If this fails, so will the next look at the progress.
    server.cancelBackfill().catch(() => {});
  };
  process.once("SIGINT", cancel);
  const bar = new ProgressBar(() => ({ rows: status.events, fraction: status.events / (status.total || 1) }));
  try {
    return await server.awaitBackfill(status.id, (latest) => (status = latest));
  } catch (error) {
    throw isInterrupted ? new CommandError((error as Error).message, ExitCode.interrupted) : error;
  } finally {
    bar.close();
    process.off("SIGINT", cancel);
  }
}

export function describeBackfill(status: BackfillReply): string {
  const { state, features, events, total, skipped, retained_from, error } = status;
  const what = countOf(features.length, "feature");
  if (error !== undefined) return `The backfill of ${what} failed: ${printable(error.reason ?? error.code)}.`;
  if (state === "committing") return `Backfilling ${what}: storing the result.`;
  if (state !== "done") return `Backfilling ${what}: ${formatCount(events)} of ${countOf(total, "event")}.`;
  const since = retained_from === null ? "" : `, retained since ${new Date(retained_from).toISOString()}`;
  const left = skipped > 0 ? ` It left out ${formatCount(skipped)} with a text too long for them.` : "";
  return `${paint("green", "✓")} Backfilled ${what} from ${countOf(events, "event")}${since}.${left}`;
}

export function backfill(options: ServerOptions & { cancel?: boolean; json?: boolean }): Promise<void> {
  return withServer(options, async (server) => {
    if (options.cancel) {
      const { cancelled } = await server.cancelBackfill();
      if (options.json) return console.log(toJson({ cancelled }));
      return console.log(cancelled ? "Cancelled; nothing was changed." : "There is no backfill to cancel.");
    }
    const backfills = await server.backfills();
    if (options.json) return console.log(toJson({ backfills }));
    console.log(
      backfills.length > 0 ? describeBackfill(backfills[0]) : "No backfill since the server started.",
    );
  });
}
