import { Names } from "../codec/names.js";
import { Label, type Output } from "../core/output.js";
import type { Key } from "../memory/key.js";
import { Rows } from "../memory/rows.js";
import type { FeaturePlan } from "../pipeline/feature.js";
import type { TablePlan } from "../pipeline/table.js";
import type { Absorption } from "./absorption.js";
import { Block, type Surroundings } from "./block.js";
import { Entities, EntityRow, type RowOwner } from "./entities.js";
import { Feature, Selection } from "./selection.js";

/** A table's entities and their states. The first block shares its rows with the keys. */
export class Table implements RowOwner {
  plan: TablePlan;
  readonly label: Label;
  /** The key of the event being pushed. */
  readonly key: Key;
  entities!: Entities;
  blocks: Block[];
  all!: Selection;
  features!: Names<Feature>;
  settlesMs = 0;
  expiresMs = Infinity;
  /** Set while backfilled rows are moving in. */
  absorption: Absorption | undefined = undefined;
  /** Blocks with no state left, whose rows the next sweep frees. */
  private retiredBlocks: Block[] = [];
  private readonly around: Surroundings;

  /** The first block holds `firstFeatures`, which are all of them unless a snapshot says otherwise. */
  constructor(
    plan: TablePlan,
    around: Surroundings,
    seed: Int32Array,
    firstFeatures = [...plan.features.values()],
  ) {
    this.plan = plan;
    this.label = new Label(plan.name);
    this.key = around.key;
    this.around = around;
    const makeRows = (width: number) =>
      (this.entities = new Entities(this, around.runtime, seed, width)).rows;
    this.blocks = [new Block(firstFeatures, around, EntityRow.HeaderSlots, makeRows)];
    this.index();
  }

  /** Takes on a new definition in which the `kept` features mean what they did. */
  change(plan: TablePlan, kept: Set<string>): void {
    this.plan = plan;
    for (const block of this.blocks) if (block.keepOnly(kept)) this.entities.wantSweep();
    const isLive = (block: Block, index: number) => index === 0 || block.states.length > 0;
    this.retiredBlocks.push(...this.blocks.filter((block, index) => !isLive(block, index)));
    this.blocks = this.blocks.filter(isLive);
    this.addBlock([...plan.features.values()].filter(({ name }) => !kept.has(name)));
  }

  addBlock(features: FeaturePlan[]): void {
    if (features.length > 0)
      this.blocks.push(new Block(features, this.around, 0, (width) => new Rows(width)));
    this.index();
  }

  private index(): void {
    const features = new Map<string, Feature>();
    const windowsMs: number[] = [];
    for (const block of this.blocks) {
      for (const { state, features: names } of block.states) {
        for (const name of names)
          features.set(name, new Feature(this.plan.features.get(name)!, state, block));
        if (state.scope.span !== undefined) windowsMs.push(state.scope.span.windowMs);
      }
    }
    this.features = new Names(features);
    this.all = new Selection([...this.plan.features.keys()].flatMap((name) => features.get(name) ?? []));
    this.settlesMs = Math.max(0, ...windowsMs);
    this.expiresMs = Math.min(...windowsMs);
  }

  /** Bytes in its entities' rows and in the key index. What rows point to is in the heap. */
  get usedBytes(): number {
    const { entities, blocks } = this;
    let bytes = entities.usedBytes;
    for (let index = 1; index < blocks.length; index++) bytes += entities.size * blocks[index].rows.width * 8;
    return bytes;
  }

  /** Whether applying the event that has just been evaluated could take more memory than is allowed. */
  mayGrow(): boolean {
    const { key, plan } = this;
    if (key.length < 0 || (plan.filter !== undefined && !this.around.registers.value(plan.filter).isTrue))
      return false;
    const row = this.entities.find(key);
    if (row < 0) return !this.entities.mayAdd;
    return !this.around.runtime.heap.mayReuse && this.blocks.some((block) => block.mayGrow(row));
  }

  /** The row that a read of the key sees, or -1. */
  rowOf(key: Key): number {
    if (key.length < 0) return -1;
    if (this.absorption !== undefined) this.absorption.settle(key);
    return this.entities.findLive(key);
  }

  /** Writes an entity's features. One with no row gives `{}`, or empty values with `fill`. */
  write(key: Key, selection: Selection, fill: boolean, out: Output): void {
    const row = this.rowOf(key);
    if (row >= 0 || fill) return selection.writeRow(row, out);
    out.beginMap(0);
    out.endMap();
  }

  release(row: number, isExpired: boolean): void {
    for (const block of this.blocks) block.release(row);
    for (const block of this.retiredBlocks) block.release(row);
    if (isExpired) this.around.runtime.counters.evictions++;
  }

  expire(row: number, now: number): void {
    for (const block of this.blocks) block.expire(row, now);
    for (const block of this.retiredBlocks) block.release(row);
  }

  swept(): void {
    this.retiredBlocks = [];
  }
}
