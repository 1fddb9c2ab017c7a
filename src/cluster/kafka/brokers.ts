/** Where the brokers are and which of them leads each partition. */
import { setTimeout as sleep } from "node:timers/promises";
import { metadataV12 } from "@platformatic/kafka/apis";
import { type BrokerAddress, KafkaError, Lane, Link, type Security } from "./link.js";

export type TopicMetadata = metadataV12.MetadataResponseTopic;
type Metadata = metadataV12.MetadataResponse;

const RETRY_MS = 100;

export class Brokers {
  readonly security: Security;
  /** Told of every answer. One from a broker that has fallen behind may be older than the one before. */
  readonly listeners = new Set<(topics: TopicMetadata[]) => void>();
  private readonly topics: string[];
  private readonly addresses = new Map<number, BrokerAddress>();
  private readonly lanes = new Map<string, Lane<void, Metadata>>();
  private pause: Promise<void> | undefined = undefined;
  private isClosed = false;

  constructor(seeds: BrokerAddress[], security: Security, topics: string[]) {
    this.security = security;
    this.topics = topics;
    for (const seed of seeds) this.addLane(seed);
  }

  private addLane(address: BrokerAddress): void {
    const name = `${address.host}:${address.port}`;
    if (this.lanes.has(name) || this.isClosed) return;
    const link = new Link(address, this.security);
    this.lanes.set(
      name,
      new Lane(link, (connection) => metadataV12.api.async(connection, this.topics, false, false)),
    );
  }

  addressOf(id: number): BrokerAddress {
    const address = this.addresses.get(id);
    if (address === undefined || this.isClosed)
      throw new KafkaError("LEADER_NOT_AVAILABLE", "a partition has no leader", true);
    return address;
  }

  /** Asks every broker, so that a frozen one holds nothing up. Gives the first answer, and who gave it. */
  async look(): Promise<Metadata & { from: BrokerAddress }> {
    const answers = [...this.lanes.values()].map(async (lane) => {
      const metadata = await lane.ask();
      for (const { nodeId, host, port } of metadata.brokers) {
        this.addresses.set(nodeId, { host, port });
        this.addLane({ host, port });
      }
      for (const listener of this.listeners) listener(metadata.topics);
      return { ...metadata, from: lane.link.address };
    });
    return Promise.any(answers).catch(({ errors }: AggregateError) => Promise.reject(errors[0]));
  }

  /** What to do between a failure and the next try: wait a moment, and meanwhile look for new leaders. */
  backOff(): Promise<void> {
    if (this.pause === undefined) {
      this.look().catch(() => {});
      this.pause = sleep(RETRY_MS).then(() => (this.pause = undefined));
    }
    return this.pause;
  }

  close(): void {
    this.isClosed = true;
    for (const { link } of this.lanes.values()) link.close();
  }
}
