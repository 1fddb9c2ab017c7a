import { expect, test } from "vitest";
import { intBetween, near } from "./expected.js";
import { matches, Model, OPERATORS, randomScenario, rowDifferences } from "./index.js";

test("the model has all 54 operators, and a default scenario uses each of them", () => {
  const [{ nodes }] = randomScenario(1).steps;
  const used = Object.values(nodes.at(-1).ops.at(-1).agg).map(({ op }) => (op === "ema" ? "ewma" : op));
  expect(Object.keys(OPERATORS)).toHaveLength(54);
  expect(new Set(used)).toEqual(new Set(Object.keys(OPERATORS)));
});

test("a seed repeats its scenario", () => {
  const options = { tables: 2, chainLengthMax: 3, changes: 10 };
  expect(randomScenario(7, options)).toEqual(randomScenario(7, options));
  expect(randomScenario(8, options)).not.toEqual(randomScenario(7, options));
});

test.each([
  ["an integer that lost digits", 2n ** 53n + 1n, 2 ** 53],
  ["a large integer sent as a float", 2n ** 60n, 2 ** 60],
  ["a number as text", 5n, "5"],
  ["zero for null", null, 0],
  ["null for zero", near(0), null],
  ["a float off in the ninth digit", near(1), 1 + 1e-9],
  ["a count outside its bound", intBetween(5, 4, 6), 7],
  ["a longer list", [1n], [1, 2]],
  ["an object for a list", [], {}],
  ["an extra member", { a: 1n }, { a: 1, b: 2 }],
])("the comparison refuses %s", (_, expected, actual) => {
  expect(matches(expected, actual)).toBe(false);
});

test("the comparison allows no trace of a huge value that has left the window", () => {
  const model = new Model();
  const agg = { total: { op: "sum", params: { field: "x", window: "1s" } } };
  model.register({
    nodes: [
      { kind: "event", name: "Reading", schema: { fields: { x: "f64" } } },
      { kind: "derivation", name: "All", output_kind: "table", key: [], agg },
    ],
  });
  model.push("Reading", { x: 1e15 });
  model.at(500).push("Reading", { x: 0.1 });
  const row = model.at(1000).get("All", "");
  expect(rowDifferences(row, { total: 0.1 })).toEqual([]);
  expect(rowDifferences(row, { total: 1e15 + 0.1 - 1e15 })).toHaveLength(1);
});
