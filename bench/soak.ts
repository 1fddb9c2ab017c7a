/**
 * Long runs, started by hand after `npm run build`: `npx jiti bench/soak.ts keys|state|churn [SCALE]`.
 * Each prints its figures, and fails unless the server holds exactly what it was sent. A scale below 1
 * shortens a run, to try it out.
 */
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { type RunningServer, startServer } from "../scripts/servers.js";
import { directoryBytes, metric, withDataDir } from "./data-dir.js";
import { post, residentBytes } from "./server.js";
import { formatFigure } from "./table.js";
import { eventNode, type Features, tableNode } from "./workloads/workload.js";

const [mode, scale = "1"] = process.argv.slice(2);
const scaled = (count: number) => Math.round(count * Number(scale));
const mebibytes = (bytes: number) => `${formatFigure(bytes / 2 ** 20)} MiB`;
const ENTITIES = 'freshet_table_entities{table="Item"}';
const DEDUPE_IDS = 'freshet_dedupe_ids{event="Touch"}';
const CHECKED_KEYS = 100_000;

interface Load {
  features: Features;
  /** Further members of the event's node. */
  settings?: object;
  /** The text of the one event that entity `index` gets, and what its features then are. */
  text(index: number): string;
  row(text: string): object;
}

async function register(server: RunningServer, { features, settings }: Load): Promise<void> {
  const nodes = [
    { ...eventNode("Touch", { id: "str", text: "str" }), ...settings },
    tableNode("Item", "Touch", ["id"], features),
    tableNode("All", "Touch", [], { events: ["count"] }),
  ];
  await post(server, "/register", { nodes });
}

async function push(server: RunningServer, load: Load, from: number, to: number): Promise<void> {
  const bodies = Array.from({ length: to - from }, (_, i) => ({
    id: `item_${from + i}`,
    text: load.text(from + i),
  }));
  await post(server, "/push-batch", { event: "Touch", bodies });
}

/** Checks the count of all events, and the rows of keys spread evenly from `from` up to `count`. */
async function verify(server: RunningServer, load: Load, from: number, count: number): Promise<void> {
  assert.deepEqual(await post(server, "/get", { table: "All", key: "" }), { events: count });
  const step = Math.ceil((count - from) / CHECKED_KEYS);
  for (let index = count - 1; index >= from;) {
    const indexes: number[] = [];
    for (; index >= from && indexes.length < 500; index -= step) indexes.push(index);
    const requests = indexes.map((each) => ({ table: "Item", key: `item_${each}` }));
    const results = indexes.map((each) => load.row(load.text(each)));
    assert.deepEqual(await post(server, "/batch_get", { requests }), { results });
  }
}

async function timed<T>(what: string, work: () => Promise<T>): Promise<T> {
  const startMs = performance.now();
  const result = await work();
  console.log(`${what}: ${formatFigure((performance.now() - startMs) / 1000)} s`);
  return result;
}

/** Fills a server with `count` entities, takes a snapshot, kills it and starts it again. */
async function fillAndRestart(dataDir: string, load: Load, count: number, batch: number): Promise<number> {
  async function measure(server: RunningServer): Promise<number> {
    assert.equal(await metric(server, ENTITIES), count);
    await verify(server, load, 0, count);
    const stateBytes = await metric(server, "freshet_memory_bytes");
    console.log(`  state ${mebibytes(stateBytes)}, resident ${mebibytes(residentBytes(server.pid))}`);
    return stateBytes;
  }

  const first = await startServer("freshet", { dataDir });
  await register(first, load);
  let sent = 0;
  const send = async () => {
    while (sent < count) await push(first, load, sent, (sent = Math.min(count, sent + batch)));
  };
  await timed(`push ${count.toLocaleString("en-US")} keys`, () => Promise.all([send(), send()]));
  await measure(first);
  await timed("snapshot", () => post(first, "/snapshot", {}));
  const snapshotBytes = await metric(first, "beava_snapshot_last_bytes");
  console.log(`  snapshot ${mebibytes(snapshotBytes)}, directory ${mebibytes(directoryBytes(dataDir))}`);
  await first.stop("SIGKILL");
  const second = await timed("restart", () => startServer("freshet", { dataDir }));
  return measure(second).finally(() => second.stop("SIGKILL"));
}

