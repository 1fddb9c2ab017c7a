import { describe, expect, test } from "vitest";
import { derivedEvent, event, feature, OPCODE, refusal, serve, table } from "./build.js";

const FIELDS = { rider: "str", city: "str", fare: "f64", stops: "i64" };
const RIDE = { rider: "r", city: "r", fare: 10, stops: 2 };
const AGG = { trips: feature("count"), spent: feature("sum", { field: "fare", window: "1h" }) };
const ROW = { trips: 1, spent: 10 };

const ride = (fields = {}, settings = {}) => event("Ride", { ...FIELDS, ...fields }, settings);
const stats = (agg = {}, chain = []) => table("Stats", "Ride", ["rider"], { ...AGG, ...agg }, chain);
const cities = table("Cities", "Ride", ["city"], { rides: feature("count") });
const tip = event("Tip", { rider: "str" });
const spent = (params) => ({ spent: feature("sum", { ...AGG.spent.params, ...params }) });

/** A server with one event already counted. */
function live(nodes = [ride(), stats(), cities]) {
  const h = serve(nodes);
  h.push("Ride", RIDE);
  return h;
}

const version = (h) => h.register({ nodes: [], force: true }).registry_version;

describe("a reply", () => {
  test("lists every name in order, and the new ones with derivations first", () => {
    expect(serve([]).register({ nodes: [tip, ride(), stats(), cities] })).toMatchObject({
      status: "ok",
      registry_version: 1,
      registered_descriptors: ["Tip", "Ride", "Stats", "Cities"],
      added: ["Cities", "Stats", "Ride", "Tip"],
      already_present: [],
    });
  });

  test.for([false, true])("to the same nodes again changes nothing, with force %s", (force) => {
    const h = live();
    const reply = h.register({ nodes: [ride(), stats(), cities], force });
    expect(reply).toMatchObject({
      registry_version: 1,
      added: [],
      already_present: ["Cities", "Ride", "Stats"],
    });
    expect(h.get("Stats", "r")).toEqual(ROW);
  });

  test("to no nodes changes nothing, even when forced", () => {
    const h = live();
    expect(h.register({ nodes: [], force: true }).registry_version).toBe(1);
    expect(h.get("Stats", "r")).toEqual(ROW);
  });
});

describe.for([false, true])("with force %s, all state is kept on adding", (force) => {
  test.each([
    ["a feature", [ride(), stats({ peak: feature("max", { field: "fare" }) })], { peak: null }],
    ["a twin of a feature", [ride(), stats({ again: AGG.trips })], { again: 0 }],
    ["a table and an event", [ride(), tip, stats(), table("Tips", "Tip", [], { n: AGG.trips })]],
    ["an optional field", [ride({ note: "str?" }), stats()]],
    ["an idle time", [ride({}, { cold_after: "1d" }), stats()]],
    ["a dedupe key", [ride({}, { dedupe_key: "city" }), stats()]],
    [
      "a computed column and a feature on it",
      [
        ride(),
        stats({ x: feature("last", { field: "leg" }) }, [{ op: "map", exprs: { leg: "fare / stops" } }]),
      ],
      { x: null },
    ],
  ])("%s", (_, nodes, added) => {
    const h = live();
    expect(h.register({ nodes: [...nodes, cities], force }).registry_version).toBe(2);
    expect(h.get("Stats", "r")).toEqual({ ...ROW, ...added });
    h.restart();
    expect([h.get("Stats", "r"), version(h)]).toEqual([{ ...ROW, ...added }, 2]);
  });
});

describe("force is needed, and only what is touched starts again, on changing", () => {
  const restarted = { trips: 1, spent: null };
  const both = ["Stats.spent", "Stats.trips"];

  test.each([
    ["a window", [ride(), stats(spent({ window: "2h" }))], ["Stats.spent"], restarted],
    ["a condition", [ride(), stats(spent({ where: "stops > 1" }))], ["Stats.spent"], restarted],
    ["a field", [ride(), stats(spent({ field: "stops" }))], ["Stats.spent"], restarted],
    ["an operator", [ride(), stats({ spent: { ...AGG.spent, op: "mean" } })], ["Stats.spent"], restarted],
    ["a field's type", [ride({ fare: "i64" }), stats()], ["Stats.spent"], restarted],
    [
      "how a column is computed",
      [ride(), stats({}, [{ op: "map", exprs: { fare: "fare * 2" } }])],
      ["Stats.spent"],
      restarted,
    ],
    ["a feature for none", [ride(), stats({ spent: undefined })], ["Stats.spent"], { trips: 1 }],
    ["a filter", [ride(), stats({}, [{ op: "filter", expr: "stops > 0" }])], both, {}],
    ["the key", [ride(), table("Stats", "Ride", ["city"], AGG)], both, {}],
    ["the source", [ride(), event("Taxi", FIELDS), table("Stats", "Taxi", ["rider"], AGG)], both, {}],
  ])("%s", (_, changed, reset, row) => {
    const [h, nodes] = [live(), [...changed, cities]];
    expect(refusal(() => h.register({ nodes }))).toMatchObject({ code: "force_required", status: 409 });
    expect([h.get("Stats", "r"), version(h)]).toEqual([ROW, 1]);
    const reply = h.register({ nodes, force: true });
    expect([reply.registry_version, reply.reset.toSorted()]).toEqual([2, reset]);
    expect([h.get("Stats", "r"), h.get("Cities", "r")]).toEqual([row, { rides: 1 }]);
    h.restart();
    expect([h.get("Stats", "r"), h.get("Cities", "r")]).toEqual([row, { rides: 1 }]);
  });

  test("every feature of a table, which leaves it with no entities", () => {
    const h = live();
    h.register({ nodes: [ride(), table("Stats", "Ride", ["rider"], spent({ window: "2h" }))], force: true });
    expect(h.get("Stats", "r")).toEqual({});
  });

  test("the filter of a derived event", () => {
    const nodes = (expr) => [
      ride(),
      derivedEvent("Long", "Ride", [{ op: "filter", expr }]),
      table("Stats", "Long", ["rider"], AGG),
      cities,
    ];
    expect(
      live(nodes("stops > 0"))
        .register({ nodes: nodes("stops > 1"), force: true })
        .reset.toSorted(),
    ).toEqual(both);
  });
});

