import { Kind, type Value } from "../core/value.js";
import { Key } from "../memory/key.js";
import type { Runtime } from "../operators/state.js";
import { Entities, EntityRow, type RowOwner } from "./entities.js";

export const enum DedupeRow {
  Sequence = EntityRow.HeaderSlots,
  Slots,
}

/** The ids that an event type has accepted within its dedupe window, each with the ack that it got. */
export class Dedupe implements RowOwner {
  readonly entities: Entities;
  readonly settlesMs = 0;
  readonly expiresMs = Infinity;
  readonly id: Value;
  private readonly key: Key;

  constructor(id: Value, runtime: Runtime, seed: Int32Array) {
    this.id = id;
    this.key = new Key(seed);
    this.entities = new Entities(this, runtime, seed, DedupeRow.Slots);
  }

  /** The row of the event's id, which must be usable, or -1. */
  find(): number {
    const { id, key } = this;
    if (id.kind & Kind.Spanned) key.setBytes(id);
    else key.set(id);
    return this.entities.findLive(key);
  }

  /** The sequence number that first brought the event's id. A new id gets `sequence`, and 0 is returned. */
  claim(sequence: number): number {
    const { key, entities } = this;
    if (!(this.id.kind & Kind.Usable)) return 0;
    const known = this.find();
    const row = known < 0 ? entities.touch(key) : known;
    const { f64 } = entities.rows.page(row);
    const at = entities.rows.at(row) + DedupeRow.Sequence;
    if (known >= 0) return f64[at];
    f64[at] = sequence;
    return 0;
  }

  release(): void {}
  expire(): void {}
  swept(): void {}
}
