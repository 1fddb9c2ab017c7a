import assert from "node:assert";
import { Value } from "../core/value.js";
import { clearSlots, copySlots } from "../memory/heap.js";
import type { Key } from "../memory/key.js";
import type { Rows } from "../memory/rows.js";
import type { Clock } from "../operators/clock.js";
import { type Entities, EntityRow } from "./entities.js";
import type { Table } from "./table.js";

/**
 * Moves a staged table's rows into the newest block of a live table, which has the same states in the same order.
 * Rows go in slices, and one that is about to be read, changed or removed goes first. So the switch takes no
 * time, and yet all looks as if every row had moved at that instant.
 *
 * It listens where a snapshot does, so no snapshot may be under way.
 */
export class Absorption {
  readonly staged: Table;
  private readonly from: Entities;
  private readonly table: Table;
  private readonly rows: Rows;
  private readonly width: number;
  private readonly clock: Clock;
  private readonly switchedAt: number;
  private readonly keyBytes = new Value();
  private next = 0;

  constructor(staged: Table, table: Table, clock: Clock) {
    const { entities } = table;
    assert(entities.beforeChange === undefined, "a switch cannot come during a snapshot");
    this.staged = staged;
    this.from = staged.entities;
    this.table = table;
    this.rows = table.blocks.at(-1)!.rows;
    this.width = this.from.rows.width - EntityRow.HeaderSlots;
    this.clock = clock;
    this.switchedAt = clock.now;
    entities.stampedAt = Math.max(entities.stampedAt, this.from.stampedAt);
    entities.beforeChange = (row, isNew) => {
      entities.keyBytes(row, this.keyBytes);
      const stagedRow = this.from.find(this.from.keyOf(this.keyBytes));
      if (stagedRow >= 0) this.move(stagedRow, row, isNew);
    };
  }

  /** Moves the key's row, if it has yet to move. */
  settle(key: Key): void {
    const stagedRow = this.from.find(key);
    if (stagedRow >= 0) this.settleRow(stagedRow);
  }

  settleRow(stagedRow: number): void {
    const { from, table } = this;
    if (from.isExpired(stagedRow, this.switchedAt)) return from.delete(stagedRow, false);
    from.keyBytes(stagedRow, this.keyBytes);
    const key = from.keyOf(this.keyBytes);
    const row = table.entities.find(key);
    this.move(stagedRow, row < 0 ? table.entities.add(key) : row, row < 0);
  }

  private move(stagedRow: number, row: number, isNew: boolean): void {
    const { from, rows, width } = this;
    const { entities } = this.table;
    const { f64 } = from.rows.page(stagedRow);
    const at = from.rows.at(stagedRow);
    if (isNew)
      entities.rows.page(row).f64[entities.rows.at(row) + EntityRow.Stamp] = f64[at + EntityRow.Stamp];
    if (!from.isExpired(stagedRow, this.switchedAt) && !entities.isExpired(row, this.clock.now)) {
      copySlots(
        rows.page(row).f64,
        rows.at(row) + rows.width - width,
        f64,
        at + EntityRow.HeaderSlots,
        width,
      );
      clearSlots(f64, at + EntityRow.HeaderSlots, width);
    }
    from.delete(stagedRow, false);
  }

  /** Moves up to `rowsMax` more rows. Returns whether all have moved. */
  step(rowsMax: number): boolean {
    const { from, table } = this;
    for (const end = Math.min(this.next + rowsMax, from.extent); this.next < end; this.next++)
      if (from.isUsed(this.next)) this.settleRow(this.next);
    if (from.size > 0) return false;
    table.entities.beforeChange = undefined;
    table.entities.wantSweep();
    return true;
  }
}
