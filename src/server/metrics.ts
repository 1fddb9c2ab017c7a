/** Prometheus metrics. The server counts in plain numbers, which are read here at each scrape. */
import { collectDefaultMetrics, type Metric, Registry } from "prom-client";
import { Histogram } from "../core/histogram.js";
import { measureTable } from "../engine/sizes.js";
import type { Table } from "../engine/table.js";
import type { Counters } from "../operators/state.js";
import { type ClusterNode, enginesOf, type PartitionStatus } from "./cluster-node.js";
import type { Commands } from "./commands.js";
import type { Connections } from "./connections.js";

interface Sample {
  value: number;
  labels?: Record<string, string | number>;
  metricName?: string;
}

function histogramSamples(name: string, histogram: Histogram, labels = {}): Sample[] {
  let count = 0;
  const buckets = [...Histogram.bounds, "+Inf"].map((le, index) => ({
    metricName: `${name}_bucket`,
    labels: { ...labels, le },
    value: (count += histogram.counts[index]),
  }));
  return [
    ...buckets,
    { metricName: `${name}_sum`, labels, value: histogram.sum },
    { metricName: `${name}_count`, labels, value: count },
  ];
}

type Adder = (name: string, help: string, read: (name: string) => number | Sample[]) => void;

const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0);

function describeCluster(node: ClusterNode, gauge: Adder): void {
  const byPartition = (read: (status: PartitionStatus) => number) => () => {
    const { node: id, nodes } = node.status();
    const { partitions } = nodes.find((each) => each.id === id)!;
    return partitions.map((status) => ({ labels: { partition: status.partition }, value: read(status) }));
  };
  gauge("freshet_cluster_ready", "1 while this node is sure to be up to date.", () =>
    Number(node.status().ready),
  );
  gauge("freshet_cluster_nodes", "Live nodes, this one included.", () => node.status().nodes.length);
  gauge("freshet_cluster_partition_replicas", "Live nodes that serve the partition.", () => {
    const { nodes, partition_count } = node.status();
    const samples = Array.from({ length: partition_count }, (_, partition) => ({
      labels: { partition },
      value: 0,
    }));
    for (const { partition, state } of nodes.flatMap(({ partitions }) => partitions))
      if (state !== "loading") samples[partition].value++;
    return samples;
  });
  gauge(
    "freshet_cluster_partition_serving",
    "For each partition held here: 1, or 0 while it loads.",
    byPartition(({ state }) => Number(state !== "loading")),
  );
  gauge(
    "freshet_cluster_partition_offset",
    "The next Kafka offset to apply.",
    byPartition(({ offset }) => offset),
  );
  gauge(
    "freshet_cluster_partition_lag",
    "Committed Kafka records that are not yet applied.",
    byPartition(({ lag }) => lag),
  );
  gauge(
    "freshet_cluster_partition_bytes",
    "Memory that the partition's state takes.",
    byPartition(({ bytes }) => bytes),
  );
}

