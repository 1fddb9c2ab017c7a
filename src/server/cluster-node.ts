/** What the server knows of a cluster node. The code behind it, in `cluster/`, is loaded only with `--kafka`. */
import type { FreshetError } from "../core/errors.js";
import type { Engine } from "../engine/engine.js";

export interface PartitionStatus {
  partition: number;
  /** A partition that is leaving is still served, until another node has taken it on. */
  state: "loading" | "serving" | "leaving";
  /** The next Kafka offset to apply, and how many committed records wait from there on. */
  offset: number;
  lag: number;
  entities: number;
  bytes: number;
}

export interface NodeStatus {
  id: string;
  /** Its admin listener, as its peers reach it. */
  url: string;
  release: string;
  /** Whether it is at its memory limit. */
  is_full: boolean;
  partitions: PartitionStatus[];
}

export interface ClusterStatus {
  cluster: string;
  /** The id of the node that answers, and whether it is ready. */
  node: string;
  ready: boolean;
  partition_count: number;
  registry_version: number;
  /** The live nodes. The others' figures are from their latest heartbeats. */
  nodes: NodeStatus[];
  /** Partitions that no live node serves. */
  unserved: number[];
}

/** Of the latest snapshot of any partition, but for the count of failures. */
export interface SnapshotFigures {
  bytes: number;
  seconds: number;
  syncSeconds: number;
  failures: number;
}

export interface ClusterNode {
  /** Why the node is not ready, if it is not. */
  readonly refusal: FreshetError | undefined;
  readonly snapshots: SnapshotFigures & { holdsErased: boolean };
  status(): ClusterStatus;
  /** One for each partition that it holds, in order. */
  engines(): Engine[];
}

/** The engines that hold this process's entities. */
export const enginesOf = ({ node, engine }: { node?: ClusterNode; engine: Engine }): Engine[] =>
  node?.engines() ?? [engine];
