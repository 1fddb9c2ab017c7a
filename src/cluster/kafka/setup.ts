/** A cluster's three topics: creating them if need be, and checking that they can keep its guarantees. */
import { setTimeout as sleep } from "node:timers/promises";
import { AuthenticationError, ConfigResourceTypes } from "@platformatic/kafka";
import { createTopicsV7, describeConfigsV4 } from "@platformatic/kafka/apis";
import type { Reporter } from "../../storage/reporter.js";
import { misconfigured } from "../errors.js";
import type { ClusterOptions } from "../options.js";
import { Brokers } from "./brokers.js";
import { charteredCount } from "./charter.js";
import { BROKER_TIMEOUT_MS, causesOf, check, errorName, KafkaError, Link } from "./link.js";
import { Topic, type TopicSettings } from "./topic.js";

export interface Topics {
  data: Topic;
  control: Topic;
  nodes: Topic;
}

const KINDS = ["data", "control", "nodes"] as const;
const REPLICAS_DEFAULT = 3;
const HOUR_MS = 3_600_000;
const RETRY_MS = 200;
const COMPLAINT_INTERVAL_MS = 5000;
/** What Kafka's own framing adds to a record, and more. */
const RECORD_OVERHEAD_BYTES = 1024;

const ALWAYS = {
  "message.timestamp.type": "LogAppendTime",
  "cleanup.policy": "delete",
  "unclean.leader.election.enable": "false",
};
const REQUIRED = {
  data: ALWAYS,
  control: { ...ALWAYS, "retention.ms": "-1", "retention.bytes": "-1" },
  nodes: ALWAYS,
};
/** Kafka deletes whole segments, so without a bound on their age an erased value could outstay the retention. */
const INITIAL = {
  data: { "retention.ms": 7 * 24 * HOUR_MS, "segment.ms": 24 * HOUR_MS },
  control: {},
  nodes: { "retention.ms": HOUR_MS, "segment.ms": HOUR_MS },
};

/** Whether trying again is pointless. */
function isLasting(error: KafkaError): boolean {
  return (
    /AUTHORIZATION|INVALID_CONFIG|POLICY|UNSUPPORTED|OUT_OF_RANGE/.test(error.code) ||
    causesOf(error).some(
      (cause) =>
        cause instanceof AuthenticationError ||
        /CERT|_SSL_|SIGNATURE/.test(String((cause as NodeJS.ErrnoException).code)),
    )
  );
}

async function create(
  link: Link,
  kind: keyof Topics,
  options: ClusterOptions,
  brokerCount: number,
  payloadBytesMax: number,
) {
  const { name, partitionCount = 1, kafkaReplicas = Math.min(REPLICAS_DEFAULT, brokerCount) } = options;
  const configs = {
    ...REQUIRED[kind],
    ...INITIAL[kind],
    "min.insync.replicas": (kafkaReplicas >> 1) + 1,
    "max.message.bytes": Math.max(2 * payloadBytesMax, 1 << 20),
  };
  const topic = {
    name: `${name}.${kind}`,
    numPartitions: kind === "data" ? partitionCount : 1,
    replicationFactor: kafkaReplicas,
    assignments: [],
    configs: Object.entries(configs).map(([key, value]) => ({ name: key, value: String(value) })),
  };
  const { topics } = await link.send((connection) =>
    createTopicsV7.api.async(connection, [topic], BROKER_TIMEOUT_MS, false),
  );
  if (errorName(topics[0].errorCode) !== "TOPIC_ALREADY_EXISTS") check(topics[0]);
}

async function settingsOf(link: Link, kind: keyof Topics, name: string): Promise<TopicSettings> {
  const resource = { resourceType: ConfigResourceTypes.TOPIC, resourceName: name };
  const { results } = await link.send((connection) =>
    describeConfigsV4.api.async(connection, [resource], false, false),
  );
  check(results[0]);
  const configs = new Map(results[0].configs.map((config) => [config.name, config.value]));
  for (const [key, value] of Object.entries(REQUIRED[kind])) {
    if (configs.get(key) !== value)
      throw misconfigured(`the topic ${name} needs ${key}=${value}, not ${configs.get(key)}`);
  }
  const retentionMs = Number(configs.get("retention.ms"));
  return {
    minInSync: Number(configs.get("min.insync.replicas")),
    retentionMs: retentionMs < 0 ? Infinity : retentionMs,
    recordBytesMax: Number(configs.get("max.message.bytes")) - RECORD_OVERHEAD_BYTES,
  };
}

/** Undefined if it had to create a topic, which the brokers need a moment to hear of. */
async function tryToOpen(
  brokers: Brokers,
  options: ClusterOptions,
  payloadBytesMax: number,
): Promise<Topics | undefined> {
  const metadata = await brokers.look();
  const found = KINDS.map((kind) => metadata.topics.find(({ name }) => name === `${options.name}.${kind}`)!);
  const missing = KINDS.filter(
    (_, index) => errorName(found[index].errorCode) === "UNKNOWN_TOPIC_OR_PARTITION",
  );
  const link = new Link(metadata.from, brokers.security);
  try {
    for (const kind of missing) await create(link, kind, options, metadata.brokers.length, payloadBytesMax);
    if (missing.length > 0) return undefined;
    for (const topic of found) check(topic);
    const settings: TopicSettings[] = [];
    for (const [index, kind] of KINDS.entries())
      settings.push(await settingsOf(link, kind, found[index].name!));
    const open = (index: number, metadata = found[index]) => new Topic(brokers, metadata, settings[index]);
    const [all] = found;
    const reading = open(1);
    const count = await charteredCount(reading, all.partitions.length).finally(() => reading.close());
    if (count !== (options.partitionCount ?? count)) {
      throw misconfigured(
        `the cluster ${options.name} has ${count} partitions, not ${options.partitionCount}; the number cannot change`,
      );
    }
    const partitions = all.partitions.filter(({ partitionIndex }) => partitionIndex < count);
    if (partitions.length < count)
      throw misconfigured(
        `the topic ${all.name} has ${partitions.length} of the cluster's ${count} partitions`,
      );
    return { data: open(0, { ...all, partitions }), control: open(1), nodes: open(2) };
  } finally {
    link.close();
  }
}

/** Waits for as long as the brokers are out of reach. */
export async function openTopics(
  options: ClusterOptions,
  payloadBytesMax: number,
  reporter: Reporter,
): Promise<Topics> {
  const brokers = new Brokers(
    options.brokers,
    options.security,
    KINDS.map((kind) => `${options.name}.${kind}`),
  );
  for (let complainedAt = -Infinity; ; await sleep(RETRY_MS)) {
    try {
      const topics = await tryToOpen(brokers, options, payloadBytesMax);
      if (topics !== undefined) return topics;
    } catch (error) {
      if (!(error instanceof KafkaError) || isLasting(error)) {
        brokers.close();
        throw error instanceof KafkaError ? misconfigured(`cannot use Kafka: ${error.message}`) : error;
      }
      if (performance.now() - complainedAt < COMPLAINT_INTERVAL_MS) continue;
      complainedAt = performance.now();
      reporter.warn({ kind: "cluster.waiting_for_kafka", error: error.message }, "waiting for Kafka");
    }
  }
}

export function closeTopics({ data, control, nodes }: Topics): void {
  data.brokers.close();
  for (const topic of [data, control, nodes]) topic.close();
}
