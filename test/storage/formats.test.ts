/** Each `format-*` folder holds a data directory that some release wrote, and the rows that it served from it. */
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { JsonReader } from "../../src/codec/json-reader.js";
import { readDocument } from "../../src/codec/tree.js";
import { OPERATORS } from "../../src/operators/catalog.js";
import { DataDirectory, dataPaths } from "../../src/storage/directory.js";
import { localDisk } from "../../src/storage/disk.js";
import { readSnapshot } from "../../src/storage/snapshot.js";
import { Random, randomFields } from "../model/index.js";
import { Client } from "./client.js";
import { EVENT } from "./every-state.js";
import { newDirectory } from "./servers.js";

const FOLDERS = readdirSync(import.meta.dirname).filter((name) => name.startsWith("format-"));
const pathIn = (folder, name) => join(import.meta.dirname, folder, name);

test.for(FOLDERS)("%s opens, and reads as it did when it was written", async (folder) => {
  const expected = readDocument(new JsonReader().reset(readFileSync(pathIn(folder, "expected.json"))));
  const dataDir = newDirectory();
  cpSync(pathIn(folder, "data"), dataDir, { recursive: true });
  const client = await Client.open(dataDir, expected.time);
  onTestFinished(() => client.database.close());
  expect([client.engine.sequence, client.engine.version]).toEqual([expected.sequence, expected.version]);
  expect(client.database.store.base.sequence).toBeLessThan(expected.sequence);
  for (const { table, key, row } of expected.reads) expect(client.get(table, key)).toEqual(row);
  const retry = { ...randomFields(new Random(1), EVENT), id: "kept-id" };
  expect(client.push("Payment", retry)).toMatchObject({ idempotent_replay: true });
});

test("retained events and a backfill's switch read as they did when they were written", async () => {
  const expected = readDocument(new JsonReader().reset(readFileSync(pathIn("events-1", "expected.json"))));
  const dataDir = newDirectory();
  cpSync(pathIn("events-1", "data"), dataDir, { recursive: true });
  const client = await Client.open(dataDir, expected.at);
  onTestFinished(() => client.database.close());
  expect(await client.explain("All", "")).toEqual(expected);
  expect(expected).toMatchObject({ event_count: 45, served: expected.features });
});

test("between them, the committed snapshots hold every kind of state", async () => {
  const kinds = new Set();
  for (const folder of FOLDERS) {
    const directory = new DataDirectory(localDisk, dataPaths(pathIn(folder, "data")));
    const blocks = [];
    await readSnapshot(directory, (await directory.snapshots.positions())[0], (block) => blocks.push(block));
    const { stores } = JSON.parse(Buffer.from(blocks[0]));
    for (const { kind } of stores.flatMap((store) => store.blocks.flat(2))) kinds.add(kind);
  }
  expect([...OPERATORS.values()].map(({ state }) => state.id).filter((id) => !kinds.has(id))).toEqual([]);
});
