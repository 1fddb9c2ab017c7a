import { type KafkaOptions, type RunningKafka, startKafka } from "../../scripts/kafka/index.js";
import { Format, Opcode } from "../../src/codec/frame.js";
import {
  batches,
  type Encoder,
  type Latency,
  latency,
  memoryOf,
  type Placement,
  type Throughput,
  throughput,
  withCluster,
  withLoad,
} from "../cluster/trials.js";
import { frame } from "../load/protocol.js";
import { Traffic } from "../load/traffic.js";
import { compare, quickly, selected, type Settings, type Suite } from "../suite.js";
import { comparisonTable, formatFigure, markdownTable } from "../table.js";
import { purchases, WINDOWED_FEATURES } from "../workloads/purchases.js";
import { uniformKeys } from "../workloads/random.js";
import type { Features } from "../workloads/workload.js";

const MIB = 2 ** 20;
const ONE: Placement = { partitions: 1, holds: ["all"] };
const EIGHT: Placement = { partitions: 8, holds: ["all"] };
const HALVES: Placement = { partitions: 8, holds: ["0-3", "4-7"] };
/** The first node takes the pushes and holds nothing, so that the others' memory is that of their share alone. */
const SHARES: Placement = { partitions: 8, holds: ["none", "0", "0-1", "0-3", "all"] };

const PUSHES: [string, Features, Placement][] = [
  ["1 feature, 1 partition", {}, ONE],
  ["15 features, 1 partition", WINDOWED_FEATURES, ONE],
  ["15 features, 8 partitions", WINDOWED_FEATURES, EIGHT],
  ["15 features, 8 partitions on 2 nodes", WINDOWED_FEATURES, HALVES],
];

const push: Encoder = (event) => frame(Opcode.Push, Format.Json, event);
const get: Encoder = (_, read) => frame(Opcode.Get, Format.Json, read);
/** With the node that is asked: the first holds the entity, and the second forwards to it. */
const REQUESTS: [string, number, Encoder][] = [
  ["push", 0, push],
  ["push, forwarded", 1, push],
  ["push and read", 0, (event, { table }) => frame(Opcode.Push, Format.Json, { ...event, get: [table] })],
  ["get", 0, get],
  ["get, forwarded", 1, get],
  [
    "get, up to 1 s stale",
    0,
    (_, read) => frame(Opcode.Get, Format.Json, { ...read, max_staleness_ms: 1000 }),
  ],
];

async function pushTables(kafka: RunningKafka, settings: Settings): Promise<string[]> {
  const rows = quickly(PUSHES, settings).map(([name, features, placement]) => ({
    name: `batches, ${name}`,
    prepare(phases = settings) {
      const traffic = new Traffic(purchases(features), batches(Format.Json));
      return () => throughput(kafka, placement, traffic, phases);
    },
  }));
  // Otherwise the first row would share the machine with the broker's compiler.
  if (!settings.quick)
    await selected(rows, settings)
      .at(0)
      ?.prepare({ ...settings, seconds: 1 })();
  const results = await compare(rows, settings);
  const table = (headings: string[], cells: (sample: Throughput) => string[]) =>
    markdownTable(
      ["Workload", ...headings],
      results.map(({ name, freshet }) => [name, ...cells(freshet!)]),
    );
  const thousands = (rate: number) => formatFigure(rate / 1000);
  return [
    table(
      ["k events/s", "Bare client, same records", "Share", "Bare client, a record an event"],
      (sample) => [
        thousands(sample.perSecond),
        thousands(sample.barePerSecond),
        `**${(sample.perSecond / sample.barePerSecond).toFixed(2)}**`,
        thousands(sample.singlyPerSecond),
      ],
    ),
    table(
      ["CPU ns/event: nodes", "broker", "bare client", "Bytes/event in Kafka", "Events/record"],
      (sample) =>
        [
          sample.nodeCpuNs,
          sample.brokerCpuNs,
          sample.bareCpuNs,
          sample.bytesPerEvent,
          sample.eventsPerRecord,
        ].map(formatFigure),
    ),
  ];
}

