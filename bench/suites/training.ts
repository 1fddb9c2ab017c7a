import { execFile } from "node:child_process";
import { rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { DuckDBInstance } from "@duckdb/node-api";
import { FRESHET } from "../../scripts/servers.js";
import { withDataDir } from "../data-dir.js";
import { compare, type Sample, type Settings, type Suite } from "../suite.js";
import { formatFigure, markdownTable } from "../table.js";
import { FLIGHTS, flightPipeline, inEachWindow, sameValuesQuery, usualQuery } from "../workloads/flights.js";

const FEATURES = inEachWindow([
  { op: "count" },
  { op: "sum", field: "distance" },
  { op: "mean", field: "delay" },
  { op: "min", field: "delay" },
  { op: "max", field: "delay" },
]);

/** Makes a process report its own peak memory as it exits. */
const PEAK = `data:text/javascript,process.on("exit",()=>console.error(process.resourceUsage().maxRSS))`;

interface Workload {
  name: string;
  /** The input as a query over `flights`, unless it is the file itself. */
  query?: string;
  hasPeer: boolean;
}

const WORKLOADS: Workload[] = [
  { name: "flights", hasPeer: true },
  {
    name: "a million keys",
    query: "SELECT * REPLACE ('k' || hash(row_number() OVER ()) % 1050000 AS origin) FROM flights",
    hasPeer: true,
  },
  { name: "shuffled", query: "FROM flights ORDER BY hash(date, delay, origin, destination)", hasPeer: false },
  {
    name: "ten times the rows",
    query: Array.from(
      { length: 10 },
      (_, copy) => `SELECT * REPLACE (date + INTERVAL ${182 * copy} DAYS AS date) FROM flights`,
    ).join(" UNION ALL "),
    hasPeer: false,
  },
];

/** Returns the seconds that the statement took, in a database of its own on all cores. */
async function duckdb(sql: string): Promise<number> {
  const instance = await DuckDBInstance.create();
  const connection = await instance.connect();
  const startedMs = performance.now();
  await connection.run(sql);
  const seconds = (performance.now() - startedMs) / 1000;
  connection.closeSync();
  instance.closeSync();
  return seconds;
}

const copy = (query: string, file: string, codec = "snappy") =>
  duckdb(`COPY (${query}) TO '${file}' (FORMAT parquet, COMPRESSION ${codec})`);

async function freshet(pipeline: string, input: string, out: string, { nodeArgs }: Settings) {
  const args = [
    "training-set",
    pipeline,
    "--events",
    `Flight=${input}`,
    "--time",
    "date",
    "--out",
    out,
    "--json",
  ];
  const startedMs = performance.now();
  const { stdout, stderr } = await promisify(execFile)(process.execPath, [
    ...nodeArgs,
    "--import",
    PEAK,
    FRESHET,
    ...args,
  ]);
  const total = (performance.now() - startedMs) / 1000;
  const { rows, seconds } = JSON.parse(stdout) as {
    rows: number;
    seconds: Record<"reading" | "engine" | "writing", number>;
  };
  const peakMiB = Number(stderr.trim().split("\n").at(-1)) / 1024;
  return { rows, total, ...seconds, peakMiB, fileMiB: statSync(out).size / 2 ** 20 };
}

async function run(settings: Settings, directory: string): Promise<string[]> {
  const [pipeline, input, out] = ["features.json", "in.parquet", "out.parquet"].map((name) =>
    join(directory, name),
  );
  writeFileSync(pipeline, JSON.stringify(flightPipeline(FEATURES)));
  const isQuick = settings.seconds < 1;
  const flights = `FROM '${FLIGHTS}'${isQuick ? " LIMIT 100000" : ""}`;
  const rows = WORKLOADS.map(({ name, query, hasPeer }) => ({
    name,
    async prepare() {
      const file = query === undefined && !isQuick ? FLIGHTS : input;
      // The codec is that of the flights' own file.
      if (file === input)
        await copy(`WITH flights AS (${flights}) ${query ?? "FROM flights"}`, input, "zstd");
      return async () => {
        const ours = await freshet(pipeline, file, out, settings);
        rmSync(out);
        const peer = async (sql: string) => (hasPeer ? copy(sql, out).finally(() => rmSync(out)) : 0);
        return {
          ...ours,
          same: await peer(sameValuesQuery(FEATURES, file)),
          usual: await peer(usualQuery(FEATURES, file)),
        };
      };
    },
  }));
  const results = (await compare<Sample>(rows, { ...settings, servers: ["freshet"] })).map(
    ({ name, freshet: sample }) => ({
      name,
      figures: sample!,
    }),
  );
  const ratio = (peer: number, total: number) => [formatFigure(peer), `**${(peer / total).toFixed(2)}**`];
  return [
    markdownTable(
      ["Workload", "Freshet, s", "DuckDB, same values, s", "Ratio", "DuckDB, usual query, s", "Ratio"],
      results
        .filter(({ figures }) => figures.same > 0)
        .map(({ name, figures: { total, same, usual } }) => [
          name,
          formatFigure(total),
          ...ratio(same, total),
          ...ratio(usual, total),
        ]),
    ),
    markdownTable(
      [
        "Workload",
        "Rows",
        "Total, s",
        "Reading, s",
        "Engine, s",
        "Writing, s",
        "Peak memory, MiB",
        "Output, MiB",
      ],
      results.map(({ name, figures: each }) => [
        name,
        ...[each.rows, each.total, each.reading, each.engine, each.writing, each.peakMiB, each.fileMiB].map(
          formatFigure,
        ),
      ]),
    ),
  ];
}

export default {
  about:
    "`freshet training-set` with 15 windowed features, from Parquet to Snappy Parquet, against DuckDB's window " +
    "queries on the same cores. Freshet's total includes starting Node. Reading and writing are the time that the " +
    "engine's thread spends on them or waits for them; a second thread does the rest.",
  run: (settings) => withDataDir((directory) => run(settings, directory)),
} satisfies Suite;
