import * as fc from "fast-check";
import { pack } from "msgpackr";
import { expect, test } from "vitest";
import { Opcode } from "../../src/codec/frame.js";
import { frame, payer, payment, PIPELINE, request, serve } from "./wire.js";

const COMMANDS = [
  ["/register", Opcode.Register, PIPELINE],
  ["/push", Opcode.Push, payment("a", { id: "i", note: "é\n" })],
  ["/push-sync", Opcode.PushSync, { ...payment("a"), get: ["Payer"], read: "before", fill: true }],
  ["/push-batch", Opcode.PushBatch, { event: "Payment", bodies: [{ user: "a" }, { user: "b", note: null }] }],
  ["/get", Opcode.Get, { ...payer(["a"]), features: ["count"] }],
  ["/batch_get", Opcode.BatchGet, { requests: [payer("a"), payer(-1.5e3)], fill: true }],
  ["/erase", Opcode.Erase, { column: "user", value: "a" }],
  ["/push-batch/Payment", Opcode.GetKeysFeatures, { keys: ["a"], features: ["count"] }],
] as const;

const syntax = fc.constantFrom(...Buffer.from('{}[]",:\\-.e0n %\r\n'));
const edit = fc.tuple(
  fc.noBias(fc.nat(9999)),
  fc.nat(2),
  fc.array(fc.oneof(syntax, fc.nat(255)), { maxLength: 2 }),
);
const mutated = (originals) =>
  fc
    .tuple(fc.constantFrom(...originals), fc.array(edit, { minLength: 1, maxLength: 3 }))
    .map(([[bytes, wrap], edits]) => {
      const list = [...bytes];
      for (const [at, removed, added] of edits) list.splice(at % (list.length + 1), removed, ...added);
      return wrap(Buffer.from(list));
    });

function expectAnswer({ opcode, status, code }) {
  if (opcode === Opcode.Error || status >= 400) expect(code).toMatch(/^(?!internal_error)[a-z_0-9]+$/);
}

test("a mutated payload succeeds or gets a code, and the connection stays in step", async () => {
  const client = await (await serve()).tcp();
  const originals = COMMANDS.flatMap(([, opcode, body]) => [
    [Buffer.from(JSON.stringify(body)), (bytes) => frame(opcode, bytes)],
    [pack(body), (bytes) => frame(opcode, bytes, 2)],
  ]);
  const frames = await fc.sample(mutated(originals), { seed: 1, numRuns: 4000 });
  client.send(...frames, frame(Opcode.Ping));
  const replies = await client.take(frames.length + 1);
  replies.forEach(expectAnswer);
  expect(replies[frames.length].body).toHaveProperty("server_version");
});

test.each([
  ["tcp", COMMANDS.map(([, opcode, body]) => frame(opcode, body))],
  ["http", COMMANDS.map(([path, , body]) => request(`POST ${path}`, body))],
])("a request mutated anywhere is answered over %s, and the server stays up", async (transport, requests) => {
  const server = await serve();
  const originals = requests.map((bytes) => [bytes, (same) => same]);
  for (const bytes of await fc.sample(mutated(originals), { seed: 2, numRuns: 250 })) {
    const client = await server[transport]();
    client.socket.end(bytes);
    const replies = await client.rest();
    expect(replies, bytes.toString("latin1")).not.toEqual([]);
    replies.forEach(expectAnswer);
  }
  expect((await server.call("POST /ping")).status).toBe(200);
});