async function memoryTable(kafka: RunningKafka, settings: Settings): Promise<string> {
  if (selected(quickly([{ name: "memory" }], settings, 0), settings).length === 0) return "";
  const workload = { ...purchases(WINDOWED_FEATURES, uniformKeys(1_000_000)), loop: 0 };
  const traffic = new Traffic(workload, batches(Format.Msgpack));
  const nodes = await withCluster(kafka, SHARES, settings, (cluster) =>
    withLoad(cluster, traffic, async (load) => {
      const memories = await memoryOf(cluster, traffic);
      await traffic.verify(cluster.nodes.at(-1)!.server, load.sent);
      return memories.slice(1);
    }),
  );
  const whole = nodes.at(-1)!;
  return markdownTable(
    [
      "Memory of a node that holds",
      "k entities",
      "State MiB",
      "Share of state",
      "Bytes/entity",
      "Resident MiB",
    ],
    nodes.map(({ partitions, entities, stateBytes, residentBytes }) => [
      `${partitions} of ${SHARES.partitions} partitions`,
      ...[entities / 1000, stateBytes / MIB].map(formatFigure),
      `**${(stateBytes / whole.stateBytes).toFixed(3)}**`,
      ...[stateBytes / entities, residentBytes / MIB].map(formatFigure),
    ]),
  );
}

const latencyRows = (brokers: string, settings: Settings) =>
  selected(
    REQUESTS.map(([name, node, encode]) => ({ name: `${name}; ${brokers}`, node, encode })),
    settings,
  );

async function latencies(kafka: RunningKafka, rows: ReturnType<typeof latencyRows>, settings: Settings) {
  if (rows.length === 0) return [];
  const traffic = new Traffic({ ...purchases(), fill: 20_000, loop: 0 }, batches(Format.Json));
  return withCluster(kafka, HALVES, settings, async (cluster) => {
    await withLoad(cluster, traffic, async () => {});
    const trials = rows.map(({ name, node, encode }) => ({
      name,
      prepare: () => () => latency(cluster, node, traffic, encode, settings.seconds / 3),
    }));
    return compare(trials, settings);
  });
}

async function withKafka<T>(options: KafkaOptions, work: (kafka: RunningKafka) => Promise<T>): Promise<T> {
  const kafka = await startKafka(options);
  try {
    return await work(kafka);
  } finally {
    await kafka.stop();
  }
}

export default {
  about:
    "Nodes, brokers and the load all share this machine. Batches have 1,000 events for 10,000 Zipf keys, in JSON, " +
    "and go to one node and one broker. The bare client produces and consumes the records that the " +
    "cluster wrote. Memory is for a million entities with 15 features. Latency is of one TCP request at a time.",
  async run(given) {
    if (!given.servers.includes("freshet")) return [];
    const settings: Settings = { ...given, servers: ["freshet"] };
    const { tables, times } = await withKafka({ forSpeed: !settings.quick }, async (kafka) => ({
      tables: [...(await pushTables(kafka, settings)), await memoryTable(kafka, settings)],
      times: await latencies(kafka, latencyRows("1 broker", settings), settings),
    }));
    const replicated = quickly(latencyRows("3 brokers", settings), settings, 0);
    if (replicated.length > 0) {
      // Three optimising compilers would keep a small machine busy for longer than these rows last.
      times.push(...(await withKafka({ brokers: 3 }, (kafka) => latencies(kafka, replicated, settings))));
    }
    const columns = [
      { heading: "p50 ms", value: (sample: Latency) => sample.p50Ms },
      { heading: "p99 ms", value: (sample: Latency) => sample.p99Ms },
    ];
    return [...tables, comparisonTable(times, columns)];
  },
} satisfies Suite;
