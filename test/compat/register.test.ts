import { describe } from "vitest";
import { eventNode, tableNode } from "../../bench/workloads/workload.js";
import { answers, compareCases, refuses, usePair } from "./pair.js";
import { get, http, post, register } from "./requests.js";
import { pushRide, registered, Ride, Riders, rideTable } from "./rides.js";

const pair = usePair();
const feature = (op: string, params = {}) => [register([Ride, rideTable({ f: [op, params] })])];
const chained = (op: object) => [register([Ride, rideTable({ f: ["count"] }, { chain: [op] })])];
const neverWorks = "beava accepts a feature that can never have a value";

describe("accepted", () => {
  const Long = {
    kind: "derivation",
    name: "Long",
    output_kind: "event",
    upstreams: ["Ride"],
    ops: [{ op: "filter", expr: "(stops > 2)" }],
  };
  const short = {
    kind: "derivation",
    name: "Far",
    output_kind: "table",
    key: ["rider"],
    agg: { far: { op: "has_seen", params: { where: "stops > 2" } } },
  };
  compareCases(pair, [
    ["an event and a table", [registered]],
    ["several of each", [register([Ride, eventNode("Tip", { id: "str" }), Riders, Long])]],
    ["the same again", [registered, registered]],
    ["no nodes", [registered, register([], { force: true })]],
    [
      "null settings",
      [register([{ ...Ride, dedupe_key: null, cold_after_ms: null, keep_events_for_ms: null }])],
    ],
    [
      "a content type with a charset",
      [http("POST", "/register", { nodes: [Ride] }, "Application/JSON; charset=utf-8")],
    ],
    ["the alias ema", feature("ema", { field: "fare", half_life: "1h" })],
    ["a field on a streak", feature("streak", { field: "fare" })],
    ["a window of forever", feature("count", { window: "forever" })],
    [
      "a group_by in a node of kind event",
      [register([Ride, { ...Riders, output_kind: "event" }]), pushRide(), get("Riders", "r7")],
    ],
    [
      "curl's default content type",
      [http("POST", "/register", { nodes: [Ride] }, "application/x-www-form-urlencoded")],
      answers({ status: "ok" }, "beava refuses the command that its README shows"),
    ],
    [
      "the short table node",
      [register([Ride, short]), pushRide(), get("Far", "r7")],
      answers({ far: true }, "beava documents it and refuses it"),
    ],
    [
      "one feature name in two tables",
      [register([Ride, Riders, rideTable({ trips: ["count"] }, { name: "Cities", keys: ["city"] })])],
      answers({ status: "ok" }, "names belong to a table, where beava wants them unique on the server"),
    ],
    [
      "a table on a derived event",
      [
        register([Ride, Long, tableNode("Far", "Long", ["rider"], { n: ["count"] })]),
        pushRide(),
        pushRide({ stops: 1 }),
        get("Far", "r7"),
      ],
      answers({ n: 1 }, "beava leaves it empty"),
    ],
    [
      "a window on last_n",
      feature("last_n", { field: "fare", n: 1, window: "1h" }),
      answers({ status: "ok" }, "beava documents it and refuses it"),
    ],
  ]);
});

