/** The helpers against the engine's own catalogue, so that the two cannot drift apart. */
import { readFileSync } from "node:fs";
import { afterAll, describe, expect, test } from "vitest";
import { FAMILIES } from "../../operators/catalog.js";
import * as bv from "../index.js";
import * as exported from "./index.js";

const helpers = { ...exported };
const camelCase = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());

const Sample = bv.event("Sample", {
  id: bv.str(),
  x: bv.i64(),
  lat: bv.f64(),
  lon: bv.f64(),
  keep: bv.bool(),
});
const OPTIONS = {
  n: 2,
  k: 2,
  q: 0.5,
  samples: 2,
  sigma: 1,
  buckets: [1, 5],
  categories: ["1", "2"],
  maxCategories: 8,
  expectedN: 100,
  targetFpr: 0.1,
  halfLife: "1m",
  subWindow: "1s",
};
/** These count the events that do not match, too. */
const SEES_MISSES = /^(ratio|negative_streak)$/;

const operators = Object.entries(FAMILIES).flatMap(([family, members]) =>
  members.map((operator) => ({ name: operator.name, operator, family: family.toLowerCase() })),
);

const clock = bv.manualClock();
const app = await bv.open({ clock });
afterAll(() => app.close());

test("there are 54 operators, and no helper without one", () => {
  expect(operators).toHaveLength(54);
  const names = operators.map(({ name }) => camelCase(name));
  expect(new Set(Object.keys(helpers))).toEqual(new Set([...names, "variance"]));
});

describe.each(operators)("$name", ({ name, operator, family }) => {
  const helper = helpers[camelCase(name)];
  const options = Object.fromEntries(
    Object.keys(operator.params ?? {}).map((param) => [camelCase(param), OPTIONS[camelCase(param)]]),
  );
  const takesWindow = ["bucketed", "exact", "exact-required"].includes(operator.window);
  const inputs = (e) => [[], [e.x], [e.lat, e.lon]][helper.length - 1];
  const declare = (more) =>
    bv.table("T", Sample, { key: "id" }, (e) => ({
      value: helper(...inputs(e), { ...options, where: e.keep, ...more }),
    }));

  test("takes every param and `where`, and is typed as nullable exactly if it is", async () => {
    const T = declare(takesWindow ? { window: "1h" } : {});
    await app.reset();
    await app.register(T);
    for (const x of [1, 2, 1, 2, 1, 2, 90, 2]) {
      for (const keep of [true, false])
        await app.push(Sample, { id: `${keep}`, x, lat: x / 2, lon: x, keep });
      clock.advance("1s");
    }
    const [matched, missed, unseen] = await app.batchGet(T, ["true", "false", "nobody"]);
    expect(matched).not.toEqual(missed);
    if (!SEES_MISSES.test(name)) expect(missed).toEqual(unseen);

    const source = readFileSync(new URL(`${family}.ts`, import.meta.url), "utf8");
    const [, result] = new RegExp(`function ${helper.name}[<(][^]*?\\): Feature<(.*)> \\{`).exec(source);
    expect(result.endsWith("| null")).toBe(unseen.value === null);
  });

  if (!takesWindow)
    test("refuses a window", () => expect(() => declare({ window: "1h" })).toThrow(TypeError));
});
