// US flights of early 2001, from the Bureau of Transportation Statistics by way of vega-datasets.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { DuckDBInstance } from "@duckdb/node-api";
import { afterAll, beforeAll, expect, test } from "vitest";
import { near } from "../model/expected.js";
import { rowDifferences } from "../model/index.js";
import { event, feature, serve, table } from "./build.js";

const FILE = fileURLToPath(
  new URL("../../node_modules/vega-datasets/data/flights-20k.json", import.meta.url),
);
const WEEK_MS = 7 * 86_400_000;
const [delay, distance, destination] = ["delay", "distance", "destination"].map((field) => ({ field }));
const [window, where] = ["7d", "delay > 15"];

type Check = [op: string, params: object, sql: string, whenEmpty?: number];

/** Operators that take a window, with the SQL aggregate that means the same. Each is checked with and without one. */
const WINDOWABLE: Record<string, Check> = {
  flights: ["count", {}, "count(*)"],
  miles: ["sum", distance, "sum(distance)"],
  mean_delay: ["mean", delay, "avg(delay)"],
  shortest: ["min", distance, "min(distance)"],
  last_in_alphabet: ["max", destination, "max(destination)"],
  delay_var: ["var", delay, "var_samp(delay)"],
  delay_std: ["std", delay, "stddev_samp(delay)"],
  late_share: ["ratio", { where }, "avg((delay > 15)::int)"],
  destinations: ["n_unique", destination, "count(DISTINCT destination)"],
  variety: ["entropy", destination, "entropy(destination)"],
  slope: ["trend", delay, "regr_slope(delay, t - $now)"],
  gap: ["inter_arrival_stats", {}, "avg(next_t - t)"],
  changes: ["value_change_count", destination, "count(nullif(destination != previous_destination, false))"],
  busiest_day: ["burst_count", { sub_window: "1d" }, "max(nth_of_day)", 0],
};

// prettier-ignore
const OTHERS: Record<string, Check> = {
  late_miles_7d: ["sum", { ...distance, where, window }, "sum(distance) FILTER (live AND delay > 15)"],
  p90_7d: ["quantile", { ...delay, q: 0.9, window }, "quantile_cont(delay, 0.9) FILTER (live)"],
  z_7d: ["z_score", { ...delay, window }, "(last(delay ORDER BY i) - avg(delay) FILTER (live)) / nullif(stddev_samp(delay) FILTER (live), 0)"],
  first_route: ["first", destination, "first(destination ORDER BY i)"],
  first_late_route: ["first", { ...destination, where }, "first(destination ORDER BY i) FILTER (delay > 15)"],
  last_route: ["last", destination, "last(destination ORDER BY i)"],
  route_before: ["lag", { ...destination, n: 1 }, "last(previous_destination ORDER BY i)"],
  first_three: ["first_n", { ...destination, n: 3 }, "list(destination ORDER BY i)[:3]"],
  last_three: ["last_n", { ...destination, n: 3 }, "list(destination ORDER BY i)[-3:]"],
  opened: ["first_seen", {}, "min(t)"],
  last_late: ["last_seen", { where }, "max(t) FILTER (delay > 15)"],
  ever_late: ["has_seen", { where }, "bool_or(delay > 15)"],
  age: ["age", {}, "$now - min(t)"],
  idle: ["time_since", {}, "$now - max(t)"],
  since_third: ["time_since_last_n", { n: 3 }, "$now - list(t ORDER BY i)[-3]"],
  late_today: ["first_seen_in_window", { where, window: "1d" }, "bool_or(delay > 15 AND $now - t < 86400000)"],
  late_run: ["streak", { where }, "count(*) - coalesce(max(nth) FILTER (delay <= 15), 0)"],
  punctual_run: ["negative_streak", { where }, "count(*) - coalesce(max(nth) FILTER (delay > 15), 0)"],
  decayed_miles: ["decayed_sum", { ...distance, half_life: window }, `sum(distance * pow(0.5, ($now - t) / ${WEEK_MS}))`],
  decayed_flights: ["decayed_count", { half_life: window }, `sum(pow(0.5, ($now - t) / ${WEEK_MS}))`],
  held_delay: ["twa", delay, "sum(delay * (coalesce(next_t, $now) - t)) / ($now - min(t))"],
  delay_step: ["delta_from_prev", delay, "list(delay ORDER BY i)[-1] - list(delay ORDER BY i)[-2]"],
  repeat_route: ["bloom_member", destination, "last(nth_on_route ORDER BY i) > 1"],
  by_hour: ["hour_of_day_histogram", {}, "list_transform(range(24), lambda h: coalesce(histogram(hour(epoch_ms(t)))[h], 0)::int)"],
  by_delay: ["histogram", { ...delay, buckets: [0, 15] }, `{'<0': count_if(delay < 0)::int, '0-15': count_if(delay BETWEEN 0 AND 14)::int, '>=15': count_if(delay >= 15)::int}`],
};

