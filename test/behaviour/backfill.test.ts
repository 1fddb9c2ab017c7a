import { setImmediate } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { Opcode } from "../../src/codec/frame.js";
import { times } from "../model/index.js";
import { Harness } from "../support/harness.js";
import { event, feature, table } from "./build.js";

const HOUR = 3_600_000;
const FIELDS = { user: "str", shop: "str?", amount: "i64?" };
const sale = (fields = FIELDS, settings = {}) =>
  event("Sale", fields, { keep_events_for: "1d", ...settings });
const user = (agg = {}) => table("User", "Sale", ["user"], { sales: feature("count"), ...agg });
const SPENT = { spent: feature("sum", { field: "amount" }) };

function serve(nodes = [sale(), user()]) {
  const h = new Harness({ retains: {} });
  h.register({ nodes });
  return h;
}

describe("retention", () => {
  test("a client that cannot say keep_events_for leaves it as it is, even with force", async () => {
    const h = serve();
    h.push("Sale", { user: "u1" });
    const stock = event("Sale", FIELDS, { dedupe_key: null, cold_after_ms: null, keep_events_for_ms: null });
    expect(h.register({ nodes: [stock, user()] })).toMatchObject({
      registry_version: 1,
      already_present: ["Sale", "User"],
    });
    h.register({ nodes: [stock, user(SPENT)], force: true });
    expect(h.request(Opcode.Pipeline, {}).nodes[0].keep_events_for).toBe("1d");
    expect((await h.explain("User", "u1")).event_count).toBe(1);
  });

  test.for([
    ["shortening it", [sale(FIELDS, { keep_events_for: "90m" }), user()], "90m"],
    ["ending it", [event("Sale", FIELDS, { keep_events_for_ms: 0 }), user()], "none"],
    ["removing the event", [event("Other", FIELDS)], "none"],
  ])("%s needs force", ([, nodes, to]) => {
    const h = serve();
    expect(() => h.register({ nodes })).toThrow(`drop retained events of Sale (from 1d to ${to as string})`);
    const { diff, would_apply } = h.register({ nodes, dry_run: true });
    expect(diff.destructive).toContainEqual({ kind: "retention_change", event: "Sale", from: "1d", to });
    expect([would_apply, diff.already_present.includes("Sale")]).toEqual([false, false]);
    expect(h.register({ nodes, force: true }).registry_version).toBe(2);
  });

  test("lengthening it needs no force, and another spelling is no change", () => {
    const h = serve();
    const versionWith = (keep) =>
      h.register({ nodes: [event("Sale", FIELDS, keep), user()] }).registry_version;
    expect([{ keep_events_for_ms: 24 * HOUR }, { keep_events_for: "forever" }].map(versionWith)).toEqual([
      1, 2,
    ]);
  });
});

