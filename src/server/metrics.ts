/** Prometheus metrics. The server counts in plain numbers, which are read here at each scrape. */
import { collectDefaultMetrics, type Metric, Registry } from "prom-client";
import { Histogram } from "../core/histogram.js";
import { measureTable } from "../engine/sizes.js";
import type { Table } from "../engine/table.js";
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

function describe({ database, traffic }: Commands, connections: Connections): Registry {
  const metrics = new Registry();
  const adder = (type: string) => (name: string, help: string, read: (name: string) => number | Sample[]) => {
    const get = () => {
      const samples = read(name);
      return { name, help, type, values: typeof samples === "number" ? [{ value: samples }] : samples };
    };
    metrics.registerMetric({ name, get } as unknown as Metric);
  };
  const [gauge, counter, histogram] = ["gauge", "counter", "histogram"].map(adder);
  const { engine, store } = database;
  const { counters } = engine;
  const tables = () => [...engine.registry.tables.values()];

  gauge("beava_registry_version", "The registry version.", () => engine.version);
  gauge("beava_node_count", "Registered events and derivations.", () => engine.registry.plan.nodes.size);
  gauge("beava_entity_count_resident", "Entities in memory, over all tables.", () =>
    tables().reduce((sum, { entities }) => sum + entities.size, 0),
  );
  counter("beava_cold_entity_evictions_total", "Entities evicted by cold_after.", () => counters.evictions);
  counter("beava_bucket_reclaim_total", "Window buckets freed.", () => counters.bucketsReclaimed);
  for (const name of ["beava_entropy_categories_capped_total", "beava_lifetime_op_cap_hit_total"]) {
    counter(name, "Events that entropy left out, at max_categories.", () => counters.categoriesCapped);
  }
  counter("freshet_refusals_total", "Requests answered with an error, by its code.", () =>
    [...traffic.refusals].map(([code, value]) => ({ labels: { code }, value })),
  );
  histogram("freshet_request_seconds", "From taking a request up until its reply may leave.", (name) => [
    ...histogramSamples(name, traffic.readSeconds, { kind: "read" }),
    ...histogramSamples(name, traffic.writeSeconds, { kind: "write" }),
  ]);
  const byTable = (read: (table: Table) => number) => () =>
    tables().map((table) => ({ labels: { table: table.plan.name }, value: read(table) }));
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
      dedupe ? { labels: { event }, value: dedupe.entities.size } : [],
    ),
  );
  gauge("freshet_memory_bytes", "Memory that state takes.", () => engine.registry.usedBytes);
  gauge("freshet_memory_limit_bytes", "The most that it may take.", () => database.memoryBytesMax);
  counter("freshet_events_total", "Events applied, duplicates left out.", () => traffic.events);
  gauge("beava_snapshot_last_bytes", "The size of the newest snapshot.", () => store?.base.bytes ?? 0);
  gauge(
    "beava_snapshot_last_duration_seconds",
    "How long the latest snapshot took.",
    () => store?.lastSnapshotSeconds ?? 0,
  );
  gauge(
    "beava_snapshot_last_fsync_seconds",
    "How much of that was syncing.",
    () => store?.lastSnapshotSyncSeconds ?? 0,
  );
  if (store !== undefined) {
    const { log } = store;
    counter("freshet_snapshot_failures_total", "Snapshots that failed.", () => store.snapshotFailures);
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
    gauge("freshet_erasure_pending", "1 while something that was erased is still on disk.", () =>
      Number(store.holdsErased),
    );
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

const registries = new WeakMap<Commands, Registry>();

export function metricsOf(commands: Commands, connections: Connections): Registry {
  if (!registries.has(commands)) registries.set(commands, describe(commands, connections));
  return registries.get(commands)!;
}
