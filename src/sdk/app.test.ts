/** What every form of `App` must do alike. */
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { startServer } from "../../scripts/servers.js";
import * as bv from "./index.js";

const Payment = bv.event("Payment", {
  user_id: bv.str(),
  status: bv.str(),
  amount: bv.f64(),
  device: bv.str().optional(),
});
const Payer = bv.table("Payer", Payment, { key: "user_id" }, (e) => ({
  payments: bv.count(),
  first_device: bv.first(e.device),
  has_paid: bv.hasSeen({ where: e.status.eq("ok") }),
  spent_1h: bv.sum(e.amount, { window: "1h", where: e.status.eq("ok") }),
}));
const Shop = bv.table("Shop", Payment, { key: [] }, (e) => ({
  last_amounts: bv.lastN(e.amount, { n: 1000 }),
}));
const EMPTY = { payments: 0, first_device: null, has_paid: false, spent_1h: null };

const payment = (changes = {}) => ({ user_id: "u1", status: "ok", amount: 10, ...changes });
const upTo = (length) => Array.from({ length }, (_, index) => index);
const failureOf = (promise) =>
  promise.then(
    () => expect.unreachable("the call succeeded"),
    (error) => error,
  );

let server, directory;
beforeAll(async () => {
  server = await startServer("freshet", { args: ["--test-mode"] });
  directory = await mkdtemp(join(tmpdir(), "freshet-"));
});
afterAll(() => Promise.all([server.stop(), rm(directory, { recursive: true })]));

