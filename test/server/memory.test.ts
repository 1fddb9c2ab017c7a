import { expect, test } from "vitest";
import { PAYMENT, table } from "../storage/servers.js";
import { payer, payment, request, serve, until } from "./wire.js";

const LIMIT = 8 << 20;
/** Long keys reach the limit in few events. */
const long = (index) => String(index).padEnd(400, "-");
const COUNTER = table("Payer", ["user"], { count: { op: "count" } });

/** Pushes batches of 500 until one is refused, and returns how many events were taken. */
async function fill(server, eventAt) {
  const client = await server.http();
  for (let taken = 0; taken < 1e6; taken += 500) {
    const batch = Array.from({ length: 500 }, (_, index) => eventAt(taken + index));
    const reply = await client.ask(request("POST /push-batch/Payment", batch));
    if (reply.status === 200) continue;
    expect(reply).toMatchObject({ status: 507, code: "memory_limit" });
    return taken;
  }
  throw new Error("nothing was refused");
}

async function limited(nodes, options = {}) {
  const server = await serve({ memoryBytesMax: LIMIT, prepare: undefined, ...options });
  expect((await server.call("POST /register", { nodes })).status).toBe(200);
  return server;
}

test("at the limit nothing is dropped or half applied, and pushes that need no memory go on", async () => {
  const server = await limited([PAYMENT, COUNTER]);
  const taken = await fill(server, (index) => ({ user: long(index) }));
  const metrics = await server.metrics();
  expect(metrics).toMatchObject({ beava_entity_count_resident: taken, freshet_events_total: taken });
  expect(metrics.freshet_memory_bytes / LIMIT).toBeGreaterThanOrEqual(1);
  expect(metrics.freshet_memory_bytes / LIMIT).toBeLessThan(1.1);
  expect((await server.call("POST /push-batch/Payment", [{ user: long(0) }, { user: "new" }])).status).toBe(
    507,
  );
  expect((await server.call("POST /push", payment(long(0)))).status).toBe(200);
  expect((await server.call("POST /get", payer(long(0)))).body).toEqual({ count: 2 });
});

test("dedupe ids count, a retry is still recognised, and writes resume when the ids expire", async () => {
  let now = 1e12;
  const server = await limited([PAYMENT, COUNTER], { clock: () => now });
  const taken = await fill(server, (index) => ({ user: "a", id: long(index) }));
  expect((await server.metrics())['freshet_dedupe_ids{event="Payment"}']).toBe(taken);
  expect((await server.call("POST /push", payment("a", { id: long(0) }))).body.idempotent_replay).toBe(true);
  now += 2 * 86_400_000;
  await until(async () =>
    expect((await server.call("POST /push", payment("a", { id: "new" }))).status).toBe(200),
  );
  expect((await server.call("POST /get", payer("a"))).body).toEqual({ count: taken + 1 });
});

test("writes resume after an erasure", async () => {
  const server = await limited([PAYMENT, table("Payer", ["user", "note"], { count: { op: "count" } })]);
  await fill(server, (index) => ({ user: "a", note: long(index) }));
  await server.call("POST /erase", { column: "user", value: "a" });
  await until(async () =>
    expect((await server.call("POST /push", payment("b", { note: "n" }))).status).toBe(200),
  );
});
