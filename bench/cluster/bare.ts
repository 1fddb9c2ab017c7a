/** Kafka's client library on its own: it produces records and consumes them, and looks inside none. */
import { setTimeout } from "node:timers/promises";
import { produceV11 } from "@platformatic/kafka/apis";
import { describeTopic, endOffset, fetchFrom, withAdmin, withConnection } from "../../scripts/kafka/topic.js";
import { cpuSeconds } from "../server.js";

const TOPIC_SETTINGS = [
  { name: "message.timestamp.type", value: "LogAppendTime" },
  { name: "max.message.bytes", value: String(16 << 20) },
];
const ALL_REPLICAS = -1;
const PRODUCE_TIMEOUT_MS = 30_000;
/** The library's own limit for a connection. */
const REQUESTS_IN_FLIGHT = 5;

let topicsMade = 0;

/**
 * Sends each partition its records over and over, with the library's request functions, which do less than its
 * Producer and Consumer. A request takes `perRequest` records for each partition. Gives the bytes that went there
 * and back in a second, and in a second of this process's processor time.
 */
export async function bareRates(
  broker: string,
  records: Buffer[][],
  seconds: number,
  perRequest = 1,
): Promise<{ perSecond: number; perCpuSecond: number }> {
  const topic = `bare-${topicsMade++}`;
  const shape = { topics: [topic], partitions: records.length, replicas: 1, configs: TOPIC_SETTINGS };
  await withAdmin([broker], (admin) => admin.createTopics(shape));
  const { id } = await whenLed(broker, topic, records.length);
  const offsets = new Map(records.map((_, partition) => [partition, 0]));
  let turn = 0;

  const phase = (lengthSeconds: number) =>
    withConnection(broker, (producer) =>
      withConnection(broker, async (consumer) => {
        const [startMs, cpuBefore] = [performance.now(), cpuSeconds(process.pid)];
        const isOver = () => performance.now() > startMs + lengthSeconds * 1000;
        let [sentBytes, receivedBytes] = [0, 0];
        async function produce(): Promise<void> {
          while (!isOver()) {
            const messages = records.flatMap((values, partition) =>
              Array.from({ length: perRequest }, (_, at) => ({
                topic,
                partition,
                value: values[(turn + at) % values.length],
              })),
            );
            turn += perRequest;
            for (const { value } of messages) sentBytes += value.length;
            await produceV11.api.async(producer, ALL_REPLICAS, PRODUCE_TIMEOUT_MS, messages, {});
          }
        }
        async function consume(): Promise<void> {
          while (!isOver() || receivedBytes < sentBytes) {
            for (const { value } of await fetchFrom(consumer, id, offsets)) receivedBytes += value.length;
          }
        }
        await Promise.all([...Array.from({ length: REQUESTS_IN_FLIGHT }, produce), consume()]);
        return {
          perSecond: (receivedBytes * 1000) / (performance.now() - startMs),
          perCpuSecond: receivedBytes / (cpuSeconds(process.pid) - cpuBefore),
        };
      }),
    );

  await phase(seconds / 3);
  const rates = await phase(seconds);
  await withAdmin([broker], (admin) => admin.deleteTopics({ topics: [topic] }));
  return rates;
}

/** A new topic's partitions take a moment to get their leader. */
async function whenLed(broker: string, topic: string, partitions: number) {
  for (let tries = 100; ; tries--) {
    try {
      for (let partition = 0; partition < partitions; partition++) await endOffset(broker, topic, partition);
      return await describeTopic([broker], topic);
    } catch (error) {
      if (tries === 0) throw error;
      await setTimeout(50);
    }
  }
}
