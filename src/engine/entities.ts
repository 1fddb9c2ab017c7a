import { Value } from "../core/value.js";
import { Key } from "../memory/key.js";
import { KeyedRow, KeyedRows } from "../memory/keyed-rows.js";
import type { Clock } from "../operators/clock.js";
import type { Runtime } from "../operators/state.js";

export const enum EntityRow {
  /** The time from which the row's life is counted. */
  Stamp = KeyedRow.KeySlots,
  HeaderSlots,
}

/** Whoever keeps something in the rows. */
export interface RowOwner {
  /** Frees what the row owns, and zeroes it. `isExpired` tells eviction from other removals. */
  release(row: number, isExpired: boolean): void;
  /** Frees what in a live row can no longer be read at or after `now`. */
  expire(row: number, now: number): void;
  /** Every row has been swept since the latest `wantSweep`. */
  swept(): void;
  /** The longest that anything in a row stays live after its latest event, and the shortest. */
  readonly settlesMs: number;
  readonly expiresMs: number;
}

const SWEEP_GAP_MS_MIN = 1000;
const SWEEP_GAP_MS_MAX = 300_000;

/** Keyed rows that expire: a table's entities, or an event's dedupe ids. An expired row reads as no row. */
export class Entities extends KeyedRows {
  /** A row lives until it is more than this old. */
  lifeMs = Infinity;
  /** Rows stamped before this are expired whatever `lifeMs` is, so a longer life revives nothing. */
  expiredBefore = -Infinity;
  /** The latest stamp given. */
  stampedAt = -Infinity;
  /** Told of each row just before it changes or goes, while a snapshot is being taken. */
  beforeChange: ((row: number, isNew: boolean) => void) | undefined = undefined;
  private readonly owner: RowOwner;
  private readonly clock: Clock;
  private readonly key: Key;
  private readonly keySpan = new Value();
  /** The row that the sweep has reached, or -1 between sweeps. */
  private sweepRow = -1;
  private sweptAt = -Infinity;
  private isSweepWanted = false;
  private drainRow = 0;

  constructor(owner: RowOwner, { heap, clock }: Runtime, seed: Int32Array, width: number) {
    super(heap, width);
    this.owner = owner;
    this.clock = clock;
    this.key = new Key(seed);
  }

  setLife(lifeMs: number): void {
    if (lifeMs === this.lifeMs) return;
    this.expiredBefore = Math.max(this.expiredBefore, this.clock.now - this.lifeMs);
    this.lifeMs = lifeMs;
    this.wantSweep();
  }

  isExpired(row: number, now: number): boolean {
    return this.isStale(this.rows.page(row).f64[this.rows.at(row) + EntityRow.Stamp], now);
  }

  private isStale(stamp: number, now: number): boolean {
    return now - stamp > this.lifeMs || stamp < this.expiredBefore;
  }

  /** The key's row if it has a live one, else -1. */
  findLive(key: Key): number {
    const row = this.find(key);
    return row < 0 || this.isExpired(row, this.clock.now) ? -1 : row;
  }

  /** Whether a new key could take a row without taking more memory than is allowed while it is scarce. */
  get mayAdd(): boolean {
    return this.heap.mayReuse && this.size < this.extent;
  }

  /** The key's row, stamped now and about to be changed. It is new, or emptied if it had expired. */
  touch(key: Key): number {
    let row = this.find(key);
    const isNew = row < 0;
    if (isNew) row = this.add(key);
    if (this.beforeChange !== undefined) this.beforeChange(row, isNew);
    const { f64 } = this.rows.page(row);
    const at = this.rows.at(row) + EntityRow.Stamp;
    if (!isNew && this.isStale(f64[at], this.clock.now)) this.owner.release(row, true);
    f64[at] = this.stampedAt = this.clock.now;
    return row;
  }

  delete(row: number, isExpired: boolean): void {
    this.beforeChange?.(row, false);
    this.owner.release(row, isExpired);
    this.keyBytes(row, this.keySpan);
    this.remove(row, this.keyOf(this.keySpan));
  }

  /** The key that has these bytes, in a register that the next call overwrites. */
  keyOf(bytes: Value): Key {
    this.key.setBytes(bytes);
    return this.key;
  }

  /** Deletes up to `rowsMax` rows of a store that is no longer used. Returns whether it is empty. */
  drain(rowsMax: number): boolean {
    const end = Math.min(this.drainRow + rowsMax, this.extent);
    for (; this.drainRow < end; this.drainRow++)
      if (this.isUsed(this.drainRow)) this.delete(this.drainRow, false);
    return this.size === 0;
  }

  wantSweep(): void {
    this.isSweepWanted = true;
  }

  get isSweeping(): boolean {
    return this.sweepRow >= 0;
  }

  /** Whether a sweep that starts at `now` could free something. */
  isSweepDue(now: number): boolean {
    if (this.isSweepWanted) return true;
    const shortestMs = Math.min(this.lifeMs, this.owner.expiresMs);
    const longestMs = this.lifeMs === Infinity ? this.owner.settlesMs : this.lifeMs;
    const gapMs = Math.min(Math.max(shortestMs / 2, SWEEP_GAP_MS_MIN), SWEEP_GAP_MS_MAX);
    return shortestMs < Infinity && this.sweptAt <= this.stampedAt + longestMs && now - this.sweptAt >= gapMs;
  }

  startSweep(now: number): void {
    this.isSweepWanted = false;
    this.sweptAt = now;
    this.sweepRow = 0;
  }

  /** Sweeps up to `rowsMax` rows, as of `now`. */
  sweep(now: number, rowsMax: number): void {
    const end = Math.min(this.sweepRow + rowsMax, this.extent);
    for (let row = this.sweepRow; row < end; row++) {
      if (!this.isUsed(row)) continue;
      if (this.isExpired(row, now)) this.delete(row, true);
      else {
        this.beforeChange?.(row, false);
        this.owner.expire(row, now);
      }
    }
    this.sweepRow = end < this.extent ? end : -1;
    if (!this.isSweeping && !this.isSweepWanted) this.owner.swept();
  }
}