describe("refused payloads", () => {
  const exactPath = (path: string) => ({
    because: "Freshet names the exact place",
    freshet: { body: { error: { path } } },
    only: "path",
  });
  const unsupported = (type: string | null) => async (server) => {
    // beava gives this one error a registry version of 0, whatever the real one.
    const { body, ...reply } = await http("POST", "/register", { nodes: [] }, type)(server);
    return { ...reply, body: body.error };
  };
  compareCases(pair, [
    ["text/plain", [unsupported("text/plain")]],
    ["no content type", [unsupported(null)]],
    ["a body that is not JSON", [post("/register", "{")]],
    ["no nodes member", [post("/register", {})], exactPath("nodes")],
    [
      "an unknown field type",
      [register([eventNode("E", { a: "int" })])],
      exactPath("nodes[0].schema.fields.a"),
    ],
    ["a node of kind table", [register([{ ...Ride, kind: "table" }])]],
    ["an event time field", [register([{ ...Ride, event_time_field: "stops" }])]],
    ["a tolerated delay", [register([{ ...Ride, tolerate_delay_ms: 5 }])]],
    ["a join", chained({ op: "join" })],
    ["a union", chained({ op: "union" })],
    ["a name twice", [register([Ride, Ride])]],
    ["a name with a space", [register([{ ...Ride, name: "a b" }])]],
    ["a reserved name", [register([{ ...Ride, name: "_beava_x" }])]],
    ["a name of 129 bytes", [register([{ ...Ride, name: "a".repeat(129) }])]],
    ["an event with no fields", [register([eventNode("E", {})])]],
    ["an unknown dedupe key", [register([{ ...Ride, dedupe_key: "id" }])]],
    ["a dedupe window of 0", [register([{ ...Ride, dedupe_key: "city", dedupe_window_ms: 0 }])]],
    ["a table with no primary key", [register([Ride, { ...Riders, table_primary_key: undefined }])]],
    ["an unknown upstream", [register([Riders])]],
    ["an upstream listed later", [register([Riders, Ride])]],
    ["a table on a table", [register([Ride, Riders, tableNode("T", "Riders", ["rider"], { n: ["count"] })])]],
    ["an unknown key", [register([Ride, rideTable({ f: ["count"] }, { keys: ["driver"] })])]],
    ["a float key", [register([Ride, rideTable({ f: ["count"] }, { keys: ["fare"] })])]],
    ["a feature named like its key", [register([Ride, rideTable({ rider: ["count"] })])]],
    ["a filter that does not parse", chained({ op: "filter", expr: "(fare >" })],
    ["a filter on an unknown column", chained({ op: "filter", expr: "(tip > 1)" })],
    [
      "an ill-typed filter",
      chained({ op: "filter", expr: "(fare > 'x')" }),
      exactPath("nodes[1].ops[0].expr"),
    ],
    ["a rename onto a column", chained({ op: "rename", mapping: { fare: "stops" } })],
    [
      "a cast to an unknown type",
      chained({ op: "cast", type_map: { fare: "decimal" } }),
      exactPath("nodes[1].ops[0].type_map.fare"),
    ],
    [
      "a filter that is not a condition",
      chained({ op: "filter", expr: "fare" }),
      refuses(400, "invalid_expression", "beava accepts it and drops every event"),
    ],
    [
      "a misspelt setting",
      [register([{ ...Ride, cold_afterms: 5 }])],
      refuses(400, "invalid_registration", "beava ignores it"),
    ],
    [
      "a primary key that is not the grouping",
      [register([Ride, { ...Riders, table_primary_key: ["city"] }])],
      refuses(400, "invalid_registration", "beava ignores the mismatch"),
    ],
    [
      "a dry run of an invalid payload",
      [register([Riders], { dry_run: true })],
      refuses(400, "invalid_registration", "beava's dry run checks nothing"),
    ],
  ]);
});

describe("refused features", () => {
  const ownCode = "beava documents this code and answers invalid_registration";
  compareCases(pair, [
    ["an unknown operator with a window", feature("median", { window: "1h" })],
    ["an unknown field", feature("sum", { field: "tip" })],
    ["first with no field", feature("first")],
    ["first_n with no n", feature("first_n", { field: "fare" })],
    ["histogram with no buckets", feature("histogram", { field: "fare" })],
    ["reservoir_sample with no samples", feature("reservoir_sample", { field: "fare" })],
    ["n over 1,024", feature("last_n", { field: "fare", n: 1025 })],
    ["a malformed window", feature("count", { window: "1 hour" })],
    ["a window of 0", feature("count", { window: "0s" })],
    ["a window on first", feature("first", { field: "fare", window: "1h" })],
    ["a window on has_seen", feature("has_seen", { window: "1h" })],
    ["first_seen_in_window with no window", feature("first_seen_in_window")],
    ["a window on bloom_member", feature("bloom_member", { field: "city", window: "1h" })],
    ["a false-positive rate of 1", feature("bloom_member", { field: "city", target_fpr: 1 })],
    ["a quantile of 1", feature("quantile", { field: "fare", q: 1 })],
    ["a k of 0", feature("top_k", { field: "city", k: 0 })],
    ["a where that does not parse", feature("count", { where: "(fare >" })],
    ["a where on an unknown column", feature("count", { where: "(tip > 1)" })],
    ["a where 600 levels deep", feature("count", { where: `${"(".repeat(600)}pooled${")".repeat(600)}` })],
    [
      "an unknown operator",
      feature("median"),
      refuses(400, "aggregation_unknown_op", "beava calls it unbounded"),
    ],
    [
      "no half_life",
      feature("ewma", { field: "fare" }),
      refuses(400, "aggregation_invalid_half_life", ownCode),
    ],
    [
      "no sub_window",
      feature("burst_count", { window: "1h" }),
      refuses(400, "aggregation_invalid_sub_window", ownCode),
    ],
    ["sum with no field", feature("sum"), refuses(400, "aggregation_unknown_field", neverWorks)],
    ["sum of a string", feature("sum", { field: "city" }), refuses(400, "schema_mismatch", neverWorks)],
    [
      "an ill-typed where",
      feature("count", { where: "(fare == 'x')" }),
      refuses(400, "aggregation_invalid_where", neverWorks),
    ],
    [
      "a misspelt param",
      feature("count", { windw: "1h" }),
      refuses(400, "aggregation_invalid_param", "beava ignores it and counts for ever"),
    ],
  ]);
});
