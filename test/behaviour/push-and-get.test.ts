import { describe, expect, test } from "vitest";
import { OPERATORS, ideal, Model, randomScenario } from "../model/index.js";
import { derivedEvent, event, feature, OPCODE, refusal, serve, table } from "./build.js";

const RIDE = { rider: "r", fare: 7, stops: 2, paid: true };
const last = (field) => feature("last", { field });
const trips = { trips: feature("count") };
const NODES = [
  event("Ride", { rider: "str", fare: "f64", stops: "i64", paid: "bool", city: "str?", extra: "json?" }),
  derivedEvent("Paid", "Ride", [{ op: "filter", expr: "paid" }]),
  table("Riders", "Ride", ["rider"], { ...trips, city: last("city") }),
  table("Routes", "Ride", ["rider", "city"], trips),
  table("Stops", "Ride", ["stops"], trips),
  table("Flags", "Ride", ["paid"], trips),
  table("Mixed", "Ride", ["stops", "paid"], trips),
  table("All", "Ride", [], {
    ...trips,
    fare: last("fare"),
    sum: feature("sum", { field: "stops" }),
    kinds: feature("n_unique", { field: "extra" }),
  }),
];

describe.for(["json", "msgpack"])("in %s", (format) => {
  function given(...rides) {
    const h = serve(NODES, format);
    for (const fields of rides) h.push("Ride", { ...RIDE, ...fields });
    return h;
  }

  describe("a push", () => {
    test.each([
      ["a missing field", { fare: undefined }, "invalid_event"],
      ["a null in a required field", { fare: null }, "invalid_event"],
      ["a number for a string", { rider: 7 }, "invalid_event"],
      ["a numeric string", { fare: "7" }, "invalid_event"],
      ["a boolean for a number", { stops: true }, "invalid_event"],
      ["a number for a boolean", { paid: 1 }, "invalid_event"],
      ["the wrong type in an optional field", { city: 7 }, "invalid_event"],
      ["an integer beyond 64 bits", { stops: 2n ** 63n }, "invalid_event"],
      ["an unknown field", { tip: 1 }, "unknown_field_v0"],
      ["an event time", { event_time: 1 }, "unknown_field_event_time_v0"],
      ["an event time in ms", { event_time_ms: 1 }, "unknown_field_event_time_v0"],
      ["a NUL", { city: "a\0" }, "control_character_in_string"],
      ["a DEL", { city: "a\x7f" }, "control_character_in_string"],
      ["a C1 control", { city: "a\x9f" }, "control_character_in_string"],
      ["a nested control character", { extra: [{ "k\x01": 1 }] }, "control_character_in_string"],
    ])("with %s is refused by name and changes nothing, alone or in a batch", (_, fields, code) => {
      const [h, body, [name]] = [given(), { ...RIDE, ...fields }, Object.keys(fields)];
      expect(refusal(() => h.push("Ride", body))).toMatchObject({
        status: 400,
        code,
        path: expect.stringContaining(name),
      });
      expect(refusal(() => h.pushBatch("Ride", [RIDE, body, RIDE]))).toMatchObject({
        code,
        path: expect.stringMatching(/^bodies\[1]/),
      });
      expect(h.get("All", "")).toEqual({});
    });

    test.for(["Trip", "Paid", "Riders"])("to %s, which is not a source event, is not found", (name) => {
      expect(refusal(() => given().push(name, RIDE))).toMatchObject({ status: 404, code: "event_not_found" });
    });

    test("keeps tabs and line breaks", () => {
      expect(given({ city: "a\tb\r\n" }).get("Riders", "r").city).toBe("a\tb\r\n");
    });

    test("is acknowledged with a position that keeps rising, through batches and restarts", () => {
      const h = given();
      const first = h.push("Ride", RIDE);
      const batch = h.pushBatch("Ride", [RIDE, RIDE, RIDE]);
      h.restart();
      expect(first).toEqual({ ack_lsn: expect.any(Number), idempotent_replay: false, registry_version: 1 });
      expect([batch.count, h.get("All", "").trips]).toEqual([3, 4]);
      const positions = [0, first.ack_lsn, batch.ack_lsn, h.push("Ride", RIDE).ack_lsn];
      expect(positions).toEqual([...new Set(positions)].sort((a, b) => a - b));
    });

    test("can read its own entities, as they are after it or as they were before", () => {
      const [h, ride] = [given(), { ...RIDE, city: "Oslo" }];
      const rows = (read) => h.push("Ride", ride, { get: ["Routes", "Stops"], read }).features;
      expect(rows("before")).toEqual({ Routes: {}, Stops: {} });
      expect(rows(undefined)).toEqual({ Routes: { trips: 2 }, Stops: { trips: 2 } });
      expect(rows("before")).toEqual({ Routes: { trips: 2 }, Stops: { trips: 2 } });
    });

    test("that asks for an unknown table is not applied", () => {
      const h = given();
      expect(refusal(() => h.push("Ride", RIDE, { get: ["Nope"] })).code).toBe("unknown_table");
      expect(h.get("All", "")).toEqual({});
    });
  });

  describe("a key", () => {
    test("that is an integer keeps all 64 bits, and is read as a number or as text", () => {
      const ids = [42, 2n ** 63n - 1n, 2n ** 63n - 2n, 2n ** 60n - 1n, -(2n ** 63n)];
      const h = given(...ids.map((stops) => ({ stops })));
      for (const id of ids)
        expect([id, String(id), [id]].map((key) => h.get("Stops", key).trips)).toEqual([1, 1, 1]);
    });

    test("that is a boolean is read as one or as text", () => {
      const h = given({});
      expect([true, "true", false].map((key) => h.get("Flags", key))).toEqual([
        { trips: 1 },
        { trips: 1 },
        {},
      ]);
    });

    test("of several columns is read as a list or joined by pipes", () => {
      const h = given({});
      expect([[2, true], ["2", "true"], "2|true"].map((key) => h.get("Mixed", key).trips)).toEqual([1, 1, 1]);
    });

    test("may contain a pipe, or be empty, without ambiguity", () => {
      const h = given({ rider: "a|b", city: "c" }, { rider: "a", city: "b|c" }, { rider: "", city: "" });
      expect([["a|b", "c"], ["a", "b|c"], "|"].map((key) => h.get("Routes", key).trips)).toEqual([1, 1, 1]);
      expect(["a|b", ""].map((key) => h.get("Riders", key).trips)).toEqual([1, 1]);
    });

    test("that is null or absent makes only that table skip the event", () => {
      const h = given({ city: null }, {});
      expect([h.get("Routes", "r|"), h.get("Routes", "r|null"), h.get("Riders", "r").trips]).toEqual([
        {},
        {},
        2,
      ]);
    });

    test.each([
      ["Routes", "r"],
      ["Routes", ["r", "a", "b"]],
      ["All", "r"],
    ])("of the wrong length for %s is refused: %j", (name, key) => {
      expect(refusal(() => given().get(name, key)).code).toBe("key_parse_failure");
    });
  });

  describe("a read", () => {
    test("returns the features asked for, and nothing for an unseen entity unless it is filled", () => {
      const h = given({});
      const rows = [null, [], ["city"]].map((features) => h.get("Riders", "r", { features }));
      expect(rows).toEqual([{ trips: 1, city: null }, {}, { city: null }]);
      expect([false, true].map((fill) => h.get("Riders", "x", { features: ["trips"], fill }))).toEqual([
        {},
        { trips: 0 },
      ]);
    });

    test("fills in the empty value of every operator, without creating the entity", () => {
      const [{ nodes }] = randomScenario(1).steps;
      const [h, model, { name, table_primary_key }] = [serve(nodes, format), new Model(), nodes.at(-1)];
      model.register({ nodes });
      const key =
        table_primary_key.length === 0
          ? ""
          : table_primary_key.map(
              (column) => ({ str: "x", i64: 1, bool: true })[nodes[0].schema.fields[column]],
            );
      const row = h.get(name, key, { fill: true });
      expect(Object.keys(row)).toHaveLength(Object.keys(OPERATORS).length);
      expect(row).toEqual(ideal(model.get(name, key, { fill: true })));
      expect(h.stats().entities).toBe(0);
    });

    test("that the caller got wrong has a specific code, never a server error", () => {
      const h = given({});
      expect(refusal(() => h.get("Paid", "r"))).toMatchObject({ status: 404, code: "unknown_table" });
      expect(refusal(() => h.get("Riders", "x", { features: ["tips"] }))).toMatchObject({
        status: 400,
        code: "feature_not_found",
        message: expect.stringContaining("tips"),
      });
      expect(refusal(() => h.get(7, "r")).status).toBe(400);
      expect(refusal(() => h.get("Riders", "r", { features: "trips" })).status).toBe(400);
    });

    test("in a batch answers slot by slot, but fails whole on an unknown feature or a malformed entry", () => {
      const h = given({});
      const requests = [
        { table: "Stops", key: 2 },
        { table: "Nope", key: "r" },
        { table: "Routes", key: "r" },
        { table: "Stops", entity_id: "9" },
      ];
      const failed = (code) => ({ error: expect.objectContaining({ code }) });
      expect(h.batchGet(requests, { fill: true })).toEqual([
        { trips: 1 },
        failed("unknown_table"),
        failed("key_parse_failure"),
        { trips: 0 },
      ]);
      expect(h.batchGet([])).toEqual([]);
      for (const mistake of [{ features: ["tips"] }, { entity_id: "2" }]) {
        expect(refusal(() => h.batchGet([requests[0], { ...requests[0], ...mistake }])).status).toBe(400);
      }
    });
  });
});

