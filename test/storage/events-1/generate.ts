/**
 * Wrote this folder, with `npx jiti test/storage/events-1/generate.ts`: retained events with every kind of value, a
 * snapshot with a staged backfill, and its switch in the log. Later releases must read it, so never write it again.
 */
import { rmSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { Format } from "../../../src/codec/frame.js";
import { encodeJson } from "../../../src/codec/tree.js";
import { Random, randomFields, times } from "../../model/index.js";
import { Client } from "../client.js";
import { EVENT, START, tableOf } from "../every-state.js";

const pathOf = (name) => fileURLToPath(new URL(name, import.meta.url));
const random = new Random(1);
const event = { ...EVENT, dedupe_key: null, keep_events_for: "forever" };
const nodes = (agg) => [event, tableOf("All", [], { count: { op: "count" }, ...agg })];

const client = await Client.open(pathOf("data"), START);
client.format = Format.Msgpack;
const push = () =>
  client
    .at(client.now + random.int(0, 1000))
    .push("Payment", randomFields(random, event, { nonFinite: true }));
client.register({ nodes: nodes({}) });
times(40, push);
await client.backfill({ nodes: nodes({ users: { op: "n_unique", params: { field: "user" } } }) });
times(5, push);
writeFileSync(pathOf("expected.json"), encodeJson(await client.explain("All", "")));
await client.database.close();
for (const directory of ["wal", "snapshots"]) rmSync(pathOf(`data/${directory}/lock`));
