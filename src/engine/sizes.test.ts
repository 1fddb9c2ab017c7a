import { expect, test } from "vitest";
import { event, feature, serve, table } from "../../test/behaviour/build.js";
import { EVENT, everyOperator, pushSome, START, tableOf } from "../../test/storage/every-state.js";
import { measureTable, sampleRows, TableMeter } from "./sizes.js";

function measure({ engine: { registry } }, name) {
  const meter = new TableMeter(registry.tables.get(name), registry.runtime.heap);
  for (const row of sampleRows(registry.tables.get(name).entities)) {
    meter.add(row);
    if (meter.hasEnough) break;
  }
  const sizes = meter.estimate();
  return { ...sizes, bytes: [...sizes.featureBytes.values()].reduce((a, b) => a + b, sizes.keyBytes) };
}

const VISIT = event("Visit", { user: "str", page: "i64" });

test("the features and keys of a small table add up to all the memory in use, for every operator", () => {
  const nodes = (agg) => [{ ...EVENT, dedupe_key: null }, tableOf("All", ["shop"], agg)];
  const h = serve(nodes(everyOperator(1))).at(START);
  pushSome(h, 1, 200);
  h.register({ nodes: nodes({ ...everyOperator(1), ...everyOperator(2) }) });
  pushSome(h, 2, 200);
  const { bytes, sampled, entities, featureBytes } = measure(h, "All");
  expect(sampled).toBe(entities);
  expect(bytes).toBeCloseTo(h.engine.registry.usedBytes, 3);
  expect(bytes).toBeCloseTo(measureTable(h.engine.registry.tables.get("All")).bytes, 3);
  expect(Math.min(...featureBytes.values())).toBeGreaterThan(0);
});

test("closed buckets count towards their own feature, and sharers split their state", () => {
  const window = { window: "64s", field: "page" };
  const agg = {
    pages: feature("n_unique", window),
    sum: feature("sum", window),
    mean: feature("mean", window),
  };
  const h = serve([VISIT, table("User", "Visit", ["user"], agg)]);
  for (let page = 0; page < 2000; page++) h.at(START + 20 * page).push("Visit", { user: "u", page });
  const { pages, sum, mean } = Object.fromEntries(measure(h, "User").featureBytes);
  expect(pages).toBeGreaterThan(2000 * 8);
  expect(sum).toBe(mean);
  expect(sum).toBeLessThan(1000);
});

test("a large table is estimated from a bounded sample, though its old rows are the heavy ones", () => {
  const h = serve([
    VISIT,
    table("User", "Visit", ["user"], { pages: feature("n_unique", { field: "page" }) }),
  ]);
  const visits = (users, page) => Array.from({ length: users }, (_, user) => ({ user: `u${user}`, page }));
  h.pushBatch("Visit", visits(10_000, 0));
  for (let page = 1; page < 12; page++) h.pushBatch("Visit", visits(2000, page));
  const { bytes, sampled } = measure(h, "User");
  expect(sampled).toBe(512);
  expect(bytes / h.engine.registry.usedBytes).toBeCloseTo(1, 1);
});
