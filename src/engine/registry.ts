import { Names } from "../codec/names.js";
import { FreshetError, quote, quoteAll } from "../core/errors.js";
import type { Value } from "../core/value.js";
import { Cells } from "../memory/cells.js";
import { Heap } from "../memory/heap.js";
import { Clock } from "../operators/clock.js";
import { Counters, type Runtime } from "../operators/state.js";
import { keptFeatures } from "../pipeline/diff.js";
import type { FeaturePlan } from "../pipeline/feature.js";
import { emptyPlan, type Plan } from "../pipeline/plan.js";
import type { TablePlan } from "../pipeline/table.js";
import { Absorption } from "./absorption.js";
import type { Entities } from "./entities.js";
import type { Keeper } from "./keeper.js";
import { Source } from "./source.js";
import type { Staging } from "./staging.js";
import { Table } from "./table.js";

/** The live events and tables, and the memory that they share. A reset replaces it whole. */
export class Registry {
  plan: Plan = emptyPlan();
  readonly runtime: Runtime;
  sources = new Map<string, Source>();
  tables = new Map<string, Table>();
  /** All rows that are in use: entities and dedupe ids. */
  stores: Entities[] = [];
  /** Rows of what was dropped, still to be freed. */
  readonly dropped: Entities[] = [];
  readonly keeper: Keeper | undefined;
  /** What a backfill has computed so far. */
  staging: Staging | undefined = undefined;
  /** Set while a backfill is under way, since it builds on this plan. */
  isPlanHeld = false;
  /** Tables into which backfilled rows are still moving. */
  private readonly absorbing: Table[] = [];
  private readonly seed: Int32Array;
  private sourceNames = new Names<Source>([]);
  private tableNames = new Names<Table>([]);

  constructor(seed: Int32Array, counters: Counters, keeper?: Keeper, heap = new Heap()) {
    this.runtime = { heap, cells: new Cells(heap), clock: new Clock(), counters };
    this.seed = seed;
    this.keeper = keeper;
  }

  /** An empty registry on the same heap. */
  sibling(): Registry {
    return new Registry(this.seed, new Counters(), undefined, this.runtime.heap);
  }

  /** `blocksOf` says which features of a new table were born together; without it, all were. */
  install(plan: Plan, blocksOf?: (table: TablePlan) => FeaturePlan[][]): void {
    this.dropStaging();
    while (this.absorb(Infinity));
    this.keeper?.define(this.plan, plan, this.runtime.clock.now);
    const sources = new Map<string, Source>();
    for (const name of plan.events.keys())
      sources.set(name, this.sources.get(name) ?? new Source(this.runtime, this.seed));
    const tables = new Map<string, Table>();
    for (const [name, next] of plan.tables) {
      const old = this.tables.get(name);
      const kept = old && keptFeatures(old.plan, next);
      const continues =
        old?.plan.meaning === next.meaning && (kept!.size > 0 || old.plan.features.size === 0);
      if (continues) old.change(next, kept!);
      tables.set(
        name,
        continues ? old : this.newTable(next, sources.get(next.event)!, blocksOf?.(next) ?? []),
      );
    }
    for (const [name, source] of sources) {
      source.define(
        plan.events.get(name)!,
        [...tables.values()].filter((table) => table.plan.event === name),
        this.keeper,
      );
    }
    const owners = [...tables.values(), ...[...sources.values()].flatMap(({ dedupe }) => dedupe ?? [])];
    const stores = owners.map(({ entities }) => entities);
    this.dropped.push(...this.stores.filter((store) => !stores.includes(store)));
    const scopes = [...tables.values()].flatMap(({ blocks }) => blocks.flatMap((block) => block.scopes));
    this.runtime.clock.keepOnly(new Set(scopes.filter((scope) => !scope.isRetired).map(({ span }) => span)));
    this.plan = plan;
    this.stores = stores;
    this.sourceNames = new Names((this.sources = sources));
    this.tableNames = new Names((this.tables = tables));
  }

  /** Installs the staged plan, whose new features start as they were staged. */
  installStaged(): void {
    const staging = this.staging!;
    this.staging = undefined;
    this.install(staging.next);
    for (const [name, staged] of staging.registry.tables) {
      const table = this.tables.get(name)!;
      table.absorption = new Absorption(staged, table, this.runtime.clock);
      this.absorbing.push(table);
    }
  }

  dropStaging(): void {
    this.staging?.stop();
    this.dropped.push(...(this.staging?.registry.stores ?? []));
    this.staging = undefined;
  }

  /** Moves some backfilled rows into their table. Returns false if none were left. */
  absorb(rowsMax: number): boolean {
    const table = this.absorbing.at(-1);
    if (table?.absorption!.step(rowsMax)) this.absorbing.pop()!.absorption = undefined;
    return table !== undefined;
  }

  private newTable(plan: TablePlan, { registers }: Source, [first, ...others]: FeaturePlan[][]): Table {
    const key = registers.key(plan.key.map(({ expression }) => expression));
    const table = new Table(plan, { runtime: this.runtime, registers, key }, this.seed, first);
    for (const features of others) table.addBlock(features);
    return table;
  }

  source(name: Value): Source {
    const source = this.sourceNames.get(name);
    if (source !== undefined) return source;
    const reason = `no event is named ${quote(name.string())}; the events are ${quoteAll(this.sources.keys())}`;
    throw new FreshetError("event_not_found", reason, { status: 404, path: "event" });
  }

  table(name: Value): Table {
    const table = this.tableNames.get(name);
    if (table !== undefined) return table;
    const reason = `no table is named ${quote(name.string())}; the tables are ${quoteAll(this.tables.keys())}`;
    throw new FreshetError("unknown_table", reason, { status: 404, path: "table" });
  }

  /** Bytes of memory that live state takes. */
  get usedBytes(): number {
    let bytes = this.runtime.heap.usedBytes;
    for (const table of this.tables.values()) bytes += table.usedBytes;
    for (const { dedupe } of this.sources.values()) bytes += dedupe?.entities.usedBytes ?? 0;
    for (const table of this.staging?.registry.tables.values() ?? []) bytes += table.usedBytes;
    for (const { absorption } of this.absorbing) bytes += absorption!.staged.usedBytes;
    for (const store of this.dropped) bytes += store.usedBytes;
    return bytes;
  }

  /** Bytes that were freed and wait to be used again. */
  get vacantBytes(): number {
    const { heap } = this.runtime;
    return this.stores.reduce((sum, store) => sum + store.vacantBytes, heap.freedBytes);
  }

  isSweepDue(now: number): boolean {
    return this.stores.some((store) => !store.isSweeping && store.isSweepDue(now));
  }

  startSweeps(now: number): void {
    for (const store of this.stores) if (!store.isSweeping && store.isSweepDue(now)) store.startSweep(now);
  }

  /** Does a slice of the freeing that is under way, as of `now`. Returns false if there is none. */
  sweep(now: number, rowsMax: number): boolean {
    if (this.absorb(rowsMax)) return true;
    const [dropped] = this.dropped;
    if (dropped !== undefined) {
      if (dropped.drain(rowsMax)) this.dropped.shift();
      return true;
    }
    const store = this.stores.find(({ isSweeping }) => isSweeping);
    store?.sweep(now, rowsMax);
    return store !== undefined;
  }
}
