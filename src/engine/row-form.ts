/**
 * The stored form of a row: its key, its stamp, and then each group of states that share a window or a lifetime.
 *
 *     lifetime   each state's slots
 *     window     the number of buckets; for each, oldest first, its number and each state's slots
 *     both       then each state's carried slots
 */
import { Layout, type Slot } from "../memory/layout.js";
import type { Rows } from "../memory/rows.js";
import type { Heap } from "../memory/heap.js";
import type { Scope } from "../operators/scope.js";
import { Header, Window } from "../operators/window.js";
import type { Block, LiveState } from "./block.js";
import type { SlotReader, SlotWriter } from "./slot-codec.js";

/** How a snapshot names a state. Its features say which it is; the rest lets a later release check or migrate it. */
export interface StoredState {
  features: string[];
  kind: string;
  slots: readonly Slot[];
  carriedSlots: readonly Slot[];
}

export const describeState = ({ features, operator, state }: LiveState): StoredState => ({
  features,
  kind: operator.state.id,
  slots: state.slots,
  carriedSlots: state.carriedSlots,
});

interface Part {
  layout: Layout;
  offset: number;
}

export class GroupForm {
  private readonly rows: Rows;
  private readonly emptyRow: Float64Array;
  private readonly scope: Scope;
  private readonly parts: Part[];
  private readonly carriedParts: Part[];

  /** The states are all of one scope of the block, in their stored order. */
  constructor(heap: Heap, { rows, emptyRow }: Block, states: LiveState[]) {
    this.rows = rows;
    this.emptyRow = emptyRow;
    this.scope = states[0].state.scope;
    this.parts = states.map(({ state }) => ({ layout: new Layout(heap, state.slots), offset: state.offset }));
    this.carriedParts = states
      .filter(({ state }) => state.carriedSlots.length > 0)
      .map(({ state }) => ({
        layout: new Layout(heap, state.carriedSlots),
        offset: state.offset + state.carriedDistance,
      }));
  }

  write(row: number, writer: SlotWriter): void {
    const { scope, parts } = this;
    const page = this.rows.existingPage(row);
    const f64 = page?.f64 ?? this.emptyRow;
    const at = (page === undefined ? 0 : this.rows.at(row)) + scope.offset;
    if (scope instanceof Window) {
      const closed = scope.closed.open(f64, at + Header.Closed);
      const openBucket = f64[at + Header.OpenBucket];
      writer.number(openBucket === 0 ? 0 : closed.length + 1);
      for (let index = 0; index < closed.length; index++) {
        writer.number(closed.f64[closed.entry(index)]);
        writeParts(writer, parts, closed.f64, closed.entry(index) + 1);
      }
      if (openBucket !== 0) {
        writer.number(openBucket);
        writeParts(writer, parts, f64, at + Header.Slots);
      }
    } else writeParts(writer, parts, f64, at);
    writeParts(writer, this.carriedParts, f64, at + scope.headerSlots);
  }

  read(row: number, reader: SlotReader): void {
    const { scope, parts } = this;
    const { f64 } = this.rows.page(row);
    const at = this.rows.at(row) + scope.offset;
    if (scope instanceof Window) {
      const count = reader.number() | 0;
      const closed = scope.closed.open(f64, at + Header.Closed);
      if (count > 1) closed.reserve(f64, at + Header.Closed, count - 1);
      while (closed.length < count - 1) {
        const entry = closed.push(f64, at + Header.Closed);
        closed.f64[entry] = reader.number();
        readParts(reader, parts, closed.f64, entry + 1);
      }
      if (count > 0) {
        f64[at + Header.OpenBucket] = reader.number();
        readParts(reader, parts, f64, at + Header.Slots);
      }
    } else readParts(reader, parts, f64, at);
    readParts(reader, this.carriedParts, f64, at + scope.headerSlots);
  }
}

function writeParts(writer: SlotWriter, parts: Part[], f64: Float64Array, at: number): void {
  for (let index = 0; index < parts.length; index++)
    writer.slots(parts[index].layout, f64, at + parts[index].offset);
}

function readParts(reader: SlotReader, parts: Part[], f64: Float64Array, at: number): void {
  for (let index = 0; index < parts.length; index++)
    reader.slots(parts[index].layout, f64, at + parts[index].offset);
}