async function keys(dataDir: string): Promise<void> {
  const load: Load = {
    features: { count: ["count"], last: ["last", { field: "text" }] },
    text: (index) => index.toString(36),
    row: (text) => ({ count: 1, last: text }),
  };
  await fillAndRestart(dataDir, load, scaled(20_000_000), 10_000);
}

async function state(dataDir: string): Promise<void> {
  const field = { field: "text" };
  const load: Load = {
    features: {
      first: ["first", field],
      last: ["last", field],
      first_n: ["first_n", { ...field, n: 2 }],
      last_n: ["last_n", { ...field, n: 2 }],
    },
    text: (index) => `${index},`.repeat(500).slice(0, 1000),
    row: (text) => ({ first: text, last: text, first_n: [text], last_n: [text] }),
  };
  const stateBytes = await fillAndRestart(dataDir, load, scaled(1_150_000), 1000);
  assert(stateBytes > scaled(2 ** 32), "the state is smaller than was meant");
}

/** Every event has a new key and a new dedupe id, and both expire after ten seconds. */
async function churn(dataDir: string): Promise<void> {
  const [perSecond, batch, lifeSeconds, reports] = [10_000, 500, 10, 10];
  const load: Load = {
    features: { count: ["count", { window: "1m" }], last: ["last", { field: "text" }] },
    settings: { cold_after: `${lifeSeconds}s`, dedupe_key: "id", dedupe_window: `${lifeSeconds}s` },
    text: (index) => String(index).padEnd(20 + (index % 80), "."),
    row: (text) => ({ count: 1, last: text }),
  };
  const server = await startServer("freshet", { dataDir });
  await register(server, load);
  const startMs = performance.now();
  const residents: number[] = [];
  let sent = 0;
  for (let report = 1; report <= reports; report++) {
    while (sent < (scaled(600) * perSecond * report) / reports) {
      await sleep(Math.max(0, startMs + (sent / perSecond) * 1000 - performance.now()));
      await push(server, load, sent, (sent += batch));
    }
    residents.push(residentBytes(server.pid));
    console.log(
      `${Math.round((performance.now() - startMs) / 1000)} s: ${sent} keys sent,`,
      `${await metric(server, ENTITIES)} entities, ${await metric(server, DEDUPE_IDS)} dedupe ids,`,
      `state ${mebibytes(await metric(server, "freshet_memory_bytes"))},`,
      `resident ${mebibytes(residents.at(-1)!)}, directory ${mebibytes(directoryBytes(dataDir))}`,
    );
  }
  await verify(server, load, sent - perSecond, sent);
  const evicted = () => metric(server, "beava_cold_entity_evictions_total");
  for (let second = 0; second < 3 * lifeSeconds && (await evicted()) < sent; second++) await sleep(1000);
  assert.deepEqual([await evicted(), await metric(server, ENTITIES)], [sent, 0]);
  await server.stop("SIGKILL");
  const growth = Math.max(...residents.slice(reports / 2)) / Math.max(...residents.slice(0, reports / 2));
  console.log(`highest resident memory, second half over first: ${growth.toFixed(2)}`);
  assert(growth < 1.15, "memory is not flat");
}

const run = new Map(Object.entries({ keys, state, churn })).get(mode);
assert(run !== undefined && Number(scale) > 0, "usage: soak.ts keys|state|churn [SCALE]");
// Exiting, unlike dying of the signal, stops the server and removes its data.
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(1));
await withDataDir(run);
console.log("verified");
