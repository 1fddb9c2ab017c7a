/**
 * Made the `data` directory beside it: `npx jiti test/storage/format-1/generate.ts DIR` writes DIR/data and
 * DIR/expected.json. The committed files stand for what users have on disk, so they are never made again: a new
 * kind of state, or a new format, gets a folder of its own.
 */
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Format, Opcode } from "../../../src/codec/frame.js";
import { encodeJson } from "../../../src/codec/tree.js";
import { Internal, requestFrame } from "../../../src/engine/command.js";
import { Random, randomFields } from "../../model/index.js";
import { Client } from "../client.js";
import {
  BLOOM,
  EVENT,
  everyOperator,
  pushMany,
  pushSome,
  sketches,
  START,
  tableOf,
  USERS,
} from "../every-state.js";

const [folder] = process.argv.slice(2);
const client = await Client.open(join(folder, "data"), START);
const random = new Random(1);
const body = (fields) => ({ ...randomFields(random, EVENT), id: null, ...fields });
const register = (more) => {
  const user = tableOf("User", ["user"], { ...everyOperator(1), ...BLOOM, ...sketches("forever"), ...more });
  const pair = tableOf("Pair", ["user", "account"], { events: { op: "count" } });
  client.register({ nodes: [EVENT, user, pair, tableOf("All", [], { total: { op: "count" } })] });
};
const added = { added: { op: "count", params: { window: "1h" } } };

register({});
pushSome(client, 1, 60);
pushMany(client, 2);
register(added);
pushSome(client, 3, 20);
client.push("Payment", body({ user: "erased-before" }));
client.push("Payment", body({ user: "erased-after", id: "kept-id" }));
// The snapshot after an erasure takes all older files with it.
client.request(Opcode.Erase, { column: "user", value: "erased-before" });
await client.database.snapshot();

// The log's tail has each form of command, but for a reset.
register({ ...added, late: { op: "first_seen" } });
pushSome(client, 4, 3);
client.request(Opcode.PushSync, { event: "Payment", body: body({ user: "u1" }) }, Format.Msgpack);
client.pushBatch("Payment", [body({ user: "u1" }), body({ user: "u2" })]);
for (const [opcode, payload] of [
  [Internal.PushFields, body({ user: "u1" })],
  [Internal.PushList, [body({ user: "u2" })]],
]) {
  const frame = requestFrame(opcode, encodeJson(payload), Format.Json, "Payment");
  client.database.write(frame, 0, frame.length);
}
client.request(Opcode.Erase, { column: "user", value: "erased-after" });
await client.database.store.log.close();
for (const name of ["wal", "snapshots"]) rmSync(join(folder, "data", name, "lock"));

const requests = [
  ...[...USERS, "erased-before", "erased-after"].map((key) => ({ table: "User", key })),
  { table: "Pair", key: ["u1", 42] },
  { table: "All", key: "" },
];
const reads = requests.map((request) => ({ ...request, row: client.request(Opcode.Get, request) }));
const { sequence, version } = client.engine;
writeFileSync(join(folder, "expected.json"), encodeJson({ time: client.now, sequence, version, reads }));
