/** What tables and their states take in memory. Rows are counted; what they point to is measured on a sample. */
import type { Heap } from "../memory/heap.js";
import { Layout } from "../memory/layout.js";
import type { State } from "../operators/state.js";
import { Header, Window } from "../operators/window.js";
import type { Block } from "./block.js";
import type { Entities } from "./entities.js";
import type { Table } from "./table.js";

const SAMPLE_ROWS = 512;
const GOLDEN_STEP = (Math.sqrt(5) - 1) / 2;
const SLOT_BYTES = 8;
/** A table of huge entities gets a smaller sample. */
const SAMPLE_BYTES_MAX = 32 << 20;

/** Every used row of a small table, or a sample of a large one. Any start of it is spread over the whole table. */
export function* sampleRows(entities: Entities): Generator<number> {
  const { extent } = entities;
  const spread = (index: number) => ((index + 1) * GOLDEN_STEP) % 1;
  const rows =
    extent <= SAMPLE_ROWS
      ? Array.from({ length: extent }, (_, row) => row).sort((a, b) => spread(a) - spread(b))
      : Array.from({ length: SAMPLE_ROWS }, (_, index) => spread(index) * extent);
  // A row number that is a double would make V8 recompile the code that pushes use, for the worse.
  for (const row of rows) if (entities.isUsed(row | 0)) yield row | 0;
}

export function measureTable(table: Table): { bytes: number; entityBytesP99: number } {
  const { entities, blocks } = table;
  const { size } = entities;
  const sample = Array.from(sampleRows(entities), (row) =>
    blocks.reduce((sum, block) => sum + block.heapBytes(row), entities.keyHeapBytes(row)),
  );
  if (sample.length === 0) return { bytes: table.usedBytes, entityBytesP99: 0 };
  sample.sort((a, b) => a - b);
  const mean = sample.reduce((sum, bytes) => sum + bytes) / sample.length;
  return {
    bytes: Math.round(table.usedBytes + mean * size),
    entityBytesP99: Math.round(table.usedBytes / size + sample[Math.floor(0.99 * sample.length)]),
  };
}

/** Measures one state. The states of a window share its header and its ring by their widths. */
class StateMeter {
  readonly features: string[];
  readonly rowBytes: number;
  heapBytes = 0;
  private readonly state: State;
  private readonly block: Block;
  private readonly heap: Heap;
  private readonly own: Layout;
  private readonly carried: Layout;
  private readonly share: number;

  constructor(features: string[], state: State, block: Block, heap: Heap, scopeSlots: number) {
    this.features = features;
    this.state = state;
    this.block = block;
    this.heap = heap;
    this.own = new Layout(heap, state.slots);
    this.carried = new Layout(heap, state.carriedSlots);
    this.share = this.own.width / scopeSlots;
    this.rowBytes = SLOT_BYTES * (this.own.width + this.carried.width + this.share * state.scope.headerSlots);
  }

  add(row: number): void {
    const { state, heap, own } = this;
    const { scope } = state;
    const f64 = this.block.rows.existingPage(row)?.f64;
    if (f64 === undefined) return;
    const rowAt = this.block.rows.at(row);
    const at = rowAt + state.rowOffset;
    this.heapBytes += own.heapBytes(f64, at) + this.carried.heapBytes(f64, at + state.carriedDistance);
    if (!(scope instanceof Window)) return;
    const [closedAt, foldedAt] = [Header.Closed, Header.Folded].map((slot) => rowAt + scope.offset + slot);
    this.heapBytes += this.share * (heap.bytesOf(f64[closedAt]) + heap.bytesOf(f64[foldedAt]));
    if (own.isFlat) return;
    const closed = scope.closed.open(f64, closedAt);
    for (let index = 0; index < closed.length; index++)
      this.heapBytes += own.heapBytes(closed.f64, closed.entry(index) + 1 + state.offset);
  }
}

export interface TableBytes {
  entities: number;
  /** How many of those were measured. */
  sampled: number;
  /** Keys, the index, and slots that no feature reads any more. */
  keyBytes: number;
  /** A state's bytes are split evenly among the features that share it. */
  featureBytes: Map<string, number>;
}

/** Splits a table's memory by feature. The caller adds rows at its own pace, until it has enough. */
export class TableMeter {
  private readonly table: Table;
  private readonly meters: StateMeter[];
  private sampled = 0;
  private keyHeapBytes = 0;

  constructor(table: Table, heap: Heap) {
    this.table = table;
    this.meters = table.blocks.flatMap((block) =>
      block.groups().flatMap((states) => {
        const slots = states.reduce((sum, { state }) => sum + state.slots.length, 0);
        return states.map(({ features, state }) => new StateMeter(features, state, block, heap, slots));
      }),
    );
  }

  add(row: number): void {
    this.sampled++;
    this.keyHeapBytes += this.table.entities.keyHeapBytes(row);
    for (const meter of this.meters) meter.add(row);
  }

  get hasEnough(): boolean {
    const bytesOf = ({ rowBytes, heapBytes }: StateMeter) => rowBytes * this.sampled + heapBytes;
    return this.meters.reduce((sum, meter) => sum + bytesOf(meter), 0) >= SAMPLE_BYTES_MAX;
  }

  /** For as many entities as the table has now. */
  estimate(): TableBytes {
    const { table, sampled } = this;
    const { size } = table.entities;
    const scale = size / Math.max(sampled, 1);
    const featureBytes = new Map<string, number>();
    let keyBytes = table.usedBytes + this.keyHeapBytes * scale;
    for (const { features, rowBytes, heapBytes } of this.meters) {
      keyBytes -= rowBytes * size;
      for (const name of features)
        featureBytes.set(name, (rowBytes * size + heapBytes * scale) / features.length);
    }
    return { entities: size, sampled, keyBytes, featureBytes };
  }
}