describe("backfill", () => {
  test("a new feature covers what is retained, and the others keep their whole history", async () => {
    const h = serve();
    for (const hour of [0, 10, 20]) h.at(hour * HOUR).push("Sale", { user: "u1", amount: hour + 1 });
    const reply = await h.at(30 * HOUR).backfill({ nodes: [sale(), user(SPENT)] });
    expect(reply).toMatchObject({ status: "ok", registry_version: 2 });
    expect(reply.backfill).toMatchObject({ features: ["User.spent"], events: 2, retained_from: 6 * HOUR });
    expect(h.get("User", "u1")).toEqual({ sales: 3, spent: 32 });
  });

  test("nothing shows until the switch, and an entity that only the past knows appears with it", async () => {
    const h = serve([sale()]);
    h.push("Sale", { user: "early", amount: 1 });
    h.register({ nodes: [sale(), user()] });
    const done = h.backfill({ nodes: [sale(), user(SPENT)] });
    h.push("Sale", { user: "u1", amount: 5 });
    expect([h.get("User", "early"), h.get("User", "u1"), h.engine.version]).toEqual([{}, { sales: 1 }, 2]);
    await done;
    expect(h.get("User", "early")).toEqual({ sales: 0, spent: 1 });
    expect(h.get("User", "u1")).toEqual({ sales: 1, spent: 5 });
  });

  test("old events read as null in a new field, and are converted to a new type", async () => {
    const h = serve();
    h.push("Sale", { user: "u1", amount: 2, shop: "s1" });
    const next = sale({ user: "str", amount: "f64?", shop: "i64?", tip: "f64?" });
    const agg = {
      ...SPENT,
      shop: feature("last", { field: "shop" }),
      tips: feature("sum", { field: "tip" }),
    };
    await expect(h.backfill({ nodes: [next, user(agg)] })).rejects.toMatchObject({ code: "force_required" });
    await h.backfill({ nodes: [next, user(agg)], force: true });
    h.push("Sale", { user: "u1", amount: 0.5, tip: 1 });
    expect(h.get("User", "u1")).toEqual({ sales: 2, spent: 2.5, shop: null, tips: 1 });
  });

  test("an event with a text too long for a new key is left out, and counted", async () => {
    const h = serve();
    for (const shop of ["s1", "x".repeat(5000)]) h.push("Sale", { user: "u1", shop });
    const shops = table("Shop", "Sale", ["shop"], { sales: feature("count") });
    expect((await h.backfill({ nodes: [shops], partial: true })).backfill).toMatchObject({
      events: 2,
      skipped: 1,
    });
    expect(h.engine.registry.tables.get("Shop").entities.size).toBe(1);
  });

  test("an erased entity stays away, under a computed key and in an event that no table keyed by it", async () => {
    const visit = event("Visit", { id: "i64" }, { keep_events_for: "1d" });
    const chain = [{ op: "with_columns", exprs: { id: "amount + 1" } }];
    const byId = (agg) => table("Next", "Sale", ["id"], { sales: feature("count"), ...agg }, chain);
    const h = serve([sale(), visit, byId({})]);
    for (const amount of [6, 7]) h.push("Sale", { user: "u1", amount });
    for (const id of [7, 8]) h.push("Visit", { id });
    h.erase("id", 7);
    await h.backfill({
      nodes: [byId(SPENT), table("Visitor", "Visit", ["id"], { n: feature("count") })],
      partial: true,
    });
    expect([7, 8].map((id) => h.get("Next", id))).toEqual([{}, { sales: 1, spent: 7 }]);
    expect([7, 8].map((id) => h.get("Visitor", id))).toEqual([{}, { n: 1 }]);
  });

  test("any field of a retained event can be erased by", async () => {
    const h = serve();
    for (const shop of ["s1", "s2"]) h.push("Sale", { user: "u1", shop });
    expect(h.erase("shop", "s1").erased).toBe(0);
    expect((await h.explain("User", "u1")).events.map(({ fields }) => fields.shop)).toEqual(["s2"]);
  });

  test("it is refused, dry or not, for an event that has a past and retains none of it", async () => {
    const h = serve([event("Sale", FIELDS), user()]);
    for (const more of [{}, { dry_run: true }]) {
      await expect(h.backfill({ nodes: [sale(), user(SPENT)], ...more })).rejects.toMatchObject({
        code: "not_retained",
        message: expect.stringMatching(/"Sale".*"User.spent".*keep_events_for/),
      });
    }
    expect(h.engine.version).toBe(1);
  });

  test("with nothing to compute it is a plain registration, and a dry run only names the features", async () => {
    const h = new Harness({ retains: {} });
    for (const _ of times(2, String)) {
      const reply = await h.backfill({ nodes: [sale(), user()] });
      expect([reply.status, reply.registry_version, reply.backfill]).toEqual(["ok", 1, undefined]);
    }
    const dry = await h.backfill({ nodes: [sale(), user(SPENT)], dry_run: true });
    expect([dry.backfill, h.engine.version]).toEqual([{ features: ["User.spent"] }, 1]);
  });

  test("meanwhile the same request joins it, one that changes nothing passes, and any other is refused", async () => {
    const h = serve();
    const [first, second] = times(2, () => h.backfill({ nodes: [sale(), user(SPENT)] }));
    const other = { nodes: [sale(), user({ seen: feature("has_seen") })] };
    expect(h.register({ nodes: [sale(), user()] }).registry_version).toBe(1);
    expect(() => h.register(other)).toThrow(expect.objectContaining({ code: "backfill_in_progress" }));
    await expect(h.backfill(other)).rejects.toMatchObject({ code: "backfill_in_progress" });
    expect(await second).toEqual(await first);
    expect(h.request(Opcode.Backfills, {}).backfills).toEqual([(await first).backfill]);
  });

  test("a cancellation or a reset ends it, and leaves nothing behind", async () => {
    const h = serve();
    const agg = { amounts: feature("last_n", { field: "amount", n: 50 }) };
    h.pushBatch(
      "Sale",
      times(100_000, (n) => ({ user: `u${n % 1000}`, amount: n })),
    );
    const { usedBytes } = h.engine.registry;
    const cancelled = h.backfill({ nodes: [sale(), user(agg)] });
    while (h.engine.registry.usedBytes < usedBytes + 10_000) await setImmediate();
    expect(h.request(Opcode.CancelBackfill, {})).toEqual({ cancelled: true });
    await expect(cancelled).rejects.toMatchObject({ code: "backfill_cancelled" });
    h.sweep();
    expect([h.engine.registry.usedBytes, h.get("User", "u1")]).toEqual([usedBytes, { sales: 100 }]);
    expect(h.request(Opcode.CancelBackfill, {})).toEqual({ cancelled: false });

    const reset = h.backfill({ nodes: [sale(), user(agg)] });
    h.reset();
    h.register({ nodes: [sale(), user()] });
    await expect(reset).rejects.toMatchObject({ code: "backfill_cancelled" });
    expect((await h.explain("User", "u1")).event_count).toBe(0);
  });

  test("once it is cancelled, the same request starts afresh and any other is taken", async () => {
    const h = serve();
    h.push("Sale", { user: "u1", amount: 5 });
    const request = { nodes: [sale(), user(SPENT)] };
    const attempts = [h.backfill(request)];
    h.request(Opcode.CancelBackfill, {});
    expect(h.register({ nodes: [event("Other", FIELDS)], partial: true }).registry_version).toBe(2);
    attempts.push(h.backfill({ ...request, partial: true }));
    h.request(Opcode.CancelBackfill, {});
    attempts.push(h.backfill({ ...request, partial: true }));
    expect((await Promise.allSettled(attempts)).map(({ reason }) => reason?.code)).toEqual([
      "backfill_cancelled",
      "backfill_cancelled",
      undefined,
    ]);
    expect(h.get("User", "u1")).toEqual({ sales: 1, spent: 5 });
  });

  test("it gives up before it would use up the memory that pushes need", async () => {
    const h = serve();
    h.pushBatch(
      "Sale",
      times(20_000, (n) => ({ user: "u1", shop: `s${n}` })),
    );
    h.commands.database.memoryBytesMax = 500_000;
    const shops = table("Shop", "Sale", ["shop"], { sales: feature("count") });
    await expect(h.backfill({ nodes: [shops], partial: true })).rejects.toMatchObject({
      code: "memory_limit",
    });
    expect(h.engine.registry.tables.has("Shop")).toBe(false);
    h.push("Sale", { user: "u2" });
  });
});

