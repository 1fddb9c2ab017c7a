import { describe, expect, test } from "vitest";
import { times } from "../model/index.js";
import { entity, event, feature, OPCODE, refusal, serve, SUBJECTS, table } from "./build.js";

const first = (params = {}) => feature("first", { field: "x", ...params });

describe.for(SUBJECTS)("first (%s)", (subject) => {
  test("waits through null values and missing fields, reading null meanwhile", () => {
    const { push, read } = entity(subject, { x: "str?" }, { first: first() });
    push(1, { x: null });
    expect(read(1)).toEqual({ first: null });
    push(2);
    expect(read(2)).toEqual({ first: null });
    push(3, { x: "a" });
    expect(read(3)).toEqual({ first: "a" });
  });

  test("reads null while its condition has excluded every event, then takes the first match that has a value", () => {
    const { push, read } = entity(subject, { x: "str?", ok: "bool?" }, { first: first({ where: "ok" }) });
    for (const fields of [
      { x: "false", ok: false },
      { x: "null", ok: null },
      { x: "absent" },
      { x: null, ok: true },
    ]) {
      push(0, fields);
      expect(read(0)).toEqual({ first: null });
    }
    push(0, { x: "true", ok: true });
    expect(read(0)).toEqual({ first: "true" });
  });

  test("never changes once it has a value, whatever follows and however long the entity idles", () => {
    const { push, read } = entity(subject, { x: "str?" }, { first: first() });
    for (const x of ["m", "a", null, "z"]) push(5, { x });
    push(1e12, { x: "later" });
    expect(read(2e12)).toEqual({ first: "m" });
  });

  test.each([
    ["an empty string", "str", "", "next"],
    ["digits in a string", "str", "007", "next"],
    ["a long string", "str", "é😀\n".repeat(3000), "next"],
    ["zero", "i64", 0, 1],
    ["the largest integer", "i64", 2n ** 63n - 1n, 1],
    ["the smallest integer", "i64", -(2n ** 63n), 1],
    ["a float", "f64", 0.1, 1],
    ["false", "bool", false, true],
    ["a date, unparsed", "datetime", "2031-05-01T10:00:00+02:00", "next"],
    ["an empty list", "json", [], [1]],
    ["a nested value", "json", { tags: ["a", null, 1.5], id: 2n ** 60n }, 1],
  ])("keeps %s, with its type", (_, type, x, next) => {
    const { push, read } = entity(subject, { x: type }, { first: first() });
    push(0, { x });
    push(1, { x: next });
    expect(read(1)).toEqual({ first: x });
  });

  test("starts again only when the entity is evicted", () => {
    const { push, read } = entity(subject, { x: "str?" }, { first: first() }, { cold_after_ms: 500 });
    push(0, { x: "a" });
    push(500, { x: "b" });
    expect(read(1000)).toEqual({ first: "a" });
    expect(read(1001)).toEqual({});
    push(1001);
    expect(read(1001)).toEqual({ first: null });
    push(1002, { x: "c" });
    expect(read(1002)).toEqual({ first: "c" });
  });

  test("is mirrored by last, extended by first_n, and dated by first_seen", () => {
    const agg = {
      first: first(),
      last: feature("last", { field: "x" }),
      two: feature("first_n", { field: "x", n: 2 }),
      when: feature("first_seen"),
    };
    const { push, read } = entity(subject, { x: "str" }, agg);
    ["a", "b", "c"].forEach((x, i) => push(10 + i, { x }));
    expect(read(20)).toEqual({ first: "a", last: "c", two: ["a", "b"], when: 10 });
  });

  test("its windowed stand-in, last_n of one, lists the latest value in the window rather than the earliest", () => {
    const { push, read } = entity(
      subject,
      { x: "str" },
      { recent: feature("last_n", { field: "x", n: 1, window: "1h" }) },
    );
    push(0, { x: "a" });
    expect(read(0)).toEqual({ recent: ["a"] });
    push(7, { x: "b" });
    expect(read(3_600_006)).toEqual({ recent: ["b"] });
    expect(read(3_600_007)).toEqual({ recent: [] });
  });
});

