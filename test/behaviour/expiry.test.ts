import { describe, expect, test } from "vitest";
import { times } from "../model/index.js";
import { event, feature, OPCODE, serve, table } from "./build.js";

const pipeline = (settings, agg = { n: feature("count") }) => [
  event("Click", { user: "str", id: "json?" }, settings),
  table("Users", "Click", ["user"], agg),
  table("All", "Click", [], { n: feature("count") }),
];

describe("an idle entity", () => {
  const click = (h, atMs, user = "u") => h.at(atMs).push("Click", { user });

  test.for([{ cold_after_ms: 500 }, { cold_after: "500ms" }])(
    "is warm at exactly %j, then reads as unknown and starts afresh",
    (settings) => {
      const h = serve(pipeline(settings));
      click(h, 0);
      click(h, 500);
      expect([1000, 1001].map((now) => h.at(now).get("Users", "u"))).toEqual([{ n: 2 }, {}]);
      click(h, 1001);
      expect([h.get("Users", "u"), h.stats().evictions]).toEqual([{ n: 1 }, 1]);
    },
  );

  test("goes cold by itself, also after a restart, while a global table never does", () => {
    const h = serve(pipeline({ cold_after_ms: 500 }));
    click(h, 0, "early");
    click(h, 400, "late");
    h.at(501).restart();
    expect([h.get("Users", "early"), h.get("Users", "late")]).toEqual([{}, { n: 1 }]);
    expect(h.at(1e9).get("All", "")).toEqual({ n: 2 });
  });

  test("is freed by a sweep, and counted once", () => {
    const h = serve(pipeline({ cold_after_ms: 500 }, { names: feature("last_n", { field: "user", n: 5 }) }));
    h.pushBatch(
      "Click",
      times(3000, (i) => ({ user: `a user with a long name, ${i}` })),
    );
    h.at(501).sweep();
    expect(h.stats()).toMatchObject({ entities: 1, evictions: 3000, heapBytes: 0 });
    click(h, 502, "a user with a long name, 7");
    expect(h.stats().evictions).toBe(3000);
  });

  test("is not revived by a longer idle time, which does spare the others", () => {
    const h = serve(pipeline({ cold_after_ms: 500 }));
    click(h, 0, "cold");
    click(h, 400, "warm");
    h.at(600).register({ nodes: pipeline({ cold_after_ms: 5000 }) });
    expect([h.at(2000).get("Users", "cold"), h.get("Users", "warm")]).toEqual([{}, { n: 1 }]);
  });
});

test("a dead bucket is dropped by the next write, and a miss opens none", () => {
  const h = serve(pipeline({}, { n: feature("count", { window: "64s", where: "id != null" }) }));
  for (const t of [0, 1000, 2000]) h.at(t).push("Click", { user: "u", id: 1 });
  h.at(3000).push("Click", { user: "u" });
  h.at(100_000).push("Click", { user: "u", id: 1 });
  expect(h.stats().bucketsReclaimed).toBe(3);
});

test("single and batch reads share one clock, which runs on without pushes", () => {
  const h = serve(pipeline({}, { n: feature("count", { window: "1s" }), age: feature("age") }));
  h.push("Click", { user: "u" });
  expect([...h.at(5000).batchGet([{ table: "Users", key: "u" }]), h.get("Users", "u")]).toEqual(
    times(2, () => ({ n: 0, age: 5000 })),
  );
});

describe("dedupe", () => {
  const deduping = (settings = {}) => pipeline({ dedupe_key: "id", dedupe_window_ms: 1000, ...settings });
  const isReplay = (h, id) => h.push("Click", { user: "u", id }).idempotent_replay;

  test("answers a retry with the first position, whatever its other fields say, and changes nothing", () => {
    const h = serve(deduping());
    const { ack_lsn } = h.push("Click", { user: "u", id: "a" });
    h.push("Click", { user: "u", id: "b" });
    expect(h.push("Click", { user: "other", id: "a" })).toEqual({
      ack_lsn,
      idempotent_replay: true,
      registry_version: 1,
    });
    expect([h.get("Users", "u"), h.get("Users", "other")]).toEqual([{ n: 2 }, {}]);
  });

  test("goes by the text of the id, with every digit", () => {
    const h = serve(deduping());
    const send = (id) =>
      JSON.parse(h.send(OPCODE.push, `{"event":"Click","body":{"user":"u","id":${id}}}`)).idempotent_replay;
    expect(["5", "5.0", '"5"', "9007199254740992", "9007199254740993"].map(send)).toEqual([
      false,
      true,
      true,
      false,
      false,
    ]);
  });

  test("never matches null or absent ids", () => {
    const h = serve(deduping());
    expect([null, null, undefined, undefined, "null"].map((id) => isReplay(h, id))).not.toContain(true);
  });

  test.each([
    [1000, 1000],
    [null, 86_400_000],
  ])(
    "with a window of %s lasts %i ms from the first push, and retries do not extend it",
    (setting, windowMs) => {
      const h = serve(deduping({ dedupe_window_ms: setting }));
      expect([0, windowMs - 1, windowMs, windowMs + 1].map((t) => isReplay(h.at(t), "a"))).toEqual([
        false,
        true,
        false,
        true,
      ]);
    },
  );

  test("survives a restart, but not a reset or the removal of its event", () => {
    const h = serve(deduping());
    isReplay(h, "a");
    h.restart();
    expect(isReplay(h, "a")).toBe(true);
    for (const clear of [
      () => h.reset(),
      () => h.register({ nodes: [event("Other", { x: "str" })], force: true }),
    ]) {
      clear();
      h.register({ nodes: deduping(), force: true });
      expect(isReplay(h, "a")).toBe(false);
    }
  });

  test("does not revive an expired id when its window grows", () => {
    const h = serve(deduping());
    isReplay(h, "a");
    h.at(1500).register({ nodes: deduping({ dedupe_window_ms: 9000 }) });
    expect(isReplay(h, "a")).toBe(false);
  });

  test("drops repeats within a batch, and across batches and single pushes", () => {
    const h = serve(deduping());
    isReplay(h, "a");
    h.pushBatch(
      "Click",
      ["a", "b", "b", "c"].map((id) => ({ user: "u", id })),
    );
    expect([isReplay(h, "c"), h.get("Users", "u")]).toEqual([true, { n: 3 }]);
  });

  test("does not remember the id of a refused push", () => {
    const h = serve(deduping());
    expect(() => h.pushBatch("Click", [{ user: "u", id: "a" }, { id: "b" }])).toThrow(/user/);
    expect([isReplay(h, "a"), isReplay(h, "b")]).toEqual([false, false]);
  });
});
