import { FreshetError } from "../../core/errors.js";
import type { Backfill, CallOptions } from "../app.js";
import { backfills, type BackfillReply } from "./commands.js";
import { errorOf } from "./replies.js";
import type { Transport } from "./transport.js";

const POLL_MS_MAX = 250;

export const backfillOf = (status: BackfillReply): Backfill => ({
  state: status.state as Backfill["state"],
  features: status.features,
  retainedFrom: status.retained_from,
  events: status.events,
  total: status.total,
  skipped: status.skipped,
});

/**
 * Asks after a backfill until it is done. Replies leave a connection in order, so one request that waited for it
 * would hold up every later call.
 */
export async function awaitBackfill(
  transport: Transport,
  id: string,
  onProgress: ((status: BackfillReply) => void) | undefined,
  options?: CallOptions,
): Promise<BackfillReply> {
  for (let waitMs = 1; ; waitMs = Math.min(2 * waitMs, POLL_MS_MAX)) {
    await new Promise((resolve) => setTimeout(resolve, waitMs));
    const status = (await transport.call(backfills, undefined, options)).find((each) => each.id === id);
    if (status === undefined) {
      const reason = "the server restarted during the backfill, and has all of it or none; register again";
      throw new FreshetError("backfill_interrupted", reason, { status: 503 });
    }
    if (status.error !== undefined) throw errorOf({ error: status.error });
    onProgress?.(status);
    if (status.state === "done") return status;
  }
}
