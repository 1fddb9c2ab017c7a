/** US flights of 2001, from the Bureau of Transportation Statistics by way of vega-datasets, and SQL for features. */
import { fileURLToPath } from "node:url";

export const FLIGHTS = fileURLToPath(
  new URL("../../node_modules/vega-datasets/data/flights-3m.parquet", import.meta.url),
);

export const WINDOWS_MS = { "1h": 3_600_000, "1d": 86_400_000, "7d": 604_800_000 };

export interface Aggregate {
  op: string;
  field?: string;
  /** A lifetime if absent. */
  window?: keyof typeof WINDOWS_MS;
}

export const nameOf = ({ op, field, window }: Aggregate): string =>
  [op, field, window].filter(Boolean).join("_");

export const inEachWindow = (aggregates: Aggregate[]): Aggregate[] =>
  (["1h", "1d", "7d"] as const).flatMap((window) => aggregates.map((each) => ({ ...each, window })));

export function flightPipeline(aggregates: Aggregate[]) {
  const fields = { delay: "i64", distance: "i64", origin: "str", destination: "str" };
  const agg = Object.fromEntries(
    aggregates.map(({ op, ...params }) => [nameOf({ op, ...params }), { op, params }]),
  );
  return [
    { kind: "event", name: "Flight", schema: { fields, optional_fields: [] } },
    {
      kind: "derivation",
      name: "Airport",
      output_kind: "table",
      upstreams: ["Flight"],
      ops: [{ op: "group_by", keys: ["origin"], agg }],
      table_primary_key: ["origin"],
    },
  ];
}

function selectOver(aggregates: Aggregate[], frameOf: (window: Aggregate["window"]) => string): string {
  const features = aggregates.map((each) => {
    const call = `${each.op}(${each.field ?? "*"}) OVER (PARTITION BY origin ${frameOf(each.window)})`;
    return `${call}${each.op === "sum" ? "::DOUBLE" : ""} AS "Airport.${nameOf(each)}"`;
  });
  return `date, delay, distance, origin, destination, ${features.join(", ")}`;
}

/**
 * What Freshet computes before each flight: a window starts at the edge of one of its 64 buckets, and ties go by row
 * number. Time and row number make one sort key, `k`, so that DuckDB sorts once for all windows.
 */
export function sameValuesQuery(aggregates: Aggregate[], file: string): string {
  const ROWS = 2 ** 22;
  const frameOf = (window: Aggregate["window"]) => {
    const ms = window && WINDOWS_MS[window];
    const start = ms ? `k - ((t - ${ms}) // ${ms / 64} + 1) * ${ms / 64} * ${ROWS}` : "UNBOUNDED";
    return `ORDER BY k RANGE BETWEEN ${start} PRECEDING AND 1 PRECEDING`;
  };
  return `SELECT ${selectOver(aggregates, frameOf)} FROM (
    SELECT *, epoch_ms(date) AS t, t * ${ROWS} + file_row_number AS k
    FROM read_parquet('${file}', file_row_number = true))`;
}

/** The query that people write. Its windows are exact, and a row sees itself and all others of its minute. */
export function usualQuery(aggregates: Aggregate[], file: string): string {
  const frameOf = (window: Aggregate["window"]) =>
    `ORDER BY date RANGE BETWEEN INTERVAL ${WINDOWS_MS[window!] / 1000} SECONDS PRECEDING AND CURRENT ROW`;
  return `SELECT ${selectOver(aggregates, frameOf)} FROM '${file}'`;
}
