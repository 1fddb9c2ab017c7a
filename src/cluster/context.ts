import type { SnapshotFigures } from "../server/cluster-node.js";
import type { Reporter } from "../storage/reporter.js";
import type { StoreOptions } from "../storage/store.js";
import type { Catalog } from "./catalog.js";
import type { Topic } from "./kafka/topic.js";
import type { Members } from "./members.js";
import type { Peers } from "./peers.js";
import type { Serial } from "./serial.js";
import type { Verdicts } from "./verdicts.js";
import type { Writer } from "./writer.js";

/** What the parts of a node share. */
export interface Context {
  data: Topic;
  /** One for each partition of `data`. */
  writers: Writer[];
  catalog: Catalog;
  members: Members;
  peers: Peers;
  verdicts: Verdicts;
  snapshotting: Serial & { figures: SnapshotFigures };
  storage: Pick<StoreOptions, "snapshotLogBytes" | "purgeDelayMs">;
  timeoutMs: number;
  payloadBytesMax: number;
  reporter: Reporter;
}
