import { setImmediate as nextTurn } from "node:timers/promises";
import { pack, unpack } from "msgpackr";
import { describe, expect, test } from "vitest";
import { Opcode } from "../../src/codec/frame.js";
import { dataPaths } from "../../src/storage/directory.js";
import { newDirectory } from "../storage/servers.js";
import { frame, framesIn, payer, payment, PIPELINE, request, serve } from "./wire.js";

const durable = () => serve({ paths: dataPaths(newDirectory()), testMode: true });

/** Each opcode once: its payload, the reply's opcode, and part of the reply. */
const SCRIPT = [
  [Opcode.Ping, "", Opcode.Ping, { registry_version: 1 }],
  [Opcode.Auth, { token: "any" }, Opcode.Auth, { authenticated: true }],
  [Opcode.Register, PIPELINE, Opcode.Register, { status: "ok" }],
  [Opcode.Pipeline, "", Opcode.Pipeline, PIPELINE],
  [Opcode.Push, payment("a"), Opcode.Push, { idempotent_replay: false }],
  [Opcode.PushSync, payment("a"), Opcode.PushSync, { idempotent_replay: false }],
  [Opcode.PushBatch, { event: "Payment", bodies: [{ user: "a" }] }, Opcode.PushBatch, { count: 1 }],
  [0x0030, "", Opcode.Error, { error: { code: "unknown_op", status: 400 } }],
  [0x8020, ["count", "a"], Opcode.Error, { error: { code: "unknown_op" } }],
  [Opcode.Snapshot, {}, Opcode.Snapshot, { snapshot: true }],
  [Opcode.Get, payer("a"), Opcode.Result, { count: 3 }],
  [Opcode.GetKeys, { feature: "count", keys: ["a"] }, Opcode.Result, { a: { count: 3 } }],
  [Opcode.GetKeysFeatures, { features: ["count"], keys: ["a"] }, Opcode.Result, { a: { count: 3 } }],
  [Opcode.BatchGet, { requests: [payer("a")] }, Opcode.Result, { results: [{ count: 3 }] }],
  [Opcode.Erase, { column: "user", value: "a" }, Opcode.Erase, { erased: 1 }],
  [Opcode.Reset, {}, Opcode.Result, { reset: true }],
];
const REQUESTS = Buffer.concat(SCRIPT.map(([opcode, payload]) => frame(opcode, payload)));
const REPLIES = SCRIPT.map(([, , opcode, body]) => ({ opcode, body }));

async function sendInPieces(client, bytes, size) {
  for (let at = 0; at < bytes.length; at += size) {
    client.send(bytes.subarray(at, at + size));
    await nextTurn();
  }
  client.socket.end();
}

describe("frames", () => {
  test.each([1, 13, 1e6])(
    "every opcode is answered in order, sent %i bytes at a time and half-closed",
    async (size) => {
      const client = await (await durable()).tcp();
      await sendInPieces(client, REQUESTS, size);
      expect(await client.rest()).toMatchObject(REPLIES);
    },
  );

  test("/frames answers the same, and a request behind it sees its effect", async () => {
    const client = await (await durable()).http();
    client.send(request("POST /frames", REQUESTS), request("POST /get", payer("a")));
    const [frames, read] = await client.take(2);
    expect(framesIn(frames.raw)).toMatchObject(REPLIES);
    expect(read.code).toBe("unknown_table");
  });

  test("a MessagePack read gets a MessagePack row", async () => {
    const client = await (await serve()).tcp();
    await client.ask(frame(Opcode.Push, pack(payment("a")), 2));
    expect(unpack((await client.ask(frame(Opcode.Get, pack(payer("a")), 2))).raw).count).toBe(1);
    expect((await client.ask(frame(Opcode.Get, payer("a"), 9))).code).toBe("unsupported_content_type");
  });

  test.each([
    ["a length below 3", Buffer.from([0, 0, 0, 2, 0, 0])],
    ["input that ends inside a frame", frame(Opcode.Get, payer("a")).subarray(0, 9)],
  ])("%s gets frame_error after the earlier acks", async (_, bad) => {
    const server = await durable();
    const bytes = Buffer.concat([frame(Opcode.Push, payment("a")), bad]);
    const client = await server.tcp();
    client.socket.end(bytes);
    const expected = [{ opcode: Opcode.Push }, { code: "frame_error" }];
    expect(await client.rest()).toMatchObject(expected);
    expect(framesIn((await server.call("POST /frames", bytes)).raw)).toMatchObject(expected);
  });
});

