import { describe, expect, test } from "vitest";
import { times } from "../model/index.js";
import { derivedEvent, event, feature, OPCODE, refusal, serve, table } from "./build.js";

const FIELDS = { rider: "str", fare: "f64", stops: "i64", paid: "bool", photo: "bytes?" };
const ride = (settings = {}) => event("Ride", FIELDS, settings);
const trips = { trips: feature("count") };
const stats = (changes = {}) => ({ ...table("Stats", "Ride", ["rider"], trips), ...changes });
const chained = (...ops) => [ride(), table("Stats", "Ride", ["rider"], trips, ops)];
const groupBy = stats().ops[0];
const INVALID = "invalid_registration";

/** Registers the nodes on an empty server, for real and as a dry run, and checks that neither leaves a trace. */
function verdict(nodes) {
  const h = serve([]);
  const error = refusal(() => h.register({ nodes }));
  expect(refusal(() => h.register({ nodes, dry_run: true }))).toEqual(error);
  expect(h.register({ nodes: [] }).registry_version).toBe(0);
  expect(error.status).toBe(400);
  return error;
}

describe("a registration is refused, at the exact place, for", () => {
  // prettier-ignore
  test.each([
    ["a join", chained({ op: "join" }), "feature_removed_no_joins_v0", "nodes[1].Stats.ops[0]"],
    ["a union", chained({ op: "union" }), "feature_removed_no_unions_v0", "nodes[1].Stats.ops[0]"],
    ["an event time", [ride({ event_time_field: "t" })], "unknown_field_event_time_v0", "nodes[0].Ride.event_time_field"],
    ["a delay", [ride({ tolerate_delay_ms: 5 })], "unknown_field_tolerate_delay_v0", "nodes[0].Ride.tolerate_delay_ms"],
    ["a node of kind table", [ride({ kind: "table" })], "unsupported_node_kind", "nodes[0].Ride.kind"],
    ["an unknown field type", [event("Ride", { fare: "float" })], INVALID, "nodes[0].schema.fields.fare"],
    ["an unknown chain op", chained({ op: "sort" }), INVALID, "nodes[1].ops[0].op"],
    ["an unknown output kind", [ride(), stats({ output_kind: "view" })], INVALID, "nodes[1].output_kind"],
    ["a misspelt node key", [ride({ cold_afer: "1h" })], INVALID, "nodes[0].cold_afer"],
    ["a number for an expression", chained({ op: "map", exprs: { x: 1 } }), INVALID, "nodes[1].ops[0].exprs.x"],
    ["a repeated name", [ride(), ride()], INVALID, "nodes[1].name"],
    ["a name with a space", [ride({ name: "a b" })], INVALID, "nodes[0].name"],
    ["a name that starts with a digit", [ride({ name: "1a" })], INVALID, "nodes[0].name"],
    ["a reserved name", [ride({ name: "_beava_x" })], INVALID, "nodes[0].name"],
    ["a name of 129 bytes", [ride({ name: "a".repeat(129) })], INVALID, "nodes[0].name"],
    ["an event with no fields", [event("Ride", {})], INVALID, "nodes[0].schema.fields"],
    ["a dedupe key that is no field", [ride({ dedupe_key: "id" })], INVALID, "nodes[0].dedupe_key"],
    ["a dedupe window of zero", [ride({ dedupe_key: "rider", dedupe_window_ms: 0 })], INVALID, "nodes[0].dedupe_window_ms"],
    ["a negative idle time", [ride({ cold_after_ms: -1 })], INVALID, "nodes[0].cold_after_ms"],
    ["a malformed idle time", [ride({ cold_after: "soon" })], INVALID, "nodes[0].cold_after"],
    ["no primary key", [ride(), stats({ table_primary_key: undefined })], INVALID, "nodes[1].table_primary_key"],
    ["a primary key unlike the keys", [ride(), stats({ table_primary_key: ["stops"] })], INVALID, "nodes[1].table_primary_key"],
    ["an unknown upstream", [ride(), stats({ upstreams: ["Trip"] })], INVALID, "nodes[1].upstreams[0]"],
    ["an upstream listed later", [stats(), ride()], INVALID, "nodes[0].upstreams[0]"],
    ["two upstreams", [ride(), ride({ name: "B" }), stats({ upstreams: ["Ride", "B"] })], INVALID, /^nodes\[2]\.upstreams/],
    ["a node that feeds itself", [derivedEvent("A", "A", [{ op: "drop", fields: [] }])], INVALID, /^nodes\[0]/],
    ["an op after group_by", [ride(), stats({ ops: [groupBy, { op: "filter", expr: "paid" }] })], INVALID, /^nodes\[1]\.ops/],
    ["two group_by ops", chained(groupBy), INVALID, /^nodes\[1]\.ops/],
    ["a table without group_by", [ride(), stats({ ops: [{ op: "filter", expr: "paid" }] })], INVALID, /^nodes\[1]\.ops/],
    ["a syntax error", chained({ op: "filter", expr: "(fare >" }), "invalid_expression", "nodes[1].ops[0].expr"],
    ["an unknown column in a filter", chained({ op: "filter", expr: "tip > 1" }), "invalid_expression", "nodes[1].ops[0].expr"],
    ["an unknown column in a select", chained({ op: "select", fields: ["tip"] }), "invalid_expression", /^nodes\[1]\.ops\[0]/],
    ["an unknown column in a fillna", chained({ op: "fillna", defaults: { tip: 0 } }), "invalid_expression", /^nodes\[1]\.ops\[0]/],
    ["an unknown cast target", chained({ op: "cast", type_map: { fare: "i64" } }), "invalid_expression", /^nodes\[1]\.ops\[0]/],
    ["a cast of bytes", chained({ op: "cast", type_map: { photo: "str" } }), "invalid_expression", /^nodes\[1]\.ops\[0]/],
    ["a rename onto a column", chained({ op: "rename", mapping: { fare: "stops" } }), "invalid_expression", "nodes[1].ops[0].mapping"],
    ["two renames to one name", chained({ op: "rename", mapping: { fare: "x", stops: "x" } }), "invalid_expression", "nodes[1].ops[0].mapping"],
    ["a table on a table", [ride(), stats(), table("B", "Stats", ["rider"], trips)], "aggregation_on_table_not_supported", "nodes[2].upstreams[0]"],
    ["an unknown key", [ride(), table("T", "Ride", ["rider", "city"], trips)], "aggregation_unknown_field", "nodes[1].ops[0].group_by[1]"],
    ["a float key", [ride(), table("T", "Ride", ["fare"], trips)], "aggregation_unknown_field", "nodes[1].ops[0].group_by[0]"],
    ["a dropped key", chained({ op: "drop", fields: ["rider"] }), "aggregation_unknown_field", "nodes[1].ops[1].group_by[0]"],
    ["a feature named like a key", [ride(), table("T", "Ride", ["rider"], { rider: feature("count") })], "aggregation_group_key_collides_with_feature", "nodes[1].ops[0].agg.rider"],
    ["a column that only a sibling has", [ride(), derivedEvent("B", "Ride", [{ op: "map", exprs: { x: "1" } }]), table("T", "Ride", [], { f: feature("sum", { field: "x" }) })], "aggregation_unknown_field", "nodes[2].ops[0].agg.f.params.field"],
  ])("%s", (_, nodes, code, path) => {
    expect(verdict(nodes)).toMatchObject({ code, path: path instanceof RegExp ? expect.stringMatching(path) : path });
  });

  test.for(["{", "[]", "{}", '{"nodes":{}}', '{"nodes":[7]}'])("the body %s", (text) => {
    expect(refusal(() => serve([]).send(OPCODE.register, text))).toMatchObject({
      code: INVALID,
      status: 400,
    });
  });
});