const FEATURES = Object.entries(WINDOWABLE)
  .flatMap(([name, [op, params, sql, empty = "NULL"]]): [string, Check][] => [
    [name, [op, params, sql]],
    [`${name}_7d`, [op, { ...params, window }, `coalesce(${sql} FILTER (live), ${empty})`]],
  ])
  .concat(Object.entries(OTHERS));

const QUERY = `
  WITH seen AS (
    SELECT *,
      $now - (t - t % ${WEEK_MS / 64}) < ${WEEK_MS} AS live,
      lead(t) OVER airport AS next_t,
      lag(destination) OVER airport AS previous_destination,
      row_number() OVER airport AS nth,
      row_number() OVER (PARTITION BY origin, t // 86400000 ORDER BY i) AS nth_of_day,
      row_number() OVER (PARTITION BY origin, destination ORDER BY i) AS nth_on_route
    FROM flights WHERE t < $now WINDOW airport AS (PARTITION BY origin ORDER BY i))
  SELECT origin, ${FEATURES.map(([name, [, , sql]]) => `${sql} AS ${name}`).join()} FROM seen GROUP BY origin`;

/** SQL says NaN where a feature says null, and its floats are rounded along another path. */
const asExpected = (x) =>
  Number.isNaN(x) ? null : typeof x === "number" ? near(x, Math.abs(x) * 1e-9 + 1e-14) : x;

let duckdb;
beforeAll(async () => {
  duckdb = await (await DuckDBInstance.create(":memory:", { threads: "1" })).connect();
  await duckdb.run(
    `CREATE TABLE flights AS
     SELECT row_number() OVER () AS i, epoch_ms(strptime(date, '%Y/%m/%d %H:%M')) AS t, * EXCLUDE (date)
     FROM read_json($file, columns = {date: 'TEXT', delay: 'INT', distance: 'INT', origin: 'TEXT', destination: 'TEXT'})`,
    { file: FILE },
  );
});
afterAll(() => duckdb.closeSync());

test("every airport's features equal DuckDB's, midway through 20,000 real flights and after them", async () => {
  const h = serve([
    event("Flight", { origin: "str", destination: "str", delay: "i64", distance: "i64" }),
    table(
      "Airports",
      "Flight",
      ["origin"],
      Object.fromEntries(FEATURES.map(([name, [op, params]]) => [name, feature(op, params)])),
    ),
  ]);
  const flights = JSON.parse(readFileSync(FILE, "utf8")).map(({ date, ...fields }) => ({
    t: Date.parse(`${date} UTC`),
    fields,
  }));
  expect(flights).toHaveLength(20_000);

  for (const now of ["2001-01-20T12:34:56Z", "2001-03-01T00:00:00Z", "2001-04-04T06:00:00Z"].map(
    Date.parse,
  )) {
    for (const { t, fields } of flights.splice(0, flights.findLastIndex((flight) => flight.t < now) + 1)) {
      h.at(t).push("Flight", fields);
    }
    const rows = (await duckdb.runAndReadAll(QUERY, { now: BigInt(now) })).getRowObjectsJS();
    const wrong = rows.flatMap(({ origin, ...row }) => {
      const expected = Object.fromEntries(Object.entries(row).map(([name, x]) => [name, asExpected(x)]));
      return rowDifferences(expected, h.at(now).get("Airports", origin)).map((line) => `${origin} ${line}`);
    });
    expect(wrong.slice(0, 20)).toEqual([]);
    expect(h.stats().entities).toBe(rows.length);
  }
  expect(flights).toEqual([]);
});