describe("in JSON text", () => {
  const ride = (more = "") => `{"rider":"r","fare":7,"stops":2,"paid":true${more}}`;
  const read = (h, name) => h.send(OPCODE.get, `{"table":"All","key":"","features":["${name}"]}`);

  test("floats are written with a fraction, and counts without", () => {
    const h = serve(NODES);
    h.send(OPCODE.push, `{"event":"Ride","body":${ride()}}`);
    expect(["trips", "fare", "sum"].map((name) => read(h, name))).toEqual([
      '{"trips":1}',
      '{"fare":7.0}',
      '{"sum":2.0}',
    ]);
  });

  test("numbers are equal by value, however they are spelt", () => {
    const h = serve(NODES);
    for (const x of ["5", "5.0", "0.5e1", "0", "-0.0", '"5"'])
      h.send(OPCODE.push, `{"event":"Ride","body":${ride(`,"extra":${x}`)}}`);
    expect(read(h, "kinds")).toBe('{"kinds":3}');
  });

  test("the last of a repeated field wins, under data or body, in any order", () => {
    const h = serve(NODES);
    h.send(OPCODE.push, `{"data": ${ride(',"fare":8')}, "note": [1], "event": "Ride"}`);
    expect(read(h, "fare")).toBe('{"fare":8.0}');
    h.send(OPCODE.pushBatch, `{"bodies":[${ride(',"fare":9')}],"event":"Ride"}`);
    expect(read(h, "fare")).toBe('{"fare":9.0}');
  });

  test.for([
    "",
    "{",
    "[]",
    `{"body":${ride()}}`,
    '{"event":"Ride","body":[]}',
    `{"event":"Ride","body":${ride(',"fare":NaN')}}`,
  ])("the envelope %j is refused", (text) => {
    const h = serve(NODES);
    expect(refusal(() => h.send(OPCODE.push, text))).toMatchObject({ status: 400, code: expect.any(String) });
    expect(h.get("All", "")).toEqual({});
  });
});