describe("explain", () => {
  const FEATURES = {
    recent: feature("count", { window: "1h" }),
    large: feature("sum", { field: "amount", where: "amount > 5" }),
  };

  test("gives the features at a time, and the events up to it with what each fed", async () => {
    const h = serve([sale(), user(FEATURES)]);
    for (const [minute, amount] of [
      [1, 9],
      [2, 1],
      [90, 7],
    ])
      h.at(minute * 60_000).pushBatch("Sale", [{ user: "u1", amount }, { user: "u2" }]);
    expect(await h.explain("User", "u1", { at: 120_000 })).toEqual({
      table: "User",
      event: "Sale",
      at: 120_000,
      features: { sales: 2, recent: 2, large: 9 },
      complete: true,
      incomplete: [],
      retained_from: null,
      event_count: 2,
      events: [
        { time: 120_000, fields: { user: "u1", shop: null, amount: 1 }, fed: ["sales", "recent"] },
        { time: 60_000, fields: { user: "u1", shop: null, amount: 9 }, fed: ["sales", "recent", "large"] },
      ],
    });
    const { features, served, events } = await h.explain("User", ["u1"], { limit: 1 });
    expect([features, served]).toEqual(times(2, () => h.get("User", "u1")));
    expect(events).toMatchObject([{ time: 90 * 60_000 }]);
  });

  test("names the features that may depend on events that are not retained", async () => {
    const h = serve([sale(), user(FEATURES)]);
    for (const hour of [0, 30]) h.at(hour * HOUR).push("Sale", { user: "u1" });
    expect(await h.explain("User", "u1")).toMatchObject({
      features: { sales: 1, recent: 1 },
      served: { sales: 2, recent: 1 },
      incomplete: ["sales", "large"],
      retained_from: 6 * HOUR,
    });
    await expect(h.explain("User", "u1", { at: HOUR })).rejects.toMatchObject({ code: "not_retained" });
  });

  test("reads only so much, and says so", async () => {
    const h = new Harness({ retains: { eventSegmentBytes: 1 } });
    h.register({ nodes: [sale(), user()] });
    for (const at of [1, 2, 3]) h.at(at).pushBatch("Sale", [{ user: "u1", shop: "x".repeat(200_000) }]);
    h.commands.explainer.scanBytesMax = 500_000;
    expect(await h.explain("User", "u1")).toMatchObject({
      event_count: 2,
      retained_from: 2,
      complete: false,
    });
  });

  test("shows only as many large events as fit a reply", async () => {
    const h = serve();
    for (const amount of times(20, Number)) h.push("Sale", { user: "u1", amount, shop: '"'.repeat(300_000) });
    const { events, event_count } = await h.explain("User", "u1");
    expect([event_count, events.map(({ fields }) => fields.amount)]).toEqual([20, [19, 18, 17]]);
  });

  test.for([
    [{ key: "u1" }, "invalid_request"],
    [{ table: "Nobody", key: "u1" }, "unknown_table"],
    [{ table: "User" }, "invalid_request"],
    [{ table: "User", key: ["a", "b"] }, "key_parse_failure"],
    [{ table: "User", key: "u1", at: "noon" }, "invalid_request"],
    [{ table: "User", key: "u1", limit: 1001 }, "invalid_request"],
    [{ table: "User", key: "u1", time: 5 }, "invalid_request"],
    [{ table: "Page", key: "p" }, "not_retained"],
  ])("refuses %j", async ([request, code]) => {
    const h = serve([
      sale(),
      user(),
      event("View", { page: "str" }),
      table("Page", "View", ["page"], { n: feature("count") }),
    ]);
    await expect(h.ask(Opcode.Explain, request)).rejects.toMatchObject({ code });
  });

  test("refuses to let more than 16 wait", async () => {
    const h = serve();
    const outcomes = await Promise.allSettled(times(17, () => h.explain("User", "u1")));
    expect(outcomes.map(({ reason }) => reason?.code)).toEqual([
      ...times(16, () => undefined),
      "explain_busy",
    ]);
  });
});
