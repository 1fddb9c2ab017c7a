import { once } from "node:events";
import { connect } from "node:net";
import { describe, expect, test } from "vitest";
import { Opcode } from "../../src/codec/frame.js";
import { Tokens } from "../../src/server/access.js";
import { selfSigned } from "./certificate.js";
import { clientsOf, frame, framesIn, payer, payment, PIPELINE, request, serve } from "./wire.js";

const tokens = new Tokens({ read: ["read", "both"], write: ["write", "both"], admin: ["admin"] });
const bearer = (token) => ({ Authorization: token && `Bearer ${token}` });
const [ANY, READERS, WRITERS] = ["read write both admin", "read both admin", "write both admin"];

/** The route, the opcode and the body of a command, and the tokens that may send it. */
const COMMANDS = [
  ["POST /ping", Opcode.Ping, {}, ANY],
  ["GET /pipeline", Opcode.Pipeline, "", ANY],
  ["POST /push", Opcode.Push, payment("a"), WRITERS],
  ["POST /push-sync", Opcode.PushSync, payment("a"), WRITERS],
  ["POST /push", Opcode.Push, { ...payment("a"), get: ["Payer"] }, "both admin"],
  ["POST /push-batch", Opcode.PushBatch, { event: "Payment", bodies: [{ user: "a" }] }, WRITERS],
  ["POST /push/Payment", undefined, { user: "a" }, WRITERS],
  ["POST /push-batch/Payment", undefined, [{ user: "a" }], WRITERS],
  ["POST /get", Opcode.Get, payer("a"), READERS],
  ["GET /get/count/a", undefined, "", READERS],
  ["POST /batch_get", Opcode.BatchGet, { requests: [] }, READERS],
  [undefined, Opcode.GetKeys, { feature: "count", keys: [] }, READERS],
  [undefined, Opcode.GetKeysFeatures, { features: [], keys: [] }, READERS],
  ["POST /register", Opcode.Register, PIPELINE, "admin"],
  ["POST /erase", Opcode.Erase, { column: "user", value: "b" }, "admin"],
  ["POST /snapshot", Opcode.Snapshot, {}, "admin"],
  ["POST /reset", Opcode.Reset, {}, "admin"],
];

const verdict = ({ code }) => (code === "unauthorized" || code === "forbidden" ? code : "allowed");

describe.each([
  ["in the clear", undefined],
  ["over TLS", selfSigned()],
])("%s", (_, tls) => {
  test.each([undefined, "wrong", "read", "write", "both", "admin"])(
    "the token %s has its scopes and no more",
    async (token) => {
      const server = await serve({ tokens, tls });
      const isKnown = ANY.split(" ").includes(token);
      const expected = (holders) =>
        holders.split(" ").includes(token) ? "allowed" : isKnown ? "forbidden" : "unauthorized";
      const [tcp, http] = [await server.tcp(), await server.http()];
      if (token) expect(verdict(await tcp.ask(frame(Opcode.Auth, { token })))).toBe(expected(ANY));
      for (const [line, opcode, body, holders] of COMMANDS) {
        const replies = line ? [await http.ask(request(line, body, bearer(token)))] : [];
        if (opcode !== undefined) {
          const framed = await http.ask(request("POST /frames", frame(opcode, body), bearer(token)));
          replies.push(await tcp.ask(frame(opcode, body)), framed.body ? framed : framesIn(framed.raw)[0]);
        }
        for (const reply of replies)
          expect(verdict(reply), JSON.stringify([line, opcode])).toBe(expected(holders));
      }
      for (const path of ["/metrics", "/registry"])
        expect(verdict(await server.admin(`GET ${path}`, "", bearer(token)))).toBe(expected(READERS));
      expect([(await server.admin("GET /ready")).status, (await server.call("GET /health")).status]).toEqual([
        200, 200,
      ]);
      expect(server.commands.traffic.events > 0).toBe(expected(WRITERS) === "allowed");
    },
  );
});

test("Basic takes the token as the password, and a failed auth frame takes a connection's rights away", async () => {
  const server = await serve({ tokens });
  expect((await server.call("POST /ping", "", { Authorization: `Basic ${btoa(":read")}` })).status).toBe(200);
  expect((await server.call("POST /ping")).headers["www-authenticate"]).toContain("bearer");
  const client = await server.tcp();
  client.send(...["admin", "wrong"].flatMap((token) => [frame(Opcode.Auth, { token }), frame(Opcode.Ping)]));
  expect((await client.take(4)).map(verdict)).toEqual(["allowed", "allowed", "unauthorized", "unauthorized"]);
});

test("a TCP client that never authenticates gets only the stall timeout", async () => {
  const client = await (await serve({ tokens, stallTimeoutMs: 50 })).tcp();
  expect(await client.rest()).toMatchObject([{ code: "client_stalled" }]);
});

test("TLS listeners answer no plain text, and shutdown does not wait for a handshake", async () => {
  const server = await serve({ tls: selfSigned() });
  const silent = connect(server.tcpPort, "127.0.0.1").resume();
  const plain = clientsOf(server);
  expect(await plain.call("POST /ping")).toBeUndefined();
  expect(await plain.admin("GET /health")).toBeUndefined();
  expect(await (await plain.tcp()).ask(frame(Opcode.Ping))).toBeUndefined();
  await Promise.all([once(silent, "close"), server.close()]);
});

test.each([
  [{ Origin: "https://other.example" }, "forbidden_origin"],
  [{ Origin: "null" }, "forbidden_origin"],
  [{ Origin: "http://localhost:3000" }, "forbidden_origin"],
  [{ Host: "other.example", Origin: "http://other.example" }, "forbidden_host"],
  [{ Host: "localhost.other.example" }, "forbidden_host"],
  [{ Host: "127.0.0.1.other.example:80" }, "forbidden_host"],
  [{ Origin: "http://localhost" }, undefined],
  [{ Host: "[::1]:8080" }, undefined],
])("an open local server answers %j with the error %s", async (headers, code) => {
  const server = await serve();
  expect((await server.call("POST /push", payment("a"), headers)).code).toBe(code);
  expect((await server.admin("GET /registry", "", headers)).code).toBe(code);
  expect(server.commands.traffic.events).toBe(code ? 0 : 1);
});

test("a server with tokens answers to any name", async () => {
  const { call } = await serve({ tokens });
  expect((await call("POST /ping", "", { Host: "features.example", ...bearer("read") })).status).toBe(200);
});