describe("leaving a node out", () => {
  test("is refused with a reason that names every loss", () => {
    const { code, message } = refusal(() => live().register({ nodes: [tip] }));
    expect(code).toBe("force_required");
    for (const name of ["Ride", "Stats", "Cities"]) expect(message).toContain(name);
  });

  test("removes it when forced, and it comes back empty", () => {
    const h = live();
    h.register({ nodes: [ride(), cities], force: true });
    expect(refusal(() => h.get("Stats", "r")).code).toBe("unknown_table");
    h.register({ nodes: [ride(), stats(), cities] });
    expect([h.get("Stats", "r"), h.get("Cities", "r")]).toEqual([{}, { rides: 1 }]);
  });

  test("leaves it alone when the payload is partial", () => {
    const h = live();
    h.register({ nodes: [tip], partial: true, force: true });
    h.restart();
    expect([h.get("Stats", "r"), h.push("Tip", { rider: "r" }).registry_version]).toEqual([ROW, 2]);
  });

  test("lets a renamed table keep its feature names", () => {
    const h = live();
    h.register({ nodes: [ride(), { ...stats(), name: "Riders" }, cities], force: true });
    h.push("Ride", RIDE);
    expect(h.get("Riders", "r")).toEqual(ROW);
  });
});

test.each([
  ["a table without its upstream", { nodes: [stats()] }],
  [
    "a partial change that breaks a table it omits",
    { nodes: [event("Ride", { rider: "str" })], partial: true },
  ],
  [
    "a good change beside a bad one",
    { nodes: [ride(), stats(spent({ window: "2h" })), table("Cities", "Ride", ["town"], AGG)] },
  ],
])("nothing is applied of %s", (_, payload) => {
  const h = live();
  expect(refusal(() => h.register({ ...payload, force: true })).status).toBe(400);
  h.restart();
  expect([h.get("Stats", "r"), h.get("Cities", "r"), version(h)]).toEqual([ROW, { rides: 1 }, 1]);
});

describe("a dry run", () => {
  const diffOf = (nodes) => live([ride(), stats()]).register({ nodes, dry_run: true }).diff;

  test("says whether the real call would apply, and changes nothing", () => {
    const h = live([ride(), stats()]);
    const wouldApply = (nodes, force) => h.register({ nodes, force, dry_run: true }).would_apply;
    expect([wouldApply([ride(), stats(), cities]), wouldApply([ride()]), wouldApply([ride()], true)]).toEqual(
      [true, false, true],
    );
    expect([h.get("Stats", "r"), version(h)]).toEqual([ROW, 1]);
  });

  test("lists additions by kind, then by name", () => {
    expect(
      diffOf([ride({ note: "str?" }), tip, stats({ peak: feature("max", { field: "fare" }) }), cities]),
    ).toEqual({
      additive: [
        { kind: "new_descriptor", descriptor_kind: expect.any(String), name: "Cities" },
        { kind: "new_descriptor", descriptor_kind: "event", name: "Tip" },
        { kind: "new_agg", table: "Stats", agg: "peak", source: "max" },
        { kind: "new_field", event: "Ride", field: "note", type: "str" },
      ],
      destructive: [],
      already_present: [],
    });
  });

  // prettier-ignore
  test.each([
    [{ kind: "rename", from: "Stats", to: "Riders" }, [ride(), { ...stats(), name: "Riders" }]],
    [{ kind: "type_change", field: "Ride.stops", from: "i64", to: "f64" }, [ride({ stops: "f64" }), stats()]],
    [{ kind: "type_change", field: "Ride.city", from: "str", to: "<absent>" }, [event("Ride", { rider: "str", fare: "f64" }), stats()]],
    [{ kind: "agg_removal", table: "Stats", agg: "spent" }, [ride(), stats({ spent: undefined })]],
    [{ kind: "agg_removal", table: "Stats", agg: "" }, [ride()]],
    [{ kind: "window_change", agg: "Stats.spent", from: "1h", to: "" }, [ride(), stats(spent({ window: undefined }))]],
    [{ kind: "key_cols_change", table: "Stats", from: ["rider"], to: ["city"] }, [ride(), table("Stats", "Ride", ["city"], AGG)]],
  ])("lists %j as destructive", (entry, nodes) => {
    expect(diffOf(nodes).destructive).toContainEqual(entry);
  });
});

test("only the value true counts as force", () => {
  const text = JSON.stringify({ nodes: [tip], force: "true" });
  const h = live();
  expect(refusal(() => h.send(OPCODE.register, text)).status).toBeGreaterThanOrEqual(400);
  expect(h.get("Stats", "r")).toEqual(ROW);
});

test("a reset drops state and registrations for good, and counts as a version", () => {
  const h = live();
  expect(h.reset()).toEqual({ reset: true, registry_version: 2 });
  h.restart();
  expect(refusal(() => h.get("Stats", "r")).code).toBe("unknown_table");
  expect(h.register({ nodes: [ride(), stats()] }).registry_version).toBe(3);
  expect(h.get("Stats", "r")).toEqual({});
});
