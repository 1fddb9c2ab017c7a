/**
 * A picture of the engine at one instant, taken while it goes on changing. Rows are written in slices, and a
 * row that is about to change or go is written first.
 */
import { Value } from "../core/value.js";
import { rawNodesOf } from "../pipeline/registration.js";
import { DedupeRow } from "./dedupe.js";
import type { Engine } from "./engine.js";
import { type Entities, EntityRow } from "./entities.js";
import { describeState, GroupForm, type StoredState } from "./row-form.js";
import type { SlotWriter } from "./slot-codec.js";
import type { Table } from "./table.js";

/** A table's rows, or an event's dedupe ids. */
export interface StoredRows {
  table?: string;
  dedupe?: string;
  /** Whether the table is one that a backfill has staged. */
  isStaged?: true;
  /** Rows stamped before this had expired, and are left out. */
  expiredBefore: number;
  stampedAt: number;
  /** A hint: there are no more rows than this. */
  rowsMax?: number;
  /** For each set of states that were born together, its groups. */
  blocks: StoredState[][][];
}

/** All of the engine but its rows. */
export interface Manifest {
  version: number;
  sequence: number;
  time: number;
  nodes: unknown[];
  /** The nodes to which a backfill is about to switch. */
  stagedNodes?: unknown[];
  stores: StoredRows[];
}

class Walk {
  /** Rows before this one are done. */
  next = 0;
  readonly extent: number;
  private readonly entities: Entities;
  private readonly stored: StoredRows;
  private readonly index: number;
  private readonly groups: GroupForm[];
  private readonly writer: SlotWriter;
  /** A bit for each row ahead of `next` that is done. */
  private readonly done: Uint8Array;
  private readonly key = new Value();

  constructor(
    entities: Entities,
    stored: StoredRows,
    index: number,
    groups: GroupForm[],
    writer: SlotWriter,
  ) {
    this.entities = entities;
    this.stored = stored;
    this.index = index;
    this.groups = groups;
    this.writer = writer;
    this.extent = entities.extent;
    this.done = new Uint8Array((this.extent >>> 3) + 1);
    entities.beforeChange = (row, isNew) => {
      if (row >= this.next && row < this.extent && this.markDone(row) && !isNew) this.write(row);
    };
  }

  /** Returns false if it was done already. */
  private markDone(row: number): boolean {
    const before = this.done[row >>> 3];
    return (this.done[row >>> 3] = before | (1 << (row & 7))) !== before;
  }

  step(rowsMax: number): void {
    for (const end = Math.min(this.next + rowsMax, this.extent); this.next < end; this.next++) {
      if (this.markDone(this.next) && this.entities.isUsed(this.next)) this.write(this.next);
    }
  }

  private write(row: number): void {
    const { entities, writer, groups } = this;
    const { f64 } = entities.rows.page(row);
    const at = entities.rows.at(row);
    if (f64[at + EntityRow.Stamp] < this.stored.expiredBefore) return;
    writer.number(this.index);
    entities.keyBytes(row, this.key);
    writer.span(this.key);
    writer.number(f64[at + EntityRow.Stamp]);
    if (this.stored.dedupe !== undefined) writer.number(f64[at + DedupeRow.Sequence]);
    for (let index = 0; index < groups.length; index++) groups[index].write(row, writer);
    writer.cutIfFull(true);
  }

  stop(): void {
    this.entities.beforeChange = undefined;
  }
}

export class Capture {
  readonly manifest: Manifest;
  private readonly walks: Walk[] = [];

  /** The instant is now. `stop` must follow, however it ends. */
  constructor({ registry, version, sequence, changedAt }: Engine, writer: SlotWriter) {
    while (registry.absorb(Infinity));
    const stores: StoredRows[] = [];
    const add = (
      entities: Entities,
      description: Omit<StoredRows, "expiredBefore" | "stampedAt">,
      groups: GroupForm[],
    ) => {
      const expiredBefore = Math.max(0, entities.expiredBefore, changedAt - entities.lifeMs);
      const stored = {
        ...description,
        expiredBefore,
        stampedAt: Math.max(0, entities.stampedAt),
        rowsMax: entities.size,
      };
      this.walks.push(new Walk(entities, stored, stores.push(stored) - 1, groups, writer));
    };
    const addTable = ({ plan, entities, blocks }: Table, isStaged?: true) => {
      const grouped = blocks.map((block) => block.groups());
      const forms = blocks.flatMap((block, index) =>
        grouped[index].map((states) => new GroupForm(registry.runtime.heap, block, states)),
      );
      add(
        entities,
        {
          table: plan.name,
          isStaged,
          blocks: grouped.map((groups) => groups.map((states) => states.map(describeState))),
        },
        forms,
      );
    };
    // Until it follows the live events, what is staged stands at some earlier time.
    const staging = registry.staging?.isFollowing ? registry.staging : undefined;
    for (const table of registry.tables.values()) addTable(table);
    for (const table of staging?.registry.tables.values() ?? []) addTable(table, true);
    for (const [name, { dedupe }] of registry.sources)
      if (dedupe) add(dedupe.entities, { dedupe: name, blocks: [] }, []);
    const [nodes, stagedNodes] = [rawNodesOf(registry.plan), staging && rawNodesOf(staging.next)];
    this.manifest = { version, sequence, time: changedAt, nodes, stagedNodes, stores };
  }

  /** Writes some more rows. Returns false once all are written. */
  step(rowsMax: number): boolean {
    const walk = this.walks.find(({ next, extent }) => next < extent);
    walk?.step(rowsMax);
    return walk !== undefined;
  }

  stop(): void {
    for (const walk of this.walks) walk.stop();
  }
}
