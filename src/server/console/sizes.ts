/** Bytes by table and feature. However many consoles ask, measuring takes a small share of the server's time. */
import { setImmediate } from "node:timers/promises";
import type { Engine } from "../../engine/engine.js";
import { sampleRows, type TableBytes, TableMeter } from "../../engine/sizes.js";
import { enginesOf } from "../cluster-node.js";
import type { Commands } from "../commands.js";
import type { TableSize } from "./api.js";
import { perServer } from "./context.js";
import { total } from "./history.js";

/** Requests wait no longer than this, and one entity, for the measuring. */
const SLICE_MS = 1;
/** A result is kept for this many times as long as it took. */
const REST_PER_WORK = 200;

class Survey {
  readonly version: number;
  readonly tables: Promise<TableSize[]>;
  staleAt = Infinity;
  private workedMs = 0;
  private sliceStartMs = performance.now();

  constructor(commands: Commands) {
    this.version = commands.engine.version;
    this.tables = this.measureAll(commands).finally(
      () => (this.staleAt = performance.now() + REST_PER_WORK * this.spentMs),
    );
  }

  private get spentMs(): number {
    return this.workedMs + performance.now() - this.sliceStartMs;
  }

  private async pace(): Promise<void> {
    if (performance.now() - this.sliceStartMs < SLICE_MS) return;
    this.workedMs = this.spentMs;
    await setImmediate();
    this.sliceStartMs = performance.now();
  }

  private async measureAll(commands: Commands): Promise<TableSize[]> {
    const sizes = [];
    for (const { name, features } of commands.engine.registry.plan.tables.values()) {
      const parts: TableBytes[] = [];
      for (const engine of enginesOf(commands)) parts.push(...(await this.measure(engine, name)));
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

  /** Gives nothing if the table was dropped meanwhile. */
  private async measure({ registry }: Engine, name: string): Promise<TableBytes[]> {
    await this.pace();
    const table = registry.tables.get(name);
    if (table === undefined) return [];
    const meter = new TableMeter(table, registry.runtime.heap);
    for (const row of sampleRows(table.entities)) {
      meter.add(row);
      await this.pace();
      if (meter.hasEnough) break;
    }
    return [meter.estimate()];
  }
}

const latestOf = perServer((): { survey?: Survey } => ({}));

export function sizesOf(commands: Commands): Promise<TableSize[]> {
  const latest = latestOf(commands);
  if (latest.survey?.version !== commands.engine.version || performance.now() > latest.survey.staleAt)
    latest.survey = new Survey(commands);
  return latest.survey.tables;
}
