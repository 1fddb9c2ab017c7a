import { expect, test } from "vitest";
import { Opcode } from "../../src/codec/frame.js";
import { PAYMENT } from "../storage/servers.js";
import { frame, payer, payment, request, serve } from "./wire.js";

const MIB = 1 << 20;
const many = (length, item) => Array.from({ length }, (_, index) => item(index));
const padded = (size) => JSON.stringify(payment("a")).padEnd(size);
const nested = (depth) => `{"table":"Payer","key":"a","x":${"[".repeat(depth)}${"]".repeat(depth)}}`;
const events = (count) => ({ partial: true, nodes: many(count, (i) => ({ ...PAYMENT, name: `E${i}` })) });

test.each([
  ["body", "/push", padded, 4 * MIB, "body_too_large"],
  ["key", "/push", (size) => payment("k".repeat(size)), 4096, "value_too_large"],
  ["dedupe id", "/push", (size) => payment("a", { id: "k".repeat(size) }), 4096, "value_too_large"],
  ["kept string", "/push", (size) => payment("a", { note: "k".repeat(size) }), 65_536, "value_too_large"],
  ["nesting", "/get", nested, 64, "invalid_json_body"],
  [
    "push batch",
    "/push-batch/Payment",
    (count) => '{"user":"a"}\n'.repeat(count),
    100_000,
    "batch_too_large",
  ],
  [
    "read batch",
    "/batch_get",
    (count) => ({ requests: many(count, () => payer("b")) }),
    100_000,
    "batch_too_large",
  ],
  [
    "pipeline",
    "/register",
    (count) => ({ ...events(count), partial: false, dry_run: true }),
    1024,
    "invalid_registration",
  ],
])("a %s may reach its bound and not pass it", async (_, path, bodyOf, bound, code) => {
  const client = await (await serve()).http();
  const post = (size) => client.ask(request(`POST ${path}`, bodyOf(size)));
  expect((await post(bound + 1)).code).toBe(code);
  expect((await client.ask(request("POST /get", payer("a")))).body).toEqual({});
  expect((await post(bound)).status).toBe(200);
});

test("a chunked body is refused as it passes the bound, before it ends", async () => {
  const client = await (await serve({ payloadBytesMax: 1000 })).http();
  const headers = { "Content-Length": undefined, "Transfer-Encoding": "chunked" };
  expect((await client.ask(request("POST /push", `fffff\r\n${padded(1001)}`, headers))).code).toBe(
    "body_too_large",
  );
});

test("a frame may reach its bound, and a longer one is refused on its length alone", async () => {
  const client = await (await serve()).tcp();
  expect((await client.ask(frame(Opcode.Push, padded(4 * MIB)))).opcode).toBe(Opcode.Push);
  client.send(frame(Opcode.Push, padded(4 * MIB + 1)).subarray(0, 4));
  expect(await client.rest()).toMatchObject([
    { body: { error: { code: "frame_too_large", limit: 4 * MIB + 3 } } },
  ]);
});

test("deep MessagePack, too many pairs and too large a reply are refused, and the connection goes on", async () => {
  const client = await (await serve()).tcp();
  client.send(
    frame(Opcode.Push, payment("a", { note: "n".repeat(60_000) })),
    frame(Opcode.GetKeys, Buffer.alloc(MIB, 0x91), 2),
    frame(Opcode.GetKeys, { feature: "count", keys: many(10_001, String) }),
    frame(Opcode.BatchGet, { requests: many(50_000, () => payer("a")) }),
    frame(Opcode.Ping),
  );
  const codes = (await client.take(5)).map(({ code }) => code);
  expect(codes).toEqual([undefined, "invalid_json_body", "batch_too_large", "reply_too_large", undefined]);
});
