import { describe, expect, test } from "vitest";
import { times } from "../model/index.js";
import { entity, event, feature, OPCODE, refusal, serve, SUBJECTS, table } from "./build.js";

const VIEWS = ["first_seen", "last_seen", "age", "has_seen", "time_since"];
const UNSET = { first_seen: null, last_seen: null, age: null, has_seen: false, time_since: null };
const FIELDS = { ok: "bool?", claimed: "datetime?" };
const [MATCH, MISS] = [{ ok: true }, { ok: false }];

const views = (params = { where: "ok" }, suffix = "") =>
  Object.fromEntries(VIEWS.map((op) => [op + suffix, feature(op, params)]));

describe.for(SUBJECTS)("%s", (subject) => {
  const watch = (op, params = { where: "ok" }, settings = {}) => {
    const { push, read } = entity(subject, FIELDS, { [op]: feature(op, params) }, settings);
    return { push, read, value: (now) => read(now)[op] };
  };

  describe("has_seen", () => {
    test("is false, never null, however many events its condition has excluded", () => {
      const { push, value } = watch("has_seen");
      for (const fields of [MISS, { ok: null }, {}, ...times(100, () => MISS)]) {
        push(0, fields);
        expect(value(0)).toBe(false);
      }
    });

    test("turns true on the first match, and no later event or idle time clears it", () => {
      const { push, value } = watch("has_seen");
      push(1, MISS);
      push(2, MATCH);
      expect(value(2)).toBe(true);
      for (const fields of [MISS, { ok: null }, MATCH, MISS]) push(3, fields);
      expect(value(1e13)).toBe(true);
    });

    test("without a condition is set by the very first event, even one at time zero", () => {
      const { push, value } = watch("has_seen", {});
      push(0);
      expect(value(0)).toBe(true);
    });

    test("has no row to read before any event", () => {
      expect(watch("has_seen").read(0)).toEqual({});
    });

    test("after an eviction is true again only if the next event matches", () => {
      const { push, read } = watch("has_seen", undefined, { cold_after_ms: 500 });
      push(0, MATCH);
      expect(read(501)).toEqual({});
      push(501, MISS);
      expect(read(501)).toEqual({ has_seen: false });
      push(2000, MATCH);
      expect(read(2000)).toEqual({ has_seen: true });
    });

    test("stays true while events that do not match keep the entity warm", () => {
      const { push, value } = watch("has_seen", undefined, { cold_after_ms: 500 });
      push(0, MATCH);
      for (const t of [500, 1000, 1500]) push(t, MISS);
      expect(value(2000)).toBe(true);
    });
  });

  describe("last_seen", () => {
    test("is null until the first match, and then follows every match and nothing else", () => {
      const { push, value } = watch("last_seen");
      const after = (t, fields) => (push(t, fields), value(t));
      const events = [MISS, MATCH, MISS, { ok: null }, MATCH, MATCH];
      expect(events.map((fields, i) => after(10 * i, fields))).toEqual([null, 10, 10, 10, 40, 50]);
    });

    test("tells a match at time zero from no match", () => {
      const { push, value } = watch("last_seen");
      push(0, MATCH);
      expect(value(5)).toBe(0);
    });

    test("is the arrival time to the millisecond, whatever times the events claim", () => {
      const { push, value } = watch("last_seen", {});
      push(1_800_000_000_001, { claimed: 2_000_000_000_000 });
      push(1_800_000_000_003, { claimed: "1999-01-01T00:00:00Z" });
      expect(value(1_900_000_000_000)).toBe(1_800_000_000_003);
    });

    test("after an eviction reflects only the arrivals since", () => {
      const { push, value } = watch("last_seen", undefined, { cold_after_ms: 500 });
      push(100, MATCH);
      push(601, MISS);
      expect(value(601)).toBeNull();
      push(700, MATCH);
      expect(value(700)).toBe(700);
    });
  });

  describe("the five views of when an entity was seen", () => {
    test("are unset together, and set together by the first match", () => {
      const { push, read } = entity(subject, FIELDS, views());
      push(1000, MISS);
      expect(read(1500)).toEqual(UNSET);
      push(2000, MATCH);
      expect(read(2000)).toEqual({
        first_seen: 2000,
        last_seen: 2000,
        age: 0,
        has_seen: true,
        time_since: 0,
      });
    });

    test("keep the first time, move the last, and work out elapsed times at each read", () => {
      const { push, read } = entity(subject, FIELDS, views());
      for (const t of [0, 0, 3000]) push(t, MATCH);
      push(3500, MISS);
      expect(read(4000)).toEqual({
        first_seen: 0,
        last_seen: 3000,
        age: 4000,
        has_seen: true,
        time_since: 1000,
      });
      expect(read(9000)).toEqual({
        first_seen: 0,
        last_seen: 3000,
        age: 9000,
        has_seen: true,
        time_since: 6000,
      });
    });

    test("are cleared together by an eviction", () => {
      const { push, read } = entity(subject, FIELDS, views(), { cold_after_ms: 500 });
      push(0, MATCH);
      push(501, MISS);
      expect(read(501)).toEqual(UNSET);
    });

    test("are kept apart for different conditions", () => {
      const { push, read } = entity(subject, FIELDS, {
        ...views(),
        ...views({ where: "not ok" }, "_miss"),
        ...views({}, "_any"),
      });
      push(1, MISS);
      push(2, MATCH);
      push(3);
      expect(read(3)).toMatchObject({
        first_seen: 2,
        last_seen: 2,
        last_seen_miss: 1,
        first_seen_any: 1,
        last_seen_any: 3,
      });
    });
  });

  describe("first_seen_in_window", () => {
    test("looks at the latest match, and turns false when that is exactly a window old", () => {
      const { push, value } = watch("first_seen_in_window", { where: "ok", window: "1h" });
      push(0, MISS);
      expect(value(0)).toBe(false);
      push(1, MATCH);
      push(50_007, MATCH);
      push(60_000, MISS);
      expect([3_650_006, 3_650_007].map(value)).toEqual([true, false]);
    });

    test("equals has_seen when its window is forever", () => {
      const { push, value } = watch("first_seen_in_window", { where: "ok", window: "forever" });
      push(0, MISS);
      expect(value(0)).toBe(false);
      push(1, MATCH);
      expect(value(1e13)).toBe(true);
    });
  });
});

