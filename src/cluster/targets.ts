/** Which partitions an event of one type must reach: those of the keys under which it feeds a table. */
import { hashValue } from "../core/hash.js";
import { Kind, type Value } from "../core/value.js";
import { generateGlue } from "../engine/glue.js";
import type { Source } from "../engine/source.js";
import type { Table } from "../engine/table.js";
import type { Heap } from "../memory/heap.js";
import type { Key } from "../memory/key.js";
import { partitionOf } from "./partitioning.js";

const isTrue = (value: Value): boolean => value.isTrue;

export class Targets {
  readonly source: Source;
  readonly name: Buffer;
  /** It starts with the partitions of the latest event. */
  readonly found: number[] = [];
  private readonly partitionCount: number;
  /** Computes the keys and the filters, and nothing that only features need. */
  private readonly evaluate: () => void;
  /** Each key, with the filters of the tables that have it, or undefined if one of those has none. */
  private readonly keys: { key: Key; filters: Value[] | undefined }[];

  /** It is good until the next registration. */
  constructor(source: Source, heap: Heap, partitionCount: number) {
    const { tables, registers } = (this.source = source);
    const bare = tables.map(
      ({ plan, key, entities }) => ({ plan, key, entities, blocks: [] as Table["blocks"] }) as Table,
    );
    this.name = Buffer.from(source.plan.name);
    this.partitionCount = partitionCount;
    this.evaluate = generateGlue(bare, registers, heap).evaluate;
    this.keys = [...new Set(tables.map(({ key }) => key))].map((key) => {
      const filters = tables.filter((table) => table.key === key).map(({ plan }) => plan.filter);
      return {
        key,
        filters: filters.includes(undefined) ? undefined : filters.map((filter) => registers.value(filter!)),
      };
    });
  }

  /** Finds the partitions of the event that has just been decoded, and returns how many. None means that any will do. */
  find(): number {
    const { found, keys, partitionCount } = this;
    this.evaluate();
    let count = 0;
    for (let index = 0; index < keys.length; index++) {
      const { key, filters } = keys[index];
      if (key.length < 0 || (filters !== undefined && !filters.some(isTrue))) continue;
      found[count] = partitionOf(key, partitionCount);
      if (count === 0 || found.indexOf(found[count]) === count) count++;
    }
    const id = count === 0 ? this.source.dedupe?.id : undefined;
    if (id === undefined || !(id.kind & Kind.Usable)) return count;
    // It feeds no table, but its retry must find its id.
    hashValue(id);
    found[0] = id.hash % partitionCount;
    return 1;
  }
}
