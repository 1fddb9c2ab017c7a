/** A cluster node keeps its snapshots in a folder named after its Kafka topic's id. No one else may take them for nothing. */
import { FreshetError } from "../core/errors.js";
import { localDisk } from "./disk.js";

const TOPIC_ID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

export function foreignData(directory: string, whose: string): FreshetError {
  const reason = `${directory} holds the data of ${whose}, which is left untouched; choose another directory with --data-dir`;
  return new FreshetError("foreign_data", reason, { status: 500 });
}

/** Throws if the directory is that of a node, unless of one that follows this topic. */
export async function refuseNodeData(snapshotDir: string, ownTopicId?: string): Promise<void> {
  if (!(await localDisk.list(snapshotDir)).some((name) => TOPIC_ID.test(name) && name !== ownTopicId)) return;
  throw foreignData(
    snapshotDir,
    ownTopicId === undefined ? "a cluster node" : "another cluster, or of a topic that was deleted",
  );
}
