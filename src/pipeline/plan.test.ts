import { expect, test } from "vitest";
import { Harness } from "../../test/support/harness.js";
import { CHAIN_DEPTH_MAX } from "./expression.js";
import { EXPRESSION_DEPTH_MAX } from "./parser.js";
import { PIPELINE_LIMITS } from "./payload.js";

const event = { kind: "event", name: "E", schema: { fields: { k: "str", x: "i64" } } };
const derived = (name, upstream, ops) => ({
  kind: "derivation",
  name,
  output_kind: "event",
  upstreams: [upstream],
  ops,
  schema: {},
});
const last = { op: "last", params: { field: "x" } };
const table = (upstream, ops = [], agg = { last }) => ({
  ...derived("T", upstream, ops),
  output_kind: "table",
  key: ["k"],
  agg,
});
const compute = (exprs) => ({ op: "with_columns", exprs });
const range = (length, item) => Array.from({ length }, (_, index) => item(index));

function rowOf(...payloads) {
  const harness = new Harness();
  for (const payload of payloads) harness.register(payload);
  harness.push("E", { k: "a", x: 0 });
  return harness.get("T", "a");
}

test("the deepest chain runs, and a deeper one is refused", () => {
  const ops = range(CHAIN_DEPTH_MAX / 256, () => compute({ x: `x${" + 1".repeat(256)}` }));
  expect(rowOf({ nodes: [event, table("E", ops)] })).toEqual({ last: CHAIN_DEPTH_MAX });
  expect(() => rowOf({ nodes: [event, table("E", [...ops, compute({ x: "x + 1" })])] })).toThrow(
    "depth limit",
  );
});

test("the most nested text is refused with a code, whatever it holds", () => {
  const x =
    "x or x and not x < x + x * (".repeat(EXPRESSION_DEPTH_MAX) + "x" + ")".repeat(EXPRESSION_DEPTH_MAX);
  expect(() => rowOf({ nodes: [event, table("E", [compute({ x })])] })).toThrow("depth limit");
});

test("a table may join the longest line of derived events, which starts with the deepest expression", () => {
  const x = "(1 + ".repeat(EXPRESSION_DEPTH_MAX) + "x" + ")".repeat(EXPRESSION_DEPTH_MAX);
  const line = range(PIPELINE_LIMITS.nodes - 3, (index) => derived(`D${index + 1}`, `D${index}`, []));
  const nodes = [event, derived("D0", "E", [compute({ x })]), ...line];
  expect(rowOf({ nodes }, { nodes: [table(line.at(-1).name)] })).toEqual({ last: EXPRESSION_DEPTH_MAX });
});

test("a chain cannot gather columns without limit", () => {
  const ops = range(3, (op) => compute(Object.fromEntries(range(1000, (index) => [`c${op}_${index}`, "x"]))));
  expect(() => rowOf({ nodes: [event, table("E", ops)] })).toThrow(`${PIPELINE_LIMITS.columns} columns`);
});

test("any text is a feature's name or a literal", () => {
  const names = ["", "__proto__", "constructor", "\0".repeat(9), "`${x}`", "*/ throw 1; //\n", "é😀"];
  const agg = Object.fromEntries(
    names.map((name) => [name, { op: "last", params: { expr: JSON.stringify(name) } }]),
  );
  expect(Object.entries(rowOf({ nodes: [event, table("E", [], agg)] }))).toEqual(
    names.map((name) => [name, name]),
  );
});

test("a source is inferred past events that lack a column, and is kept when a second one fits", () => {
  const withFields = (name, fields) => ({ ...event, name, schema: { fields } });
  const short = {
    ...table("", [compute({ z: "w", w: "x + 1" })], { last: { op: "last", params: { field: "z" } } }),
    upstreams: undefined,
  };
  const nodes = [withFields("A", { k: "str" }), withFields("B", { x: "i64" }), event, short];
  const twin = { ...event, name: "Twin" };
  expect(rowOf({ nodes }, { nodes: [twin, short] })).toEqual({ last: 1 });
  expect(() => rowOf({ nodes: [twin, ...nodes] })).toThrow('"Twin", "E" all have');
});

test("a pipeline's total of ops and of expression text is bounded", () => {
  const register = (count, ops) => () =>
    new Harness().register({ nodes: [event, ...range(count, (index) => derived(`D${index}`, "E", ops))] });
  const drops = range(256, () => ({ op: "drop", fields: [] }));
  const filter = [{ op: "filter", expr: "x > 0".padEnd(65_536) }];

  expect(register(16, drops)).not.toThrow();
  expect(register(17, drops)).toThrow("4096 ops in all");
  expect(register(4, filter)).not.toThrow();
  expect(register(5, filter)).toThrow("262144 characters of expressions");
});