describe.each([
  ["over TCP", () => bv.connect(server.tcpUrl)],
  ["over HTTP", () => bv.connect(server.httpUrl)],
  ["embedded in memory", () => bv.open()],
  ["embedded and durable", () => bv.open({ dataDir: directory })],
])("%s", (_, makeApp) => {
  let app;
  beforeEach(async () => {
    app = await makeApp();
    await app.reset();
    await app.register(Payer, Shop);
    return () => app.close();
  });

  describe("register", () => {
    test("pulls in the event and leaves other nodes alone", async () => {
      await app.push(Payment, payment());
      const Visit = bv.event("Visit", { page: bv.str() });
      const Page = bv.table("Page", Visit, { key: "page" }, () => ({ visits: bv.count() }));
      const { registryVersion } = await app.ping();
      const registration = await app.register([Page], { force: true });
      expect(registration.additive.map(({ name }) => name).toSorted()).toEqual(["Page", "Visit"]);
      expect(registration.registryVersion).toBe(registryVersion + 1);
      expect((await app.get(Payer, "u1")).payments).toBe(1);
      expect(await app.register(Page)).toMatchObject({ additive: [], alreadyPresent: ["Page", "Visit"] });
    });

    test("discards state only with force, and a dry run says what would go", async () => {
      await app.push(Payment, payment());
      const Changed = bv.table("Payer", Payment, { key: "status" }, () => ({ payments: bv.count() }));
      const { destructive, reset } = await app.register([Changed], { dryRun: true });
      expect(destructive).toContainEqual(expect.objectContaining({ kind: "key_cols_change" }));
      expect(reset).toContain("Payer.has_paid");
      expect(await failureOf(app.register(Changed))).toMatchObject({ code: "force_required", status: 409 });
      expect((await app.get(Payer, "u1")).payments).toBe(1);
      await app.register([Changed], { force: true, prune: true });
      expect(Object.keys((await app.pipeline()).tables)).toEqual(["Payer"]);
      expect(await app.get(Changed, "ok")).toEqual({ payments: 0 });
    });

    test("takes raw nodes, and hands on an event's options", async () => {
      const Tip = bv.event(
        "Tip",
        { id: bv.str() },
        { dedupeKey: "id", coldAfter: "1s", keepEventsFor: "1m" },
      );
      await app.register(Tip, { kind: "event", name: "Raw", schema: { fields: { id: "str" } } });
      const { nodes } = await app.pipeline();
      expect(nodes.map(({ name }) => name)).toContain("Raw");
      expect(nodes.find(({ name }) => name === "Tip")).toMatchObject({
        dedupe_key: "id",
        cold_after_ms: 1000,
        keep_events_for_ms: 60_000,
      });
    });
  });

  describe("reads", () => {
    test("reflect a push, and give an unseen entity its empty values", async () => {
      expect(await app.push(Payment, payment({ status: "declined", device: undefined }))).toEqual({
        duplicate: false,
      });
      await app.push(Payment, payment({ amount: 2.5, device: "phone" }));
      const row = { payments: 2, first_device: "phone", has_paid: true, spent_1h: 2.5 };
      expect(await app.get(Payer, "u1")).toEqual(row);
      expect(await app.get("Payer", "u1")).toEqual(row);
      expect(await app.get(Payer, "u1", { features: ["has_paid"] })).toEqual({ has_paid: true });
      expect(await app.get(Payer, "nobody")).toEqual(EMPTY);
      expect(await app.batchGet(Payer, ["nobody", "u1"])).toEqual([EMPTY, row]);
      expect(await app.batchGet(Payer, [])).toEqual([]);
      const requests = [
        [Shop, []],
        [Payer, "u1"],
      ];
      expect(await app.batchGet(requests)).toEqual([{ last_amounts: [10, 2.5] }, row]);
    });

    test("find keys of every type, whatever text they hold", async () => {
      const Hit = bv.event("Hit", {
        a: bv.str(),
        b: bv.str(),
        id: bv.bigint(),
        ok: bv.bool(),
        at: bv.datetime(),
      });
      const by = (name, key) => bv.table(name, Hit, { key }, () => ({ hits: bv.count() }));
      const [ByText, ById, ByAll] = [
        by("ByText", "a"),
        by("ById", "id"),
        by("ByAll", ["a", "b", "ok", "at"]),
      ];
      await app.register(ByText, ById, ByAll);
      const hit = { a: 'x|"é"\n😀', b: "y".repeat(40), id: 2n ** 63n - 1n, ok: true, at: new Date(5000) };
      await app.push(Hit, hit);
      const rows = await app.batchGet([
        [ByText, hit.a],
        [ById, hit.id],
        [ByAll, [hit.a, hit.b, true, hit.at]],
        [ById, hit.id - 1n],
        [ByAll, ["x", `${hit.a.slice(2)}|${hit.b}`, true, hit.at]],
      ]);
      expect(rows.map(({ hits }) => hits)).toEqual([1, 1, 1, 0, 0]);
    });

    test("fail with a code when the table, a feature or the key is wrong", async () => {
      const Newer = bv.table("Payer", Payment, { key: "user_id" }, () => ({ age: bv.age() }));
      expect(await failureOf(app.get("Nope", "u1"))).toMatchObject({ code: "unknown_table" });
      expect(await failureOf(app.get(Newer, "u1"))).toMatchObject({
        code: "feature_not_found",
        path: "Payer.age",
      });
      expect(await failureOf(app.get(Payer, undefined))).toMatchObject({ code: "key_parse_failure" });
      expect(await failureOf(app.get(Payer, null))).toMatchObject({ code: "key_parse_failure" });
      const requests = [
        [Payer, "u1"],
        ["Nope", "u1"],
      ];
      expect(await failureOf(app.batchGet(requests))).toMatchObject({
        code: "unknown_table",
        path: "requests[1]",
      });
    });
  });

  describe("pushes", () => {
    test("apply in the order made, and a bad one fails alone", async () => {
      const outcomes = await Promise.allSettled(
        upTo(1000).map((n) => app.push(Payment, payment({ amount: [n, "text", n, Number.NaN][n % 4] }))),
      );
      const expected = upTo(1000).map((n) => (n % 2 === 0 ? undefined : "invalid_event"));
      expect(outcomes.map((outcome) => outcome.reason?.code)).toEqual(expected);
      expect((await app.get(Shop)).last_amounts).toEqual(upTo(500).map((n) => 2 * n));
    });

    test("are seen by a read made in the same tick, and take the event as it was at the call", async () => {
      const body = payment();
      const pushed = app.push(Payment, body);
      body.amount = 99;
      expect((await app.get(Payer, "u1")).spent_1h).toBe(10);
      await pushed;
    });

    test.each([
      [payment({ amount: "10" }), "invalid_event", "amount"],
      [payment({ amount: Infinity }), "invalid_event", "amount"],
      [payment({ status: undefined }), "invalid_event", "status"],
      [payment({ amont: 1 }), "unknown_field_v0", "amont"],
      [payment({ device: "\ud83d" }), "invalid_event", "device"],
      [payment({ device: new Map() }), "invalid_event", "device"],
    ])("name the field at fault: %j", async (body, code, path) => {
      const error = await failureOf(app.push(Payment, body));
      expect(error).toBeInstanceOf(bv.FreshetError);
      expect(error).toMatchObject({ code, path });
      const inBatch = await failureOf(app.pushMany(Payment, [payment(), body]));
      expect(inBatch).toMatchObject({ code, path: `bodies[1].${path}` });
      expect(await app.get(Payer, "u1")).toEqual(EMPTY);
    });

    test("are refused for an unknown event, a table, a misspelt option or an aborted signal", async () => {
      expect(await failureOf(app.push("Nope", {}))).toMatchObject({ code: "event_not_found", status: 404 });
      expect(await failureOf(app.push(Payment, null))).toMatchObject({ code: "invalid_event" });
      expect(await failureOf(app.push(Payer, payment()))).toBeInstanceOf(TypeError);
      expect(await failureOf(app.push(Payment, payment(), { timeout: 5 }))).toBeInstanceOf(TypeError);
      expect(await failureOf(app.push(Payment, payment(), { signal: AbortSignal.abort("why") }))).toBe("why");
      expect(await app.get(Payer, "u1")).toEqual(EMPTY);
    });

    test("that are too large fail alone, and large ones that fit all arrive", async () => {
      const batchOf = (length) =>
        app.pushMany(Payment, Array(length).fill(payment({ device: "d".repeat(950) })));
      const outcomes = await Promise.allSettled([10, 4170, 5000, 3000].map(batchOf));
      expect(outcomes.map(({ value, reason }) => value?.count ?? reason.code)).toEqual([
        10,
        4170,
        "frame_too_large",
        3000,
      ]);
      expect((await app.get(Payer, "u1")).payments).toBe(7180);
    });

    test("in a batch may differ in their fields and their order", async () => {
      const bodies = [
        payment(),
        { device: "d", amount: 1, status: "ok", user_id: "u1" },
        payment({ device: null }),
      ];
      expect(await app.pushMany("Payment", bodies)).toMatchObject({ count: 3 });
      expect(await app.pushMany(Payment, [])).toMatchObject({ count: 0 });
      expect(await app.get(Payer, "u1")).toMatchObject({ first_device: "d", spent_1h: 21 });
    });

    test("that repeat a dedupe id change nothing and say so", async () => {
      const Tip = bv.event("Tip", { id: bv.str() }, { dedupeKey: "id" });
      const Tips = bv.table("Tips", Tip, { key: [] }, () => ({ tips: bv.count() }));
      await app.register(Tips);
      const acks = await Promise.all(["a", "b", "a"].map((id) => app.push(Tip, { id })));
      expect(acks.map(({ duplicate }) => duplicate)).toEqual([false, false, true]);
      expect(await app.pushMany(Tip, [{ id: "a" }, { id: "b" }])).toEqual({ count: 2, duplicates: 2 });
      expect(await app.pushAndGet(Tip, { id: "b" }, [Tips])).toEqual({
        duplicate: true,
        features: { Tips: { tips: 2 } },
      });
    });

    test("read their own rows with no other event in between", async () => {
      const first = await app.pushAndGet(Payment, payment(), [Payer, "Shop"], { read: "before" });
      expect(first).toEqual({ duplicate: false, features: { Payer: EMPTY, Shop: { last_amounts: [] } } });
      const acks = await Promise.all(upTo(200).map(() => app.pushAndGet(Payment, payment(), [Payer])));
      expect(acks.map(({ features }) => features.Payer.payments)).toEqual(upTo(200).map((n) => n + 2));
    });

    test("read empty values from a table that the event does not reach", async () => {
      const Device = bv.table("Device", Payment, { key: "device" }, () => ({ payments: bv.count() }));
      await app.register(Device);
      expect((await app.pushAndGet(Payment, payment(), [Device])).features).toEqual({
        Device: { payments: 0 },
      });
    });
  });

  describe("values", () => {
    const declare = (id) => {
      const Post = bv.event("Post", { id, extra: bv.json().optional(), digest: bv.bytes().optional() });
      const Posts = bv.table("Posts", Post, { key: [] }, (e) => ({
        latest: bv.last(e.id),
        all: bv.firstN(e.id, { n: 3 }),
        top: bv.topK(e.id, { k: 1 }),
        extra: bv.last(e.extra),
        digests: bv.nUnique(e.digest),
      }));
      return { Post, Posts };
    };
    const [wide, narrow] = [declare(bv.bigint()), declare(bv.i64())];
    const LONG = 2n ** 53n + 1n;

    test("of a bigint field keep every digit and always read as bigints", async () => {
      await app.register(wide.Posts);
      await app.pushMany(wide.Post, [{ id: 7 }, { id: -(2n ** 63n) }, { id: LONG }, { id: LONG }]);
      expect(await app.get(wide.Posts)).toMatchObject({
        latest: LONG,
        all: [7n, -(2n ** 63n), LONG],
        top: [{ value: LONG, count: 2 }],
      });
      expect((await app.get("Posts")).all).toEqual([7, -(2n ** 63n), LONG]);
    });

    test("that a number would round are refused, going in and coming out", async () => {
      await app.register(narrow.Posts);
      for (const [{ Post }, id] of [
        [narrow, LONG],
        [narrow, 1.5],
        [wide, 2 ** 53],
        [wide, 2n ** 63n],
      ]) {
        expect(await failureOf(app.push(Post, { id }))).toMatchObject({ code: "invalid_event", path: "id" });
      }
      await app.push(wide.Post, { id: LONG });
      expect(await failureOf(app.get(narrow.Posts))).toMatchObject({
        code: "unsafe_integer",
        path: "Posts.latest",
      });
    });

    test("of JSON and bytes arrive whole, and a cycle is refused", async () => {
      await app.register(wide.Posts);
      const extra = { list: [1, -0.25, null, "é"], long: LONG, nested: { ok: true } };
      for (const byte of [1, 2, 1])
        await app.push(wide.Post, { id: 1, extra, digest: Uint8Array.of(0, byte) });
      expect(await app.get(wide.Posts)).toMatchObject({ extra, digests: 2 });
      extra.nested.cycle = extra;
      expect(await failureOf(app.push(wide.Post, { id: 1, extra }))).toMatchObject({ path: "extra" });
    });
  });

  test("erase removes one entity from the tables that are keyed by its column", async () => {
    const Pair = bv.table("Pair", Payment, { key: ["status", "user_id"] }, () => ({ payments: bv.count() }));
    await app.register(Pair);
    await app.pushMany(Payment, [payment(), payment({ status: "declined" }), payment({ user_id: "u2" })]);
    expect(await app.erase("user_id", "u1")).toEqual({ erased: 3, tables: { Payer: 1, Pair: 2 } });
    expect(await app.get(Payer, "u1")).toEqual(EMPTY);
    expect(
      await app.batchGet(Pair, [
        ["ok", "u1"],
        ["ok", "u2"],
      ]),
    ).toEqual([{ payments: 0 }, { payments: 1 }]);
    expect(await failureOf(app.erase("userid", "u2"))).toMatchObject({
      code: "unknown_column",
      path: "column",
    });
  });

  test("reset drops state and registrations", async () => {
    await app.push(Payment, payment());
    await app.reset();
    expect((await app.pipeline()).nodes).toEqual([]);
    await app.register(Payer);
    expect(await app.get(Payer, "u1")).toEqual(EMPTY);
  });

  test("close waits for the calls under way and refuses later ones", async () => {
    const settled = [];
    void app.push(Payment, payment()).then(() => settled.push("push"));
    await app[Symbol.asyncDispose]();
    expect(settled).toEqual(["push"]);
    expect(await failureOf(app.ping())).toMatchObject({ code: "closed" });
    expect(await failureOf(app.push(Payment, payment()))).toMatchObject({ code: "closed" });
  });
});
