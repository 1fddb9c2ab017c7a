import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { expect, test } from "vitest";
import { FLIGHTS, flightPipeline, nameOf, sameValuesQuery } from "../../bench/workloads/flights.js";
import { run } from "../cli/run.js";
import { save, scratch } from "../cli/scratch.js";

const FEATURES = [
  { op: "count" },
  { op: "first", field: "destination" },
  { op: "last", field: "delay" },
  { op: "count", window: "1h" },
  { op: "mean", field: "delay", window: "1h" },
  { op: "max", field: "delay", window: "1h" },
  { op: "count", window: "7d" },
  { op: "sum", field: "delay", window: "7d" },
  { op: "mean", field: "delay", window: "7d" },
  { op: "min", field: "delay", window: "7d" },
];

/** DuckDB's own mean of many integers is now and then one bit off their sum over their count. */
const expected = (name) =>
  name === "Airport.mean_delay_7d"
    ? 'theirs."Airport.sum_delay_7d" / theirs."Airport.count_7d"'
    : `theirs."${name}"`;

test("on three million flights, every cell equals DuckDB's", { timeout: 600_000 }, async () => {
  const pipeline = save("flights.json", JSON.stringify(flightPipeline(FEATURES)));
  const out = join(scratch, "flights.parquet");
  const result = await run(["training-set", pipeline, "--events", FLIGHTS, "--time", "date", "--out", out]);
  expect(result.code).toBe(0);

  const features = FEATURES.map((each) => `Airport.${nameOf(each)}`);
  const columns = ["delay", "distance", "origin", "destination", ...features];
  const differences = [
    "count_if(epoch_ms(ours.date) IS DISTINCT FROM epoch_ms(theirs.date)) AS date",
    ...columns.map((name) => `count_if(ours."${name}" IS DISTINCT FROM ${expected(name)}) AS "${name}"`),
  ];
  const connection = await (await DuckDBInstance.create()).connect();
  const answer = await connection.runAndReadAll(`
    SELECT count(ours.date) AS rows, ${differences.join()}
    FROM '${out}' AS ours POSITIONAL JOIN (${sameValuesQuery(FEATURES, FLIGHTS)} ORDER BY k) AS theirs`);
  expect(answer.getRowObjects()).toEqual([
    { rows: 3_000_000n, date: 0n, ...Object.fromEntries(columns.map((name) => [name, 0n])) },
  ]);
});