describe("first", () => {
  const pipeline = (type, definition = first()) => [
    event("Event", { key: "str", x: type }),
    table("Table", "Event", ["key"], { first: definition }),
  ];

  test("is kept for each entity, and an unseen entity has no row", () => {
    const h = serve(pipeline("str"));
    h.pushBatch("Event", [
      { key: "a", x: "1" },
      { key: "b", x: "2" },
      { key: "a", x: "3" },
    ]);
    expect(["a", "b", "c"].map((key) => h.get("Table", key))).toEqual([{ first: "1" }, { first: "2" }, {}]);
    expect(h.get("Table", "c", { fill: true })).toEqual({ first: null });
  });

  test("waits through NaN and infinities", () => {
    const h = serve(pipeline("f64"), "msgpack");
    for (const x of [NaN, Infinity, -Infinity, 2.5]) h.push("Event", { key: "k", x });
    expect(h.get("Table", "k")).toEqual({ first: 2.5 });
  });

  test("captures a binary value, which reads as null", () => {
    const h = serve(pipeline("bytes"), "msgpack");
    for (const x of [Buffer.from([1, 2]), "text"]) h.push("Event", { key: "k", x });
    expect(h.get("Table", "k")).toEqual({ first: null });
  });

  test.each([
    ["f64", "3", "3.0"],
    ["i64", "3.0", "3"],
    ["i64", "1.5", "1.5"],
    ["str", '"3"', '"3"'],
  ])("in a field of type %s, reads %s back as %s", (type, pushed, read) => {
    const h = serve(pipeline(type));
    h.send(OPCODE.push, `{"event":"Event","body":{"key":"k","x":${pushed}}}`);
    expect(h.send(OPCODE.get, '{"table":"Table","key":"k"}')).toBe(`{"first":${read}}`);
  });

  test("takes no more memory after its value is set", () => {
    const h = serve(pipeline("str"));
    h.push("Event", { key: "k", x: "the first value" });
    const { heapBytes } = h.stats();
    h.pushBatch(
      "Event",
      times(500, (i) => ({ key: "k", x: "x".repeat(i) })),
    );
    expect(h.stats().heapBytes).toBe(heapBytes);
  });

  test("survives a restart", () => {
    const h = serve(pipeline("str"));
    h.push("Event", { key: "k", x: "before" });
    h.restart();
    h.push("Event", { key: "k", x: "after" });
    expect(h.get("Table", "k")).toEqual({ first: "before" });
  });

  test("counts its lifetime from its own registration", () => {
    const h = serve(pipeline("str"));
    h.push("Event", { key: "k", x: "old" });
    h.register({
      nodes: [table("Table", "Event", ["key"], { first: first(), newer: first() })],
      partial: true,
    });
    expect(h.get("Table", "k")).toEqual({ first: "old", newer: null });
    h.push("Event", { key: "k", x: "new" });
    expect(h.get("Table", "k")).toEqual({ first: "old", newer: "new" });
  });

  test("behind a filter an entity with no match has no row, while behind a condition it reads null", () => {
    const filtered = table("Filtered", "Event", ["key"], { first: first() }, [
      { op: "filter", expr: "x > 5" },
    ]);
    const h = serve([...pipeline("i64", first({ where: "x > 5" })), filtered]);
    h.push("Event", { key: "k", x: 1 });
    expect([h.get("Filtered", "k"), h.get("Table", "k")]).toEqual([{}, { first: null }]);
  });

  test.each([
    ["a window", first({ window: "1h" }), "aggregation_invalid_window", "window"],
    ["a window of forever", first({ window: "forever" }), "aggregation_invalid_window", "window"],
    ["no field", feature("first"), "aggregation_unknown_field", "field"],
    ["an unknown field", first({ field: "y" }), "aggregation_unknown_field", "field"],
  ])("is refused with %s", (_, definition, code, param) => {
    const path = `nodes[1].ops[0].agg.first.params.${param}`;
    expect(refusal(() => serve(pipeline("str", definition)))).toMatchObject({ status: 400, code, path });
  });
});