describe("the shared seen state", () => {
  const pipeline = (agg) => [
    event("Event", { key: "str", ...FIELDS }),
    table("Table", "Event", ["key"], agg),
  ];
  const stateCount = (agg) => serve(pipeline(agg)).stats().states;

  test("is one state for all five views, and one more for each other condition", () => {
    expect(stateCount({ only: feature("has_seen", { where: "ok" }) })).toBe(1);
    expect(stateCount(views())).toBe(1);
    expect(stateCount({ ...views(), ...views({}, "_any"), ...views({ where: "not ok" }, "_miss") })).toBe(3);
  });

  test("is shared between spellings of one condition", () => {
    expect(
      stateCount({ ...views({ where: "ok == true" }), ...views({ where: "( (ok==true) )" }, "_too") }),
    ).toBe(1);
  });

  test("gives the same answers whichever view is declared first", () => {
    for (const leader of VIEWS) {
      const h = serve(pipeline({ [leader]: views()[leader], ...views() }));
      for (const t of [10, 30]) h.at(t).push("Event", { key: "k", ...MATCH });
      expect(h.at(70).get("Table", "k")).toEqual({
        first_seen: 10,
        last_seen: 30,
        age: 60,
        has_seen: true,
        time_since: 40,
      });
    }
  });

  test("does not grow with the number of events", () => {
    const h = serve(pipeline(views()));
    h.push("Event", { key: "k", ...MATCH });
    const { heapBytes } = h.stats();
    for (let t = 1; t <= 500; t++) h.at(t).push("Event", { key: "k", ...MATCH });
    expect(h.stats().heapBytes).toBe(heapBytes);
  });

  test("is not lent to a view that is added later, before or after a restart", () => {
    const h = serve(pipeline({ has_seen: views().has_seen }));
    h.at(10).push("Event", { key: "k", ...MATCH });
    h.register({ nodes: pipeline(views()) });
    expect(h.get("Table", "k")).toEqual({ ...UNSET, has_seen: true });
    h.at(20).push("Event", { key: "k", ...MATCH });
    h.restart();
    expect(h.get("Table", "k")).toMatchObject({ has_seen: true, first_seen: 20 });
  });

  test("outlives the removal of the other views", () => {
    const h = serve(pipeline(views()));
    h.at(10).push("Event", { key: "k", ...MATCH });
    h.register({ nodes: pipeline({ last_seen: views().last_seen }), force: true });
    expect(h.get("Table", "k")).toEqual({ last_seen: 10 });
  });

  test("comes back from a restart with the original arrival times", () => {
    const h = serve(pipeline(views()));
    for (const t of [10, 30]) h.at(t).push("Event", { key: "k", ...MATCH });
    h.at(5000).restart();
    expect(h.get("Table", "k")).toEqual({
      first_seen: 10,
      last_seen: 30,
      age: 4990,
      has_seen: true,
      time_since: 4970,
    });
  });

  test("is written as integers and a boolean", () => {
    const h = serve(pipeline(views()));
    h.at(1_800_000_000_000).push("Event", { key: "k", ...MATCH });
    const read = (name) => h.send(OPCODE.get, `{"table":"Table","key":"k","features":["${name}"]}`);
    expect(["last_seen", "age", "has_seen"].map(read)).toEqual([
      '{"last_seen":1800000000000}',
      '{"age":0}',
      '{"has_seen":true}',
    ]);
  });

  test("fills in as unset for an unseen entity", () => {
    expect(serve(pipeline(views())).get("Table", "k", { fill: true })).toEqual(UNSET);
  });

  test.for(VIEWS)("%s refuses any window", (op) => {
    for (const window of ["1h", "forever"]) {
      expect(refusal(() => serve(pipeline({ f: feature(op, { window }) })))).toMatchObject({
        code: "aggregation_invalid_window",
        path: "nodes[1].ops[0].agg.f.params.window",
      });
    }
  });
});