function describe(commands: Commands, connections: Connections): Registry {
  const { database, traffic, node } = commands;
  const metrics = new Registry();
  const adder =
    (type: string): Adder =>
    (name, help, read) => {
      const get = () => {
        const samples = read(name);
        return { name, help, type, values: typeof samples === "number" ? [{ value: samples }] : samples };
      };
      metrics.registerMetric({ name, get } as unknown as Metric);
    };
  const [gauge, counter, histogram] = ["gauge", "counter", "histogram"].map(adder);
  const { engine, store } = database;
  const registries = () => enginesOf(commands).map(({ registry }) => registry);
  const counted = (name: keyof Counters) => () =>
    sum(enginesOf(commands).map(({ counters }) => counters[name]));
  const tables = () => registries().flatMap((registry) => [...registry.tables.values()]);
  const snapshots = () =>
    node?.snapshots ?? {
      bytes: store?.base.bytes ?? 0,
      seconds: store?.lastSnapshotSeconds ?? 0,
      syncSeconds: store?.lastSnapshotSyncSeconds ?? 0,
      failures: store?.snapshotFailures ?? 0,
      holdsErased: store?.holdsErased ?? false,
    };

  gauge("beava_registry_version", "The registry version.", () => engine.version);
  gauge("beava_node_count", "Registered events and derivations.", () => engine.registry.plan.nodes.size);
  gauge("beava_entity_count_resident", "Entities in memory, over all tables.", () =>
    tables().reduce((sum, { entities }) => sum + entities.size, 0),
  );
  counter("beava_cold_entity_evictions_total", "Entities evicted by cold_after.", counted("evictions"));
  counter("beava_bucket_reclaim_total", "Window buckets freed.", counted("bucketsReclaimed"));
  for (const name of ["beava_entropy_categories_capped_total", "beava_lifetime_op_cap_hit_total"]) {
    counter(name, "Events that entropy left out, at max_categories.", counted("categoriesCapped"));
  }
  counter("freshet_refusals_total", "Requests answered with an error, by its code.", () =>
    [...traffic.refusals].map(([code, value]) => ({ labels: { code }, value })),
  );
  histogram("freshet_request_seconds", "From taking a request up until its reply may leave.", (name) => [
    ...histogramSamples(name, traffic.readSeconds, { kind: "read" }),
    ...histogramSamples(name, traffic.writeSeconds, { kind: "write" }),
  ]);
  const byTable = (read: (table: Table) => number) => () =>
    [...engine.registry.tables.keys()].map((table) => ({
      labels: { table },
      value: sum(
        registries()
          .flatMap((registry) => registry.tables.get(table) ?? [])
          .map(read),
      ),
    }));
  gauge(
    "freshet_table_entities",
    "Entities in memory.",
    byTable(({ entities }) => entities.size),
  );
  gauge(
    "freshet_table_bytes",
    "Memory, estimated from a sample of entities.",
    byTable((table) => measureTable(table).bytes),
  );
  gauge(
    "beava_bytes_per_entity_p99",
    "The highest 99th percentile of any table, from a sample of entities.",
    () => Math.max(0, ...tables().map((table) => measureTable(table).entityBytesP99)),
  );
  gauge("freshet_dedupe_ids", "Dedupe ids in memory.", () =>
    [...engine.registry.sources].flatMap(([event, { dedupe }]) =>
      dedupe
        ? {
            labels: { event },
            value: sum(registries().map(({ sources }) => sources.get(event)?.dedupe?.entities.size ?? 0)),
          }
        : [],
    ),
  );
  const byRetained = (figure: "count" | "bytes") => () =>
    [...(database.events?.streams ?? [])].map(([event, stream]) => ({
      labels: { event },
      value: stream[figure],
    }));
  gauge(
    "freshet_retained_events",
    "Retained events, and expired ones that are yet to go.",
    byRetained("count"),
  );
  gauge(
    "freshet_retained_bytes",
    "What they take on disk, or in memory if there is none.",
    byRetained("bytes"),
  );
  gauge("freshet_memory_bytes", "Memory that state takes.", () =>
    sum(registries().map(({ usedBytes }) => usedBytes)),
  );
  gauge("freshet_memory_limit_bytes", "The most that it may take.", () => database.memoryBytesMax);
  counter("freshet_events_total", "Events applied, duplicates left out.", () => traffic.events);
  gauge("beava_snapshot_last_bytes", "The size of the newest snapshot.", () => snapshots().bytes);
  gauge(
    "beava_snapshot_last_duration_seconds",
    "How long the latest snapshot took.",
    () => snapshots().seconds,
  );
  gauge("beava_snapshot_last_fsync_seconds", "How much of that was syncing.", () => snapshots().syncSeconds);
  if (node !== undefined) describeCluster(node, gauge);
  if (store !== undefined || node !== undefined) {
    counter("freshet_snapshot_failures_total", "Snapshots that failed.", () => snapshots().failures);
    gauge("freshet_erasure_pending", "1 while something that was erased is still on disk.", () =>
      Number(snapshots().holdsErased),
    );
  }
  if (store !== undefined) {
    const { log } = store;
    counter("freshet_log_bytes_total", "Bytes ever logged.", () => log.position);
    gauge(
      "freshet_log_tail_bytes",
      "Log that a restart would replay.",
      () => log.position - store.base.position,
    );
    histogram("freshet_log_sync_seconds", "How long each sync of the log took.", (name) =>
      histogramSamples(name, log.syncSeconds),
    );
    gauge("freshet_disk_free_bytes", "Free space on the log's disk.", () => store.freeDiskBytes);
  }
  gauge("freshet_connections", "Open connections.", () =>
    Object.entries(connections.open).map(([listener, { size }]) => ({ labels: { listener }, value: size })),
  );
  counter("freshet_connections_dropped_total", "Connections closed for passing a limit.", () =>
    Object.entries(connections.dropped).map(([code, value]) => ({ labels: { code }, value })),
  );
  gauge(
    "freshet_buffered_bytes",
    "Requests not yet run and replies not yet taken.",
    () => connections.bufferedBytes,
  );
  collectDefaultMetrics({ register: metrics });
  // These gauges are named like counters, which Prometheus's checker refuses. Each has a twin by type.
  for (const kind of ["handles", "requests", "resources"])
    metrics.removeSingleMetric(`nodejs_active_${kind}_total`);
  return metrics;
}

const described = new WeakMap<Commands, Registry>();

export function metricsOf(commands: Commands, connections: Connections): Registry {
  if (!described.has(commands)) described.set(commands, describe(commands, connections));
  return described.get(commands)!;
}