describe("HTTP", () => {
  const chunked = (line, ...parts) =>
    request(line, `${parts.map((part) => `${part.length.toString(16)}\r\n${part}\r\n`).join("")}0\r\n\r\n`, {
      "Content-Length": undefined,
      "Transfer-Encoding": "chunked",
    });

  test.each([1, 1e6])(
    "pipelined requests run in order, sent %i bytes at a time and half-closed",
    async (size) => {
      const client = await (await durable()).http();
      const read = request("GET /get/count/a");
      const push = request("POST /push", payment("a"));
      const requests = [push, read, chunked("POST /push/Payment", '{"us', 'er":"a"}'), read, push, read];
      await sendInPieces(client, Buffer.concat(requests), size);
      const seen = (await client.rest()).map(({ status, body }) => body.value ?? status);
      expect(seen).toEqual([200, 1, 200, 2, 200, 3]);
    },
  );

  test("Connection: close is answered and then honoured", async () => {
    const client = await (await durable()).http();
    client.send(request("POST /push", payment("a"), { Connection: "close" }));
    expect(await client.rest()).toMatchObject([{ status: 200, headers: { connection: "close" } }]);
  });

  test("Expect: 100-continue is told to go on, or refused before it sends its body", async () => {
    const client = await (await serve()).http();
    const head = (length) =>
      request("POST /push/Payment", "", { Expect: "100-continue", "Content-Length": length });
    expect((await client.ask(head(12))).status).toBe(100);
    expect((await client.ask('{"user":"a"}')).status).toBe(200);
    expect(await client.ask(head(5e6))).toMatchObject({ status: 413, code: "body_too_large" });
  });

  test.each([
    ["a line that is not HTTP", "hello\r\n\r\n", 400],
    [
      "a bad chunk",
      request("POST /push", "zz\r\n", { "Content-Length": undefined, "Transfer-Encoding": "chunked" }),
      400,
    ],
    ["a body cut short", request("POST /push", "{", { "Content-Length": 9 }), 400],
    ["a huge head", request("POST /ping", "", { Padding: "x".repeat(17_000) }), 431],
  ])("%s is refused, after the ack of the push before it", async (_, bad, status) => {
    const client = await (await durable()).http();
    client.send(request("POST /push", payment("a")), bad);
    client.socket.end();
    expect(await client.rest()).toMatchObject([{ status: 200 }, { status, code: "http_protocol_error" }]);
  });

  test("paths are percent-decoded, and lose their query and trailing slashes", async () => {
    const { call } = await serve();
    await call("POST /push/%50ayment/?x=1", { user: "å b/c?%" });
    expect((await call("GET /get/count/%C3%A5%20b/c%3F%25")).body).toEqual({ value: 1 });
    expect(await call("GET /get/count/100%")).toMatchObject({ status: 400, code: "invalid_request" });
  });

  test("an unknown route, a wrong method and a wrong media type each have a code", async () => {
    const { call } = await serve();
    expect(await call("POST /nowhere")).toMatchObject({ status: 404, code: "not_found" });
    expect(await call("GET /push")).toMatchObject({ status: 405, headers: { allow: "post" } });
    const register = (type) => call("POST /register", PIPELINE, { "Content-Type": type });
    expect((await register("text/plain")).code).toBe("unsupported_media_type");
    expect((await register("application/x-www-form-urlencoded")).status).toBe(200);
  });
});
