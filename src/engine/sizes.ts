import type { Table } from "./table.js";

const SAMPLE_ROWS = 512;
const GOLDEN_STEP = (Math.sqrt(5) - 1) / 2;

/** A table's memory, with what its rows point to measured on all of a small table and a sample of a large one. */
export function measureTable(table: Table): { bytes: number; entityBytesP99: number } {
  const { entities, blocks } = table;
  const { extent, size } = entities;
  const sample: number[] = [];
  for (let index = 0; index < Math.min(extent, SAMPLE_ROWS); index++) {
    const row = extent <= SAMPLE_ROWS ? index : Math.floor((((index + 1) * GOLDEN_STEP) % 1) * extent);
    if (entities.isUsed(row))
      sample.push(blocks.reduce((sum, block) => sum + block.heapBytes(row), entities.keyHeapBytes(row)));
  }
  if (sample.length === 0) return { bytes: table.usedBytes, entityBytesP99: 0 };
  sample.sort((a, b) => a - b);
  const mean = sample.reduce((sum, bytes) => sum + bytes) / sample.length;
  return {
    bytes: Math.round(table.usedBytes + mean * size),
    entityBytesP99: Math.round(table.usedBytes / size + sample[Math.floor(0.99 * sample.length)]),
  };
}
