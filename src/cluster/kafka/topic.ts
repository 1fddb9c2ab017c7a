/** The four things that a node does with a topic: append, fetch, and ask where a partition starts and ends. */
import type { Connection } from "@platformatic/kafka";
import { fetchV13, listOffsetsV7, produceV9 } from "@platformatic/kafka/apis";
import type { Brokers, TopicMetadata } from "./brokers.js";
import { BROKER_TIMEOUT_MS, check, errorName, KafkaError, Lane, Link } from "./link.js";

export interface TopicSettings {
  minInSync: number;
  retentionMs: number;
  recordBytesMax: number;
}

export interface LogRecord {
  offset: number;
  /** When the broker appended it. */
  time: number;
  value: Buffer;
}

interface Leadership {
  leader: number;
  epoch: number;
  replicas: number[];
}

interface Ask {
  partition: number;
  epoch: number;
}

const ALL_REPLICAS = -1;
const CONSUMER = -1;
const LATEST = -1n;
const EARLIEST = -2n;
/** The bit in a batch's attributes which says that its time is the broker's. */
const APPEND_TIME = 1 << 3;

/** A partition that starts to be fetched waits up to this long for the others' request to end. */
const FETCH_WAIT_MS = 250;
const FETCH_BYTES = 4 << 20;

/** After any other error, the record may yet be committed. */
const NOT_APPENDED = ["NOT_ENOUGH_REPLICAS", "MESSAGE_TOO_LARGE", "TOPIC_AUTHORIZATION_FAILED"];
/** How a replica answers that knows of no later leader than the one that was named. */
const KNOWS_NO_LATER = ["NOT_LEADER_OR_FOLLOWER", "UNKNOWN_LEADER_EPOCH"];

/** Resolves once `needed` of the promises have, and rejects once they no longer can. */
function quorum(promises: Promise<void>[], needed: number): Promise<void> {
  let spare = promises.length - needed;
  return new Promise((resolve, reject) => {
    for (const promise of promises)
      promise.then(
        () => --needed === 0 && resolve(),
        (error: unknown) => --spare < 0 && reject(error),
      );
  });
}

function partOf<Part>(parts: Part[] | undefined, isWanted: (part: Part) => boolean): Part {
  const part = parts?.find(isWanted);
  if (part === undefined) throw new KafkaError("NETWORK", "Kafka's answer leaves a partition out");
  return part;
}

/** A broker answers one request at a time on a connection, so each kind of request has its own. */
function lanesTo(newLink: () => Link, name: string, topicId: string) {
  let turn = 0;
  const offsetsAt = (timestamp: bigint) => (connection: Connection, asks: Ask[]) => {
    // Of two epochs the older is sent, which can only fail more often.
    const epochs = new Map(asks.toReversed().map(({ partition, epoch }) => [partition, epoch]));
    const partitions = [...epochs].map(([partitionIndex, currentLeaderEpoch]) => ({
      partitionIndex,
      currentLeaderEpoch,
      timestamp,
    }));
    return listOffsetsV7.api.async(connection, CONSUMER, 0, [{ name, partitions }]);
  };
  return {
    start: new Lane(newLink(), offsetsAt(EARLIEST)),
    end: new Lane(newLink(), offsetsAt(LATEST)),
    append: new Lane(newLink(), (connection, asks: { partition: number; value: Buffer }[]) => {
      const records = asks.map((ask) => ({ ...ask, topic: name }));
      return produceV9.api.async(
        connection,
        ALL_REPLICAS,
        BROKER_TIMEOUT_MS,
        records,
        {},
      ) as Promise<produceV9.ProduceResponse>;
    }),
    fetch: new Lane(newLink(), (connection, asks: (Ask & { offset: number })[]) => {
      // The broker fills its answer in this order, so each partition has its turn to be first.
      const first = turn++ % asks.length;
      const partitions = [...asks.slice(first), ...asks.slice(0, first)].map(
        ({ partition, epoch, offset }) => ({
          partition,
          currentLeaderEpoch: epoch,
          fetchOffset: BigInt(offset),
          lastFetchedEpoch: -1,
          partitionMaxBytes: FETCH_BYTES,
        }),
      );
      return fetchV13.api.async(
        connection,
        FETCH_WAIT_MS,
        1,
        FETCH_BYTES,
        0,
        0,
        -1,
        [{ topicId, partitions }],
        [],
        "",
      );
    }),
  };
}

export class Topic {
  readonly name: string;
  readonly id: string;
  readonly settings: TopicSettings;
  readonly brokers: Brokers;
  private readonly leaderships: Leadership[];
  private readonly lanes = new Map<number, ReturnType<typeof lanesTo>>();
  private isReplaced = false;

  constructor(brokers: Brokers, metadata: TopicMetadata, settings: TopicSettings) {
    this.brokers = brokers;
    this.name = metadata.name!;
    this.id = metadata.topicId;
    this.settings = settings;
    this.leaderships = metadata.partitions.map(() => ({ leader: -1, epoch: -1, replicas: [] }));
    this.learn([metadata]);
    brokers.listeners.add(this.learn);
  }

