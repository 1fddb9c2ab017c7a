/** Bytes by table and feature. However many consoles ask, sampling takes a small share of the server's time. */
import { setImmediate } from "node:timers/promises";
import { sampleRows, type TableBytes, TableMeter } from "../../engine/sizes.js";
import type { Table } from "../../engine/table.js";
import type { Heap } from "../../memory/heap.js";
import type { TablePlan } from "../../pipeline/table.js";
import { enginesOf } from "../cluster-node.js";
import type { Commands } from "../commands.js";
import type { TableSize } from "./api.js";
import { total } from "./history.js";

/** Other requests wait no longer than this, and one entity, for the sampling. */
const SLICE_MS = 1;
/** Samples are kept for this many times as long as they took. Counts of entities are always the present ones. */
const REST_PER_WORK = 200;

class Slices {
  private earlierMs = 0;
  private startMs = performance.now();

  get workedMs(): number {
    return this.earlierMs + performance.now() - this.startMs;
  }

  async pace(): Promise<void> {
    if (performance.now() - this.startMs < SLICE_MS) return;
    this.earlierMs = this.workedMs;
    await setImmediate();
    this.startMs = performance.now();
  }
}

const samples = new WeakMap<Table, { plan: TablePlan; meter: TableMeter; staleAt: number }>();

/** `peers` is how many tables share the time. */
async function measure(table: Table, heap: Heap, slices: Slices, peers: number): Promise<TableBytes> {
  const known = samples.get(table);
  if (known?.plan === table.plan && performance.now() < known.staleAt) return known.meter.estimate();
  const startMs = slices.workedMs;
  const sample = { plan: table.plan, meter: new TableMeter(table, heap) };
  for (const row of sampleRows(table.entities)) {
    sample.meter.add(row);
    await slices.pace();
    if (sample.meter.hasEnough) break;
  }
  const restMs = REST_PER_WORK * peers * (slices.workedMs - startMs);
  // The sample of an empty table, or of one that a backfill is still filling, would soon mislead.
  if (table.entities.size > 0 && table.absorption === undefined)
    samples.set(table, { ...sample, staleAt: performance.now() + restMs });
  return sample.meter.estimate();
}

export async function sizesOf(commands: Commands): Promise<TableSize[]> {
  const plans = commands.engine.registry.plan.tables;
  const engines = enginesOf(commands);
  const slices = new Slices();
  const sizes = [];
  for (const { name, features } of plans.values()) {
    const parts: TableBytes[] = [];
    for (const { registry } of engines) {
      await slices.pace();
      const table = registry.tables.get(name);
      if (table) parts.push(await measure(table, registry.runtime.heap, slices, plans.size * engines.length));
    }
    const sum = (read: (part: TableBytes) => number) => Math.round(total(parts.map(read)));
    const keyBytes = sum((part) => part.keyBytes);
    const featureBytes = [...features.keys()].map((feature): [string, number] => [
      feature,
      sum((part) => part.featureBytes.get(feature) ?? 0),
    ]);
    sizes.push({
      table: name,
      entities: sum((part) => part.entities),
      sampled: sum((part) => part.sampled),
      bytes: keyBytes + total(featureBytes.map(([, bytes]) => bytes)),
      keyBytes,
      featureBytes,
    });
  }
  return sizes;
}