describe("a feature is refused", () => {
  const verdictOn = (op, params) =>
    verdict([ride(), table("Stats", "Ride", ["rider"], { f: feature(op, params) })]);
  const field = "fare";

  // prettier-ignore
  const CAUSES: Record<string, [op: string, param: string, value: unknown, others?: object][]> = {
    aggregation_unknown_field: [
      ["sum", "field", undefined], ["sum", "field", "tip"], ["n_unique", "field", undefined],
      ["histogram", "field", "tip", { buckets: [1] }], ["geo_distance", "lat_field", "tip", { lon_field: field }],
      ["lag", "n", 1025, { field }], ["first_n", "n", 1025, { field }], ["time_since_last_n", "n", 1025],
    ],
    aggregation_invalid_where: ["(fare >", "tip > 1", "fare == 'x'", "isnul(fare)", "fare"].map((text) => ["count", "where", text]),
    aggregation_invalid_window: [
      ...["1", "0s", "-1s", "1.5h", "1h30m", "1 h", "1H", "1w", "", "99999999999999999999d"].map((text) => ["count", "window", text]),
      ["first_seen_in_window", "window", undefined], ["streak", "window", "forever"], ["lag", "window", "1h", { field, n: 1 }],
      ["hour_of_day_histogram", "window", "1h"], ["geo_spread", "window", "1h", { lat: field, lon: field }],
      ["ewma", "window", "1h", { field, half_life: "1h" }], ["delta_from_prev", "window", "1h", { field }],
      ["z_score", "baseline_window", "soon", { field }],
    ],
    window_not_supported: [["bloom_member", "window", "1h", { field }]],
    invalid_percentile_q: [0, 1, 95].map((q) => ["quantile", "q", q, { field }]),
    invalid_top_k_k: [0, 1025].map((k) => ["top_k", "k", k, { field }]),
    invalid_bloom_fpr: [0, 1].map((rate) => ["bloom_member", "target_fpr", rate, { field }]),
    aggregation_invalid_half_life: [undefined, "soon", "0s", "forever"].map((text) => ["ewma", "half_life", text, { field }]),
    aggregation_invalid_sub_window: [undefined, "soon", "0s", "forever"].map((text) => ["burst_count", "sub_window", text]),
    schema_mismatch: [
      ...["rider", "paid", "photo"].map((name) => ["sum", "field", name]),
      ["geo_distance", "lon_field", "rider", { lat_field: field }],
    ],
    aggregation_invalid_param: [
      ["count", "windw", "1h"], ["outlier_count", "sigma", 0, { field }], ["outlier_count", "sigma", "3", { field }],
      ...[[2, 1], [1, 1], times(1025, (i) => i)].map((edges) => ["histogram", "buckets", edges, { field }]),
      ["entropy", "max_categories", 0, { field }], ["event_type_mix", "max_categories", 65_537, { field: "rider" }],
      ["event_type_mix", "categories", "a", { field: "rider" }], ["most_recent_n", "n", 65_537, { field }],
      ["reservoir_sample", "samples", 65_537, { field }], ["bloom_member", "expected_n", 2 ** 24 + 1, { field }],
      ["distance_from_home", "samples", 0, { lat: field, lon: field }],
    ],
  };

  for (const [code, causes] of Object.entries(CAUSES)) {
    test.each(causes)(`as ${code} when %s has %s %o`, (op, param, value, others) => {
      const path = `nodes[1].ops[0].agg.f.params.${param}`;
      expect(verdictOn(op, { ...others, [param]: value })).toMatchObject({ code, path });
    });
  }

  test("when its window is a number, rather than being taken as a lifetime", () => {
    expect(verdictOn("count", { window: 3600 }).path).toBe("nodes[1].ops[0].agg.f.params.window");
  });

  test.for(["avg", "variance", "stddev", "count_distinct", "percentile", "Count", "constructor"])(
    "when its operator is %s",
    (op) => {
      for (const window of [undefined, "1h"]) {
        expect(verdictOn(op, { field, window })).toMatchObject({
          code: "aggregation_unknown_op",
          path: "nodes[1].ops[0].agg.f.op",
        });
      }
    },
  );

  test.each([
    ...["first_n", "last_n", "lag", "time_since_last_n", "most_recent_n"].map((op) => [op, "n", 0]),
    ["reservoir_sample", "samples", 0],
    ["histogram", "buckets", []],
  ])("as unbounded when %s has no %s", (op, param, nothing) => {
    for (const size of [undefined, nothing]) {
      expect(
        verdictOn(op, { field: op === "time_since_last_n" ? undefined : field, [param]: size }),
      ).toMatchObject({
        code: "unbounded_op_in_lifetime_mode",
        path: "nodes[1].Stats.ops[0].agg.f",
        message: expect.stringMatching(new RegExp(`${op}.*\\b${param}\\b|\\b${param}\\b.*${op}`)),
      });
    }
  });
});

