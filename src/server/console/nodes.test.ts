import { expect, test } from "vitest";
import { derivedEvent, event, feature, serve, shortTable, table } from "../../../test/behaviour/build.js";
import { EVENT, everyOperator, OPERATOR_NAMES, tableOf } from "../../../test/storage/every-state.js";
import { describeNodes } from "./nodes.js";
import { PHRASES } from "./words.js";

const text = (words) => words.map((word) => (typeof word === "string" ? word : `\`${word.code}\``)).join("");
const PAY = event(
  "Pay",
  { user: "str", cents: "i64", city: "str?", lat: "f64", x: "f64" },
  { dedupe_key: "user", cold_after: "90m" },
);

test("every operator has a sentence, which names its input, its condition and its window", () => {
  expect(Object.keys(PHRASES).sort()).toEqual(OPERATOR_NAMES.toSorted());
  const agg = { ...everyOperator(1), ...everyOperator(2), ...everyOperator(3) };
  const [, { features }] = describeNodes(serve([EVENT, tableOf("All", [], agg)]).engine);
  for (const { name, op, words } of features) {
    const { field, where, window = "forever", baseline_window = window } = agg[name].params;
    expect(text(words), name).not.toMatch(/undefined|NaN/);
    if (field !== undefined && !op.endsWith("streak")) expect(text(words), name).toContain(`\`${field}\``);
    expect(text(words).includes(" where `"), name).toBe(where !== undefined);
    expect(text(words).includes(" in the last "), name).toBe(baseline_window !== "forever");
  }
});

test.each([
  [
    "sum",
    { field: "cents", window: "1h", where: "(city == ')')" },
    "Sum of `cents` where `city == ')'` in the last hour",
  ],
  [
    "count",
    { window: "1d", where: "(x > 1) and (x < 2)" },
    "Number of events where `(x > 1) and (x < 2)` in the last 24 hours",
  ],
  ["quantile", { expr: "(cents / 100.0)", q: 0.92 }, "92nd percentile of `cents / 100.0`"],
  ["top_k", { field: "city", window: "7d" }, "The 10 most frequent values of `city` in the last 7 days"],
  ["ema", { field: "x", half_life: "90s" }, "Moving average of `x`, with a half-life of 90 seconds"],
  ["geo_distance", { lon_field: "x" }, "Distance, in km, along the points `lat`, `x`"],
])("%s reads as a sentence", (op, params, sentence) => {
  const [, { features }] = describeNodes(
    serve([PAY, shortTable("T", ["user"], { f: feature(op, params) })]).engine,
  );
  expect(text(features[0].words)).toBe(sentence);
});

test("a node shows its own steps, and not those of its upstream that it repeats", () => {
  const big = [{ op: "filter", expr: "(cents > 100)" }];
  const own = [
    { op: "fillna", defaults: { city: "?" } },
    { op: "rename", mapping: { city: "town" } },
  ];
  const agg = { sum: feature("sum", { field: "x" }), mean: feature("mean", { field: "x" }) };
  const h = serve([
    PAY,
    derivedEvent("Big", "Pay", big),
    table("Town", "Big", ["town"], agg, [...big, ...own]),
  ]);
  const [pay, derived, town] = describeNodes(h.engine);
  expect(pay.settings.map(text)).toEqual([
    "A push that repeats `user` within 24 hours is ignored",
    "An entity is forgotten after 90 minutes without an event",
    "Events are not retained",
  ]);
  expect(derived.steps.map(text)).toEqual(["Keep events where `cents > 100`"]);
  expect(town.steps.map(text)).toEqual(['Replace a missing `city` with `"?"`', "Rename `city` to `town`"]);
  expect(town).toMatchObject({
    upstream: "Big",
    event: "Pay",
    features: [{ sharesWith: ["mean"] }, { sharesWith: ["sum"] }],
  });
});
