import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import { readRows } from "../../src/files/index.js";

export const scratch = mkdtempSync(join(tmpdir(), "freshet-test-"));
afterAll(() => rmSync(scratch, { recursive: true }));

export function save(name, content) {
  const path = join(scratch, name);
  writeFileSync(path, content);
  return path;
}

/** `{ id: "i64", note: "str?" }` as columns. */
export const columnsOf = (types) =>
  Object.entries(types).map(([name, type]) => ({
    name,
    type: type.replace("?", ""),
    optional: type.endsWith("?"),
  }));

/** Reads a file to its end or its first error. */
export async function readAll(path, types, options = {}) {
  const result = { rows: [], places: [], error: undefined };
  try {
    for await (const batch of readRows(path, { columns: columnsOf(types), ...options })) {
      for (let index = 0; index < batch.length; index++) {
        result.rows.push(batch.columns.map((values) => values[index]));
        if (result.places.length < 100) result.places.push(batch.placeOf(index));
      }
    }
  } catch (error) {
    result.error = error.message.replace(`${scratch}/`, "");
  }
  return result;
}