  get partitionCount(): number {
    return this.leaderships.length;
  }

  private readonly learn = (topics: TopicMetadata[]): void => {
    const topic = topics.find(({ name, errorCode }) => name === this.name && errorCode === 0);
    if (topic === undefined || (this.isReplaced = topic.topicId !== this.id)) return;
    for (const { partitionIndex, leaderId, leaderEpoch, replicaNodes } of topic.partitions) {
      const known = this.leaderships[partitionIndex];
      if (known === undefined || leaderEpoch < known.epoch) continue;
      // The old leader may be frozen, with requests waiting on it.
      if (known.leader !== leaderId) this.disconnect(known.leader);
      this.leaderships[partitionIndex] = { leader: leaderId, epoch: leaderEpoch, replicas: replicaNodes };
    }
  };

  private disconnect(broker: number): void {
    for (const { link } of Object.values(this.lanes.get(broker) ?? {})) link.close();
    this.lanes.delete(broker);
  }

  private lanesOf(broker: number): ReturnType<typeof lanesTo> {
    if (this.isReplaced)
      throw new KafkaError("UNKNOWN_TOPIC_ID", `the topic ${this.name} was deleted and made anew`, true);
    const address = this.brokers.addressOf(broker);
    const known = this.lanes.get(broker);
    if (known?.end.link.address.host === address.host && known.end.link.address.port === address.port)
      return known;
    this.disconnect(broker);
    const lanes = lanesTo(() => new Link(address, this.brokers.security), this.name, this.id);
    this.lanes.set(broker, lanes);
    return lanes;
  }

  /** Resolves once the record is committed. A partition takes one call at a time. */
  async append(partition: number, value: Buffer): Promise<Omit<LogRecord, "value">> {
    const { responses } = await this.lanesOf(this.leaderships[partition].leader).append.ask({
      partition,
      value,
    });
    const part = partOf(responses[0]?.partitionResponses, ({ index }) => index === partition);
    const name = errorName(part.errorCode);
    if (NOT_APPENDED.includes(name)) throw new KafkaError(name, `Kafka answered ${name}`, true);
    check(part);
    return { offset: Number(part.baseOffset), time: Number(part.logAppendTimeMs) };
  }

  /** Waits a moment for committed records from `offset` on. A partition takes one call at a time. */
  async fetch(partition: number, offset: number): Promise<{ records: LogRecord[]; end: number }> {
    const { leader, epoch } = this.leaderships[partition];
    const response = await this.lanesOf(leader).fetch.ask({ partition, epoch, offset });
    check(response);
    const part = partOf(
      response.responses[0]?.partitions,
      ({ partitionIndex }) => partitionIndex === partition,
    );
    check(part);
    const records = (part.records ?? []).flatMap(
      ({ firstOffset, maxTimestamp, attributes, records: batch }) =>
        batch.map(({ offsetDelta, value }) => ({
          offset: Number(firstOffset) + offsetDelta,
          time: attributes & APPEND_TIME ? Number(maxTimestamp) : 0,
          value: value ?? Buffer.alloc(0),
        })),
    );
    return { records: records.filter((record) => record.offset >= offset), end: Number(part.highWatermark) };
  }

  private async offset(kind: "start" | "end", broker: number, ask: Ask): Promise<number> {
    const { topics } = await this.lanesOf(broker)[kind].ask(ask);
    const part = partOf(topics[0]?.partitions, ({ partitionIndex }) => partitionIndex === ask.partition);
    check(part);
    return Number(part.offset);
  }

  /** The first offset that Kafka still holds. */
  startOffset(partition: number): Promise<number> {
    const { leader, epoch } = this.leaderships[partition];
    return this.offset("start", leader, { partition, epoch });
  }

  /**
   * An offset beyond every record that was committed before this call.
   *
   * The leader's word is not enough: one that was replaced while it was frozen or cut off goes on answering. A
   * commit under a later leader has reached `minInSync` replicas, so enough of the others are asked, at the same
   * time, that one of them would know.
   */
  async endOffset(partition: number): Promise<number> {
    const { leader, epoch, replicas } = this.leaderships[partition];
    const ask = { partition, epoch };
    const end = this.offset("end", leader, ask);
    const needed = replicas.length - this.settings.minInSync;
    if (needed <= 0) return end;
    const confirm = async (broker: number) => {
      await this.offset("end", broker, ask).catch((error: KafkaError) => {
        if (!KNOWS_NO_LATER.includes(error.code)) throw error;
      });
    };
    const confirmed = quorum(replicas.filter((broker) => broker !== leader).map(confirm), needed);
    return (await Promise.all([end, confirmed]))[0];
  }

  close(): void {
    this.brokers.listeners.delete(this.learn);
    for (const broker of this.lanes.keys()) this.disconnect(broker);
  }
}
