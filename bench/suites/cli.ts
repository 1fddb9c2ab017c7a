import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { DuckDBInstance, type DuckDBConnection } from "@duckdb/node-api";
import { FRESHET, type RunningServer } from "../../scripts/servers.js";
import { Traffic } from "../load/traffic.js";
import { post, withServer } from "../server.js";
import { compare, type Row, quickly, selected, type Settings, type Suite } from "../suite.js";
import { formatFigure, markdownTable } from "../table.js";
import { pushTrial } from "../trials.js";
import { countedTable, eventNode, pipeline, type Push } from "../workloads/workload.js";

const FLIGHTS = fileURLToPath(
  new URL("../../node_modules/vega-datasets/data/flights-3m.parquet", import.meta.url),
);
const FIELDS = { date: "datetime", delay: "i64", distance: "i64", origin: "str", destination: "str" };
/** One cheap feature: the faster the server, the harder it is for the command to keep up. */
const ORIGINS = countedTable("Origin", "Flight", ["origin"], {});
const PIPELINE = pipeline([eventNode("Flight", FIELDS)], [ORIGINS]);
const TAPE_EVENTS = 200_000;

const FILES = [
  { name: "Parquet", file: "flights.parquet", transport: "tcpUrl" },
  { name: "CSV", file: "flights.csv", transport: "tcpUrl" },
  { name: "JSON Lines", file: "flights.jsonl", transport: "tcpUrl" },
  { name: "CSV, gzipped", file: "flights.csv.gz", transport: "tcpUrl" },
  { name: "CSV, over HTTP", file: "flights.csv", transport: "httpUrl" },
] as const;

type Figures = { perSecond: number; pipelinedPerSecond: number; peakBytes: number; thirdPeakBytes: number };

/** The command prints its own peak as it ends. `maxRSS` would include what its parent held at the fork. */
const REPORT_PEAK = `data:text/javascript,import { readFileSync } from "node:fs";
  process.on("exit", () => console.log(/VmHWM:\\s*(\\d+)/.exec(readFileSync("/proc/self/status", "utf8"))[1] * 1024));`;

/** Times the whole command, start-up included. */
async function runPush(url: string, path: string) {
  const startMs = performance.now();
  const args = ["--import", REPORT_PEAK, FRESHET, "push", "Flight", path, "--url", url, "--json"];
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "pipe"] });
  const [output, errors, [code]] = await Promise.all([
    child.stdout.toArray(),
    child.stderr.toArray(),
    once(child, "exit"),
  ]);
  const seconds = (performance.now() - startMs) / 1000;
  if (code !== 0) throw new Error(`freshet push failed: ${errors.join("")}`);
  const [summary, peakBytes] = output.join("").split("\n");
  return {
    perSecond: (JSON.parse(summary) as { pushed: number }).pushed / seconds,
    peakBytes: Number(peakBytes),
  };
}

async function verify(server: RunningServer, duckdb: DuckDBConnection): Promise<void> {
  const counts = await duckdb.runAndReadAll("SELECT origin, count(*)::INT FROM flights GROUP BY ALL");
  const { table, feature } = ORIGINS.counter;
  for (const [key, expected] of counts.getRows() as [string, number][]) {
    const { [feature]: found } = await post<Record<string, number>>(server, "/get", { table, key });
    if (found !== expected)
      throw new Error(`${key} has ${expected} flights, and the server counted ${found}`);
  }
}

async function measure(duckdb: DuckDBConnection, directory: string, settings: Settings) {
  await duckdb.run(`CREATE VIEW flights AS FROM '${FLIGHTS}'`);
  const head = await duckdb.runAndReadAll(
    `SELECT epoch_ms(date)::DOUBLE AS date, delay::INT AS delay, distance::INT AS distance, origin, destination
     FROM flights LIMIT ${TAPE_EVENTS}`,
  );
  const bodies = head.getRowObjects() as Push["body"][];
  const events = () => (index: number) => ({ event: "Flight", body: bodies[index] });
  const traffic = new Traffic({ ...PIPELINE, fill: TAPE_EVENTS / 2, loop: TAPE_EVENTS / 2, events });
  const pipelined = pushTrial(traffic, settings);

  const rows = quickly(FILES, settings).map(({ name, file, transport }): Row<Figures> => ({
    name,
    async prepare() {
      const isOriginal = file.endsWith(".parquet");
      const [whole, third] = [isOriginal ? FLIGHTS : join(directory, file), join(directory, `third-${file}`)];
      if (!isOriginal) await duckdb.run(`COPY flights TO '${whole}'`);
      // The same row groups as the original, since they set what a Parquet reader holds.
      const layout = isOriginal ? "(ROW_GROUP_SIZE 272727, COMPRESSION zstd)" : "";
      await duckdb.run(`COPY (FROM flights LIMIT 1000000) TO '${third}' ${layout}`);
      return async () => {
        const { perSecond: pipelinedPerSecond } = await pipelined("freshet");
        return withServer("freshet", settings, async (server) => {
          await post(server, "/register", { nodes: PIPELINE.nodes });
          const figures = await runPush(server[transport], whole);
          await verify(server, duckdb);
          const { peakBytes: thirdPeakBytes } = await runPush(server[transport], third);
          return { ...figures, pipelinedPerSecond, thirdPeakBytes };
        });
      };
    },
  }));
  return compare(rows, { ...settings, servers: ["freshet"] });
}

export default {
  about:
    "`freshet push` of three million US flights (vega-datasets), from the start of the command to its exit, " +
    "against pipelined TCP pushes of the same events to the same pipeline. The target is half that rate.",
  async run(settings) {
    if (!settings.servers.includes("freshet") || selected([...FILES], settings).length === 0) return [];
    const directory = await mkdtemp(join(tmpdir(), "freshet-bench-"));
    const duckdb = await (await DuckDBInstance.create()).connect();
    try {
      const rows = (await measure(duckdb, directory, settings)).map(({ name, freshet }) => {
        const { perSecond, pipelinedPerSecond, thirdPeakBytes, peakBytes } = freshet!;
        return [
          name,
          ...[perSecond / 1000, pipelinedPerSecond / 1000].map(formatFigure),
          `**${(perSecond / pipelinedPerSecond).toFixed(2)}**`,
          ...[thirdPeakBytes / 2 ** 20, peakBytes / 2 ** 20].map(formatFigure),
        ];
      });
      const headings = [
        "File",
        "k rows/s",
        "Pipelined k events/s",
        "Share",
        "Peak MiB, 1 M rows",
        "3 M rows",
      ];
      return [markdownTable(headings, rows)];
    } finally {
      duckdb.closeSync();
      await rm(directory, { recursive: true, force: true });
    }
  },
} satisfies Suite;
