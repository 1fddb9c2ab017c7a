/** Prometheus metrics. The server counts in plain numbers, which are read here at each scrape. */
import { collectDefaultMetrics, type Metric, Registry } from "prom-client";
import { Histogram } from "../core/histogram.js";
import type { Commands } from "./commands.js";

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

function describe({ database, traffic }: Commands): Registry {
  const metrics = new Registry();
  const adder = (type: string) => (name: string, help: string, read: (name: string) => number | Sample[]) => {
    const get = () => {
      const samples = read(name);
      return { name, help, type, values: typeof samples === "number" ? [{ value: samples }] : samples };
    };
    metrics.registerMetric({ name, get } as unknown as Metric);
  };
  const [gauge, counter, histogram] = ["gauge", "counter", "histogram"].map(adder);
  const { engine } = database;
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
  gauge("freshet_tcp_connections", "Open TCP connections.", () => traffic.connections);
  collectDefaultMetrics({ register: metrics });
  return metrics;
}

const registries = new WeakMap<Commands, Registry>();

export function metricsOf(commands: Commands): Registry {
  if (!registries.has(commands)) registries.set(commands, describe(commands));
  return registries.get(commands)!;
}
