import { expect, test } from "vitest";
import { payer, payment, serve } from "../../../test/server/wire.js";
import { Tokens } from "../access.js";
import { ENDPOINTS } from "./endpoints.js";

const [ANY, READERS, WRITERS] = ["read write admin", "read admin", "write admin"];
const REQUESTS = {
  status: [{ since: 0 }, ANY],
  pipeline: [{}, ANY],
  sizes: [{}, READERS],
  keys: [{ table: "Payer", cursor: [0, 0], limit: 5 }, READERS],
  get: [payer(["secret"]), READERS],
  explain: [{ ...payer(["secret"]), limit: 1 }, READERS],
  try: [payment("secret"), WRITERS],
};

test("each request needs its scope, and a token that may only write learns nothing of any entity", async () => {
  expect([...ENDPOINTS.keys()]).toEqual(Object.keys(REQUESTS).map((name) => `/api/${name}`));
  const server = await serve({ tokens: new Tokens({ read: ["read"], write: ["write"], admin: ["admin"] }) });
  for (const token of ["admin", "read", "write", "wrong", undefined]) {
    for (const [name, [body, allowed]] of Object.entries(REQUESTS)) {
      const reply = await server.admin(`POST /api/${name}`, body, {
        Authorization: token && `Bearer ${token}`,
      });
      const denial = [401, 403].includes(reply.status) ? reply.status : undefined;
      expect(denial, `${name} with ${token}`).toBe(
        allowed.includes(token) ? undefined : ANY.includes(token) ? 403 : 401,
      );
      if (token === "write") expect(String(reply.raw)).not.toMatch(/secret|activity|effects/);
    }
  }
});

test("with no tokens, a foreign origin or host can neither read nor push, and a GET does nothing", async () => {
  const server = await serve();
  const attempts = [
    ["POST", { Origin: "http://other.example" }, "forbidden_origin"],
    ["POST", { Origin: "null" }, "forbidden_origin"],
    ["POST", { Origin: "http://rebound.example:8090", Host: "rebound.example:8090" }, "forbidden_host"],
    ["GET", {}, "method_not_allowed"],
  ] as const;
  for (const [name, [body]] of Object.entries(REQUESTS))
    for (const [method, headers, code] of attempts)
      expect((await server.admin(`${method} /api/${name}`, body, headers)).code).toBe(code);
  expect(server.commands.traffic.events).toBe(0);
});

test("a bad request is refused with its place", async () => {
  const { admin } = await serve();
  const errorOf = async (name, body) => (await admin(`POST /api/${name}`, body)).body.error;
  const page = REQUESTS.keys[0];
  expect(await errorOf("keys", { ...page, limit: 1e6 })).toMatchObject({
    code: "invalid_request",
    path: "limit",
  });
  expect(await errorOf("keys", { ...page, cursor: [0, -1] })).toMatchObject({ path: "cursor.1" });
  expect(await errorOf("keys", { ...page, table: "Nope" })).toMatchObject({ code: "unknown_table" });
  expect(await errorOf("get", "{")).toMatchObject({ code: "invalid_json_body" });
  expect(await errorOf("try", payment(7))).toMatchObject({ code: "invalid_event", path: "user" });
  expect(await errorOf("try", { event: "Nope", data: {} })).toMatchObject({ code: "event_not_found" });
  expect((await admin("POST /api/keys", { ...page, cursor: [9, 2 ** 30] })).body.keys).toEqual([]);
  expect((await admin("GET /assets/../../../package.json")).code).toBe("not_found");
});

test("no other push comes between a tried event's before and after", async () => {
  const { admin } = await serve();
  const replies = await Promise.all(Array.from({ length: 20 }, () => admin("POST /api/try", payment("a"))));
  const steps = replies.map(({ body }) => [body.effects[0].before.count, body.effects[0].after.count]);
  expect(steps.sort((a, b) => a[0] - b[0])).toEqual(replies.map((_, index) => [index, index + 1]));
});
