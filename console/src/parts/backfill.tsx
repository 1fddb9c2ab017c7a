import type { BackfillProgress } from "../api.js";
import { counted, formatCount, sentence } from "../format.js";
import { Card, Meter } from "./layout.js";
import { Notice } from "./notices.js";

export function RunningBackfill({ state, featureCount, events, total }: BackfillProgress) {
  if (state !== "replaying" && state !== "committing") return null;
  const progress =
    state === "committing" ? "Storing the result" : `${formatCount(events)} of ${counted(total, "event")}`;
  return (
    <Card
      title={`Backfilling ${counted(featureCount, "feature")}`}
      aside={<span class="muted">{progress} · the pipeline changes when it is done</span>}
    >
      <Meter share={events / total} />
    </Card>
  );
}

/** Whoever cancelled one needs no telling. */
export function FailedBackfill({ error }: BackfillProgress) {
  if (error === undefined || error.code === "backfill_cancelled") return null;
  return (
    <Notice tone="bad" title="The latest backfill failed">
      {sentence(error.reason)} <code>{error.code}</code>
    </Notice>
  );
}
