import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type RunningServer, type ServerName, startServer } from "../../scripts/servers.js";
import { directoryBytes, withDataDir } from "../data-dir.js";
import { Traffic } from "../load/traffic.js";
import { cpuSeconds, post } from "../server.js";
import { compare, quickly, type Row, type Settings, type Suite } from "../suite.js";
import { comparisonTable } from "../table.js";
import { fill } from "../trials.js";
import { purchases, TEN_THOUSAND_USERS, WINDOWED_FEATURES } from "../workloads/purchases.js";
import { type Keys, uniformKeys } from "../workloads/random.js";
import type { Features } from "../workloads/workload.js";

type Restart = { seconds: number; cpu: number; diskBytes: number; whole: number };

const EVENTS = 1_000_000;
/** beava acknowledges from memory, and needs a moment to write, or to tidy up after a snapshot. */
const SETTLE_MS = 1000;
/** beava takes a snapshot every 60 seconds, and at no other time. */
const SNAPSHOT_WAIT_SECONDS_MAX = 180;

/** Leaves the directory of a server that had the traffic's events and was then killed. */
async function store(
  name: ServerName,
  dataDir: string,
  traffic: Traffic,
  withSnapshot: boolean,
): Promise<void> {
  const server = await startServer(name, { dataDir });
  const hasSnapshot = () =>
    readdirSync(dataDir, { recursive: true, encoding: "utf8" }).some((file) =>
      /\.(bvs|snapshot)$/.test(file),
    );
  try {
    await fill(server, traffic);
    if (hasSnapshot()) throw new Error(`${name} took a snapshot before it had every event`);
    if (withSnapshot && name === "freshet") await post(server, "/snapshot", {});
    for (let waited = 0; withSnapshot && !hasSnapshot(); waited++) {
      if (waited > SNAPSHOT_WAIT_SECONDS_MAX) throw new Error(`${name} took no snapshot`);
      await sleep(1000);
    }
    await sleep(SETTLE_MS);
  } finally {
    await server.stop("SIGKILL");
  }
}

/** beava sometimes comes back with fewer events than its log holds. That is reported; in Freshet it is a failure. */
async function isWhole(server: RunningServer, traffic: Traffic): Promise<boolean> {
  try {
    await traffic.verify(server, EVENTS);
    return true;
  } catch (error) {
    if (server.name === "freshet") throw error;
    console.error((error as Error).message);
    return false;
  }
}

function row(
  root: string,
  features: Features,
  keys: Keys,
  withSnapshot: boolean,
  settings: Settings,
): Row<Restart> {
  const count = Object.keys(features).length + 1;
  return {
    name: `${count} feature${count > 1 ? "s" : ""}, ${keys.name}, ${withSnapshot ? "snapshot" : "log"}`,
    async prepare() {
      const traffic = new Traffic({ ...purchases(features, keys), fill: EVENTS, loop: 0 });
      for (const name of settings.servers) {
        rmSync(join(root, name), { recursive: true, force: true });
        await store(name, join(root, name), traffic, withSnapshot);
      }
      return (name) =>
        withDataDir(async (dataDir) => {
          cpSync(join(root, name), dataDir, { recursive: true });
          // Unwritten pages of the copy would be charged to the server that syncs first.
          execFileSync("sync", ["-f", dataDir]);
          const diskBytes = directoryBytes(dataDir);
          const startMs = performance.now();
          const server = await startServer(name, { dataDir, nodeArgs: settings.nodeArgs });
          try {
            await post(server, "/ping", {});
            const seconds = (performance.now() - startMs) / 1000;
            const cpu = cpuSeconds(server.pid);
            return { seconds, cpu, diskBytes, whole: Number(await isWhole(server, traffic)) };
          } finally {
            await server.stop(settings.nodeArgs.length > 0 ? "SIGTERM" : "SIGKILL");
          }
        });
    },
  };
}

export default {
  about:
    "From starting the process to its first reply, after the same 1,000,000 events and a kill -9, with the files " +
    "in the page cache. In a log row each server has only its log. In a snapshot row each has a snapshot of every " +
    "event; Freshet also keeps the log, to fall back on. Every count is read back afterwards.",
  run: (settings) =>
    withDataDir(async (root) => {
      const million = uniformKeys(EVENTS);
      const rows = [
        row(root, WINDOWED_FEATURES, TEN_THOUSAND_USERS, false, settings),
        row(root, {}, million, false, settings),
        row(root, {}, million, true, settings),
        row(root, WINDOWED_FEATURES, million, false, settings),
        row(root, WINDOWED_FEATURES, million, true, settings),
      ];
      return [
        comparisonTable(await compare(quickly(rows, settings), settings), [
          { heading: "Seconds", value: (sample) => sample.seconds, better: "lower" },
          { heading: "CPU seconds", value: (sample) => sample.cpu, better: "lower" },
          { heading: "On disk MiB", value: (sample) => sample.diskBytes / 2 ** 20 },
          { heading: "Every count right (1 or 0)", value: (sample) => sample.whole },
        ]),
      ];
    }),
} satisfies Suite;
