/** The errors that tell of a node's own trouble, so that another node, or the same one later, may do better. */
import type { FreshetError } from "../../core/errors.js";
import type { Call } from "./batch.js";

const FAREWELLS = new Set(["connection_closing", "too_many_connections", "buffers_full", "client_stalled"]);
const UNREADY = new Set(["not_ready", "overloaded", "disk_full", "wal_unavailable"]);

/** Whether the server closes the connection after this error, having run no request from that one on. */
export const endsConnection = ({ code }: FreshetError): boolean => FAREWELLS.has(code);

/** Whether the server vouches that it did not run the request. */
export const wasDeclined = (error: FreshetError): boolean => endsConnection(error) || UNREADY.has(error.code);

/** Whether a call that got this error should be sent again rather than fail with it. */
export function isWorthRepeating(call: Call, error: FreshetError, hasOtherNodes: boolean): boolean {
  if (call.isOwn) return false;
  if (!wasDeclined(error)) return hasOtherNodes && error.code === "outcome_unknown" && call.isRepeatable;
  // Failing with this error would say that nothing has changed, which an earlier try may have made untrue.
  const hasEarlierTry = call.batch.sendCount - call.declinedCount > 1;
  return hasOtherNodes || hasEarlierTry || error.code === "connection_closing";
}
