/** The runs of the cluster suite. */
import { Cluster, type ClusterOptions } from "../../scripts/cluster.js";
import type { RunningKafka } from "../../scripts/kafka/index.js";
import { endOffset, readPartition, withAdmin } from "../../scripts/kafka/topic.js";
import { Format, Opcode } from "../../src/codec/frame.js";
import { partitionOfKey } from "../../src/cluster/partitioning.js";
import { Generator } from "../load/generator.js";
import { frame, tcp } from "../load/protocol.js";
import { Tape } from "../load/tape.js";
import { type Encoding, eventsOf, readOf, type Traffic } from "../load/traffic.js";
import { cpuSeconds, post, residentBytes } from "../server.js";
import type { Settings } from "../suite.js";
import type { Push } from "../workloads/workload.js";
import { bareRates } from "./bare.js";

export type Placement = Pick<ClusterOptions, "partitions" | "holds">;

export const BATCH_EVENTS = 1000;
/** On each of two connections. */
const BATCHES_IN_FLIGHT = 16;
const SAMPLE_BYTES = 16 << 20;
/** Each event of the purchases workload has this once, in its merchant. */
const EVENT_MARK = "shop_";

export const batches = (format: Format): Encoding => ({
  protocol: tcp,
  events: BATCH_EVENTS,
  requests: 1,
  encode: (pushes) => [
    frame(Opcode.PushBatch, format, { event: pushes[0].event, bodies: pushes.map(({ body }) => body) }),
  ],
});

export async function withCluster<T>(
  kafka: RunningKafka,
  placement: Placement,
  { nodeArgs }: Settings,
  work: (cluster: Cluster) => Promise<T>,
): Promise<T> {
  const cluster = await Cluster.start({ brokers: kafka.addresses, ...placement, nodeArgs });
  try {
    return await work(cluster);
  } finally {
    // Node writes a profile only on a clean exit.
    await cluster.stop(nodeArgs.length > 0 ? "SIGTERM" : "SIGKILL");
    await withAdmin(kafka.addresses, (admin) => admin.deleteTopics({ topics: [`${cluster.name}.data`] }));
  }
}

/** Registers and fills the tables through the first node, and hands on the load. */
export async function withLoad<T>(
  cluster: Cluster,
  { workload, tape }: Traffic,
  work: (load: Generator) => Promise<T>,
) {
  const { server } = cluster.nodes[0];
  await post(server, "/register", { nodes: workload.nodes });
  return Generator.use(server.tcpPort, tape, { connections: 2, depth: BATCHES_IN_FLIGHT }, async (load) => {
    await load.play({ untilSent: tape.intro });
    return work(load);
  });
}

export type Throughput = {
  perSecond: number;
  barePerSecond: number;
  bareCpuNs: number;
  /** The bare client again, with a record for each event, as most programs use Kafka. */
  singlyPerSecond: number;
  nodeCpuNs: number;
  brokerCpuNs: number;
  bytesPerEvent: number;
  eventsPerRecord: number;
};

const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

/** Times batches through a cluster, and then the bare client on the records that the cluster wrote meanwhile. */
export async function throughput(
  kafka: RunningKafka,
  placement: Placement,
  traffic: Traffic,
  settings: Settings,
): Promise<Throughput> {
  const { seconds } = settings;
  const [broker] = kafka.brokers;
  const partitions = Array.from({ length: placement.partitions }, (_, partition) => partition);
  const { records, ...speed } = await withCluster(kafka, placement, settings, (cluster) =>
    withLoad(cluster, traffic, async (load) => {
      const topic = `${cluster.name}.data`;
      const cpu = () => [
        sum(cluster.nodes.map(({ server }) => cpuSeconds(server.pid))),
        cpuSeconds(broker.pid!),
      ];
      // A node's compiler takes longer to finish than a single server's, since it shares the cores with a broker.
      await load.play({ seconds });
      const starts = await Promise.all(
        partitions.map((partition) => endOffset(broker.address, topic, partition)),
      );
      const before = cpu();
      const played = await load.play({ seconds });
      const events = played.requests * BATCH_EVENTS;
      const [nodeCpuNs, brokerCpuNs] = cpu().map((used, at) => ((used - before[at]) * 1e9) / events);
      await traffic.verify(cluster.nodes[0].server, load.sent);
      const bytesMax = SAMPLE_BYTES / partitions.length;
      const samples = starts.map((from, partition) =>
        readPartition(kafka.addresses, topic, partition, { from, bytesMax }),
      );
      const values = (await Promise.all(samples)).map((sample) =>
        sample.map(({ value }) => Buffer.from(value)),
      );
      return { perSecond: events / played.seconds, nodeCpuNs, brokerCpuNs, records: values };
    }),
  );
  const all = records.flat();
  const events = sum(all.map((value) => value.toString("latin1").split(EVENT_MARK).length - 1));
  const bytesPerEvent = sum(all.map(({ length }) => length)) / events;
  const bare = await bareRates(broker.address, records, seconds);
  const eventBytes = Math.round(bytesPerEvent);
  const singles = records.map(([value]) => [value.subarray(0, eventBytes)]);
  const singly = await bareRates(broker.address, singles, seconds / 3, BATCH_EVENTS / singles.length);
  return {
    ...speed,
    barePerSecond: bare.perSecond / bytesPerEvent,
    bareCpuNs: (1e9 * bytesPerEvent) / bare.perCpuSecond,
    singlyPerSecond: singly.perSecond / eventBytes,
    bytesPerEvent,
    eventsPerRecord: events / all.length,
  };
}

export type NodeMemory = { partitions: number; entities: number; stateBytes: number; residentBytes: number };

/** What each node holds once it has applied everything. */
export async function memoryOf(cluster: Cluster, traffic: Traffic): Promise<NodeMemory[]> {
  const { table, feature } = traffic.workload.counters[0];
  const requests = traffic.tallies[0].keys.slice(0, 200).map((key) => ({ table, key, features: [feature] }));
  const memories = [];
  for (const node of cluster.nodes) {
    // A read makes a node catch up on the partitions that it touches.
    await post(node.server, "/batch_get", { requests });
    const { partitions } = (await node.status()).nodes.find(({ id }) => id === node.id)!;
    memories.push({
      partitions: partitions.length,
      entities: sum(partitions.map(({ entities }) => entities)),
      stateBytes: sum(partitions.map(({ bytes }) => bytes)),
      residentBytes: residentBytes(node.server.pid),
    });
  }
  return memories;
}

export type Latency = { p50Ms: number; p99Ms: number };

const LATENCY_EVENTS = 20_000;

/** One request at a time to a node, each about an entity of partition 0. */
export async function latency(
  cluster: Cluster,
  node: number,
  { workload }: Traffic,
  encode: Encoder,
  seconds: number,
): Promise<Latency> {
  const [counter] = workload.counters;
  const requests = eventsOf(workload, 0, LATENCY_EVENTS)
    .map((push) => ({ push, read: readOf(counter, push) }))
    .filter(({ read }) => partitionOfKey([read.key], cluster.options.partitions) === 0)
    .map(({ push, read }) => encode(push, read));
  const { tcpPort } = cluster.nodes[node].server;
  return Generator.use(tcpPort, new Tape(tcp, requests), { connections: 1, depth: 1 }, async (load) => {
    await load.play({ seconds: seconds / 2, depth: 8 });
    const { p50Ms, p99Ms } = await load.play({ seconds });
    return { p50Ms, p99Ms };
  });
}

export type Encoder = (push: Push, read: { table: string; key: string }) => Buffer;
