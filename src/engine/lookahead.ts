import type { Value } from "../core/value.js";
import type { Table } from "./table.js";

/** A smaller table stays in the processor's caches, and looking ahead would only cost. */
export const LARGE_ENTITIES = 1 << 16;
const NOTES_MAX = 512;

/**
 * Brings the rows that coming events will touch into the cache. It changes no state and no result.
 *
 * One event's cache misses wait for each other, since the index names the row; those of many events can overlap.
 * It is worth a sixth in the million-key push benchmark.
 */
export class Lookahead {
  /** The fields that the tables' keys are made of. */
  readonly inputs: Value[];
  /** The tables that have never been large. */
  private readonly tables: Table[];
  private readonly buildKeys: () => void;
  /** For each table that has been large, the hashes of its noted keys. */
  private readonly large: (Pick<Table, "key" | "entities"> & { hashes: Int32Array })[] = [];
  private count = 0;

  constructor(tables: Table[], inputs: Value[], buildKeys: () => void) {
    this.tables = tables;
    this.inputs = inputs;
    this.buildKeys = buildKeys;
  }

  /** Forgets what was noted, and returns whether noting is worthwhile. */
  begin(): boolean {
    const { tables, large } = this;
    for (let index = tables.length - 1; index >= 0; index--) {
      const { key, entities } = tables[index];
      if (entities.size < LARGE_ENTITIES) continue;
      large.push({ key, entities, hashes: new Int32Array(NOTES_MAX) });
      tables.splice(index, 1);
    }
    this.count = 0;
    return this.isWorthwhile;
  }

  get isWorthwhile(): boolean {
    return this.large.length > 0;
  }

  /** Notes the event whose `inputs` have just been decoded. */
  note(): void {
    const { large, count } = this;
    if (count === NOTES_MAX) return;
    this.buildKeys();
    for (let index = 0; index < large.length; index++) large[index].hashes[count] = large[index].key.hash;
    this.count++;
  }

  warm(): void {
    for (const { entities, hashes } of this.large) entities.warm(hashes, this.count);
    this.count = 0;
  }
}
