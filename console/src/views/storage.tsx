import type { ClusterStatus, StorageStatus } from "../api.js";
import { formatBytes, formatDuration, formatLatency } from "../format.js";
import { Card, Facts } from "../parts/layout.js";
import { Ago } from "../parts/text.js";

const warnings = (failures: number, holdsErased: boolean) => ({
  "Failed snapshots": <span class={failures > 0 ? "bad" : ""}>{failures}</span>,
  ...(holdsErased && { "Erased data": <span class="warn">Still on disk</span> }),
});

function LatestSnapshot({ snapshotAt, snapshotBytes, snapshotMs, isSnapshotting }: StorageStatus) {
  if (isSnapshotting) return <>Being written</>;
  if (snapshotBytes === 0) return <>None yet</>;
  if (snapshotAt === null) return <>{formatBytes(snapshotBytes)}, from before the start</>;
  return (
    <>
      <Ago at={snapshotAt} />, {formatBytes(snapshotBytes)} in {formatDuration(snapshotMs)}
    </>
  );
}

export function Storage({ storage }: { storage: StorageStatus | undefined }) {
  if (storage === undefined) {
    return (
      <Card title="Disk and snapshots">
        <p class="muted">This server keeps its state in memory only, so a restart loses it.</p>
      </Card>
    );
  }
  const { freeDiskBytes, meanSyncMs, retainedBytes } = storage;
  return (
    <Card title="Disk and snapshots">
      <Facts
        facts={{
          "Free on disk": freeDiskBytes === null ? "Unknown" : formatBytes(freeDiskBytes),
          ...(retainedBytes !== null && { "Files of retained events": formatBytes(retainedBytes) }),
          "Mean log sync": meanSyncMs === null ? "None yet" : formatLatency(meanSyncMs),
          "Log to replay on a restart": formatBytes(storage.replayBytes),
          "Latest snapshot": <LatestSnapshot {...storage} />,
          ...warnings(storage.snapshotFailures, storage.holdsErased),
        }}
      />
    </Card>
  );
}

export function NodeSnapshots({ bytes, seconds, failures, holdsErased }: ClusterStatus["snapshots"]) {
  const latest = bytes === 0 ? "None yet" : `${formatBytes(bytes)} in ${formatDuration(1000 * seconds)}`;
  return (
    <Card title="Snapshots on this node">
      <Facts facts={{ "Latest, of one partition": latest, ...warnings(failures, holdsErased) }} />
    </Card>
  );
}
