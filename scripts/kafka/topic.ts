/** A topic as Kafka's client library sees it, with no code of Freshet's in between. */
import { Admin, Connection } from "@platformatic/kafka";
import { fetchV17, listOffsetsV9 } from "@platformatic/kafka/apis";

const CLIENT_ID = "freshet-test";
const FETCH_BYTES_MAX = 16 << 20;
const LATEST = -1n;
const AS_CONSUMER = -1;

export interface TopicRecord {
  appendedMs: number;
  value: Buffer;
}

export async function withAdmin<T>(brokers: string[], work: (admin: Admin) => Promise<T>): Promise<T> {
  const admin = new Admin({ clientId: CLIENT_ID, bootstrapBrokers: brokers });
  try {
    return await work(admin);
  } finally {
    await admin.close();
  }
}

export async function withConnection<T>(
  broker: string,
  work: (connection: Connection) => Promise<T>,
): Promise<T> {
  // Each request under way fails with the connection, so the event needs no more than a listener.
  const connection = new Connection(CLIENT_ID).on("error", () => {});
  const [host, port] = broker.split(":");
  await connection.connect(host, Number(port));
  try {
    return await work(connection);
  } finally {
    connection.socket.destroy();
  }
}

/** A topic's id, and each partition's leader and replicas in sync, as the given brokers now know them. */
export function describeTopic(brokers: string[], topic: string) {
  return withAdmin(brokers, async (admin) => {
    const metadata = await admin.metadata({ topics: [topic] });
    const { id, partitions } = metadata.topics.get(topic)!;
    const addressOf = (broker: number) => {
      const { host, port } = metadata.brokers.get(broker) ?? {};
      return `${host}:${port}`;
    };
    return {
      id,
      partitions: partitions.map(({ leader, isr }) => ({ leader, isr, address: addressOf(leader) })),
    };
  });
}

export async function endOffset(broker: string, name: string, partitionIndex: number) {
  const topics = [{ name, partitions: [{ partitionIndex, currentLeaderEpoch: -1, timestamp: LATEST }] }];
  const reply = await withConnection(broker, (connection) =>
    listOffsetsV9.api.async(connection, AS_CONSUMER, 0, topics),
  );
  return Number(reply.topics[0].partitions[0].offset);
}

/** One fetch from each partition's offset, which it moves past the records that it returns. */
export async function fetchFrom(connection: Connection, topicId: string, offsets: Map<number, number>) {
  const partitions = [...offsets].map(([partition, offset]) => ({
    partition,
    fetchOffset: BigInt(offset),
    currentLeaderEpoch: -1,
    lastFetchedEpoch: -1,
    partitionMaxBytes: FETCH_BYTES_MAX,
  }));
  const topics = [{ topicId, partitions }];
  const reply = await fetchV17.api.async(connection, 100, 1, FETCH_BYTES_MAX, 0, 0, -1, topics, [], "");
  return reply.responses[0].partitions.flatMap(({ partitionIndex, records: batches }) =>
    (batches ?? []).flatMap(({ firstOffset, lastOffsetDelta, maxTimestamp, records }): TopicRecord[] => {
      offsets.set(partitionIndex, Number(firstOffset) + lastOffsetDelta + 1);
      return records.map(({ value }) => ({ appendedMs: Number(maxTimestamp), value: value! }));
    }),
  );
}

/** A partition's committed records, from `from`, which starts a batch, until they pass `bytesMax`. */
export async function readPartition(
  brokers: string[],
  topic: string,
  partition: number,
  { from = 0, bytesMax = Infinity } = {},
) {
  const { id, partitions } = await describeTopic(brokers, topic);
  const { address } = partitions[partition];
  const end = await endOffset(address, topic, partition);
  return withConnection(address, async (connection) => {
    const records: TopicRecord[] = [];
    const offsets = new Map([[partition, from]]);
    while (offsets.get(partition)! < end && bytesMax > 0) {
      for (const record of await fetchFrom(connection, id, offsets)) {
        records.push(record);
        bytesMax -= record.value.length;
      }
    }
    return records;
  });
}