describe("a registration is accepted with", () => {
  test.each([
    [
      "null settings, known or not",
      [ride({ cold_after_ms: null, dedupe_key: null, novelty: null }), stats()],
    ],
    [
      "durations as text",
      [ride({ cold_after: "7d", keep_events_for: "30d", dedupe_key: "rider", dedupe_window: "1h" }), stats()],
    ],
    [
      "null params",
      [ride(), table("Stats", "Ride", ["rider"], { trips: feature("count", { window: null, where: null }) })],
    ],
    [
      "a schema that guesses wrong",
      [ride(), stats({ schema: { fields: { trips: "str", gone: "f64" }, optional_fields: [] } })],
    ],
    [
      "a group_by in a node of output kind event",
      [ride(), stats({ output_kind: "event", table_primary_key: undefined })],
    ],
    ["one feature name in two tables", [ride(), table("Other", "Ride", ["stops"], trips), stats()]],
    ["a name of 128 bytes", [ride({ name: "a".repeat(128) }), ride(), stats()]],
  ])("%s", (_, nodes) => {
    const h = serve(nodes);
    h.push("Ride", { rider: "r", fare: 1, stops: 1, paid: true });
    expect(h.get("Stats", "r")).toEqual({ trips: 1 });
  });

  test("any text as a field or feature name", () => {
    const names = ['a"b\\', "`${x}`", "*/ 😀", "constructor", "0"];
    const fields = Object.fromEntries(names.map((name) => [name, "str"]));
    const agg = Object.fromEntries(names.map((name) => [name, feature("last", { field: name })]));
    const h = serve([event("Odd", fields), table("All", "Odd", [], agg)]);
    const values = Object.fromEntries(names.map((name, i) => [name, `v${i}`]));
    h.push("Odd", values);
    expect(Object.entries(h.get("All", ""))).toEqual(Object.entries(values));
  });
});
