import type { BrokerAddress, Security } from "./kafka/link.js";

export interface ClusterOptions {
  name: string;
  brokers: BrokerAddress[];
  security: Security;
  /** Both are for creating the topics. A number of partitions that the cluster does not have is an error. */
  partitionCount?: number;
  kafkaReplicas?: number;
  /** The partitions that this node holds, as `parseHold` reads them. The default is all. */
  hold?: string;
  /** The default is the advertised address. */
  nodeId?: string;
  /** `host:port` at which peers reach the admin listener. The default is the address that it is bound to. */
  advertise?: string;
  /** A node sends the first to its peers, and accepts any. */
  peerTokens?: string[];
  /** PEM text of the authority that signed the peers' certificates. */
  peerCa?: string;
  /** How long a request may wait for Kafka and for peers. */
  timeoutMs?: number;
  /** How long a node that is told to stop goes on answering, while it fails `/ready`. */
  drainMs?: number;
}
