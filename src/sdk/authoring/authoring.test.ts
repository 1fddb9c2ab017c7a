import { describe, expect, test } from "vitest";
import * as bv from "../shared.js";

const helpers = { ...bv };
const Ride = bv.event("Ride", { rider: bv.str(), fare: bv.f64(), stops: bv.i64(), trip: bv.bigint() });
const tableOf = (define, name = "T") => bv.table(name, Ride, { key: "rider" }, define);
const textOf = (build) => Ride.withColumns((e) => ({ x: build(e) })).ops[0].exprs.x;

describe("the register payload", () => {
  test("holds an event's options and optional fields", () => {
    const Tip = bv.event(
      "Tip",
      { id: bv.bigint(), note: bv.str().optional() },
      { dedupeKey: "id", dedupeWindow: "1h", coldAfter: "2d", keepEventsFor: "30m" },
    );
    expect(bv.registerPayload([Tip]).nodes).toEqual([
      {
        kind: "event",
        name: "Tip",
        schema: { fields: { id: "i64", note: "str" }, optional_fields: ["note"] },
        dedupe_key: "id",
        dedupe_window_ms: 3_600_000,
        cold_after_ms: 172_800_000,
        keep_events_for_ms: 1_800_000,
      },
    ]);
  });

  test("lists each node once, after the event that it reads", () => {
    const [A, B] = ["A", "B"].map((name) => tableOf(() => ({ n: bv.count() }), name));
    const copyOfA = tableOf(() => ({ n: bv.count() }), "A");
    const { nodes } = bv.registerPayload([A, B, Ride, copyOfA]);
    expect(nodes.map(({ name }) => name)).toEqual(["Ride", "A", "B"]);
  });

  test("refuses two different declarations of one name, and what is no declaration", () => {
    const tables = ["1h", "2h"].map((window) => tableOf(() => ({ n: bv.count({ window }) })));
    expect(() => bv.registerPayload(tables)).toThrow('two different declarations are named "T"');
    expect(() => bv.registerPayload([Ride.drop("fare")])).toThrow("got an instance of Stream");
  });
});

test.each([
  [(e) => e.rider.eq("O'Hare \\ é"), String.raw`(rider == 'O\'Hare \\ é')`],
  [(e) => e.fare.gt(1e-7), "(fare > 0.0000001)"],
  [(e) => e.fare.lt(1e21), "(fare < 1000000000000000000000.0)"],
  [(e) => e.trip.eq(2n ** 63n - 1n), "(trip == 9223372036854775807)"],
  [(e) => e.stops.div(2), "(cast(stops, float) / 2)"],
  [(e) => e.stops.intDiv(-2), "(stops / -2)"],
  [(e) => e.stops.isIn([1, 2, 3, 4]), "(((stops == 1) or (stops == 2)) or ((stops == 3) or (stops == 4)))"],
  [(e) => e.stops.isIn([]), "false"],
  [(e) => e.rider.isNull().not().and(bv.lit(true)), "((not (rider == null)) and true)"],
])("an expression is written as the server reads it: %s", (build, text) => {
  expect(textOf(build)).toBe(text);
});

describe("a JavaScript user gets a TypeError at the call", () => {
  test.each(["first", "last", "lag", "bloomMember", "ewma", "deltaFromPrev"])(
    "for a window on %s",
    (helper) => {
      const declare = () => tableOf((e) => ({ x: helpers[helper](e.fare, { window: "1h" }) }));
      expect(declare).toThrow(new TypeError(`${helper}() covers an entity's whole life and takes no window`));
    },
  );

  test.each(["hasSeen", "lastSeen", "firstSeen", "age", "timeSince", "streak"])(
    "for a window on %s",
    (helper) => {
      expect(() => helpers[helper]({ window: "forever" })).toThrow(TypeError);
    },
  );

  test.each([
    [() => tableOf((e) => ({ x: bv.sum(e.fair) })), 'Ride has no field "fair"; it has "rider", "fare"'],
    [() => tableOf((e) => ({ x: e.fare })), 'T needs an operator such as bv.count() for "x"'],
    [() => tableOf(() => {}), "T has no features"],
    [() => tableOf((e) => ({ x: bv.count({ where: e.fare > 5 }) })), "use its methods"],
    [
      () => tableOf((e) => ({ x: bv.count({ where: e.rider === "r" }) })),
      "where of count() needs a condition",
    ],
    [() => tableOf((e) => ({ x: bv.quantile(e.fare) })), 'quantile() needs the option "q"'],
    [() => tableOf((e) => ({ x: bv.count(e.fare) })), "count() needs an object of options"],
    [() => bv.sum("fare"), "sum() needs a field"],
    [() => bv.count({ windw: "1h" }), 'count() has no option "windw"'],
    [() => bv.count({ window: "0s" }), "window of count() needs digits and a unit"],
    [() => bv.decayedCount({ halfLife: "forever" }), "halfLife of decayedCount() needs digits"],
    [() => bv.table("T", Ride, { key: "ryder" }, () => ({})), 'Ride has no field "ryder"'],
    [() => bv.table("T", Ride, {}, () => ({})), "T needs a key"],
    [() => bv.event("E", { id: bv.str }), 'E needs a type such as bv.str() for "id"'],
    [() => bv.event("E", { id: bv.str() }, { dedupeKey: "ID" }), 'E has no field "ID"'],
    [() => bv.event("E", { id: bv.str() }, { dedupeWindow: "1h" }), "needs a dedupeKey"],
    [() => bv.event("E", { id: bv.str() }, { cold_after: "1h" }), 'E has no option "cold_after"'],
    [() => Ride.drop("fare").filter((e) => e.fare.gt(1)), 'Ride has no field "fare"'],
    [() => bv.event("E", { null: bv.str() }).filter((e) => e.null.eq("x")), 'cannot name the field "null"'],
    [() => textOf((e) => e.rider.eq(null)), "use isNull()"],
    [() => textOf((e) => e.fare.gt(Number.NaN)), "cannot hold NaN"],
    [() => textOf((e) => e.trip.mul(0.5)), 'cast("f64") it'],
    [() => bv.duration("5 minutes"), "duration() needs digits and a unit"],
  ])("for %s", (declare, message) => {
    expect(declare).toThrow(TypeError);
    expect(declare).toThrow(message);
  });
});
