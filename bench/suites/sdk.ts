import { execFile } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { FORMATS, framedPushes, Traffic } from "../load/traffic.js";
import type { Job } from "../sdk/callers.js";
import { withRedis } from "../sdk/redis.js";
import { fiveFeatures } from "../sdk/workload.js";
import { withServer } from "../server.js";
import { JITI, median, quickly, selected, type Settings, type Suite } from "../suite.js";
import { formatFigure, markdownTable } from "../table.js";
import { pushTrial, WARM_UP_SECONDS } from "../trials.js";

type Contender = { name: string; eventsPerSecond: () => Promise<number> };

const CALLERS = 1000;
const BATCH_EVENTS = 1000;

const SCRIPT = [JITI, fileURLToPath(new URL("../sdk/callers.ts", import.meta.url))];

async function runCallers({ seconds, nodeArgs }: Settings, job: Partial<Job>): Promise<number> {
  const args = [
    ...nodeArgs,
    ...SCRIPT,
    JSON.stringify({ callers: CALLERS, ...job, warmUpSeconds: WARM_UP_SECONDS, seconds }),
  ];
  const { stdout } = await promisify(execFile)(process.execPath, args);
  return Number(stdout.trim().split("\n").at(-1));
}

function remote(settings: Settings): Contender[] {
  const over = (port: "tcpUrl" | "httpUrl") => () =>
    withServer("freshet", settings, (server) => runCallers(settings, { url: server[port] }));
  return [
    {
      name: "ioredis with auto-pipelining and Lua, in memory",
      eventsPerSecond: () => withRedis((url) => runCallers(settings, { url })),
    },
    { name: "SDK over TCP, durable", eventsPerSecond: over("tcpUrl") },
    { name: "SDK over HTTP, durable", eventsPerSecond: over("httpUrl") },
  ];
}

function embedded(settings: Settings): Contender[] {
  const durable = (job: Partial<Job>) => async () => {
    const dataDir = await mkdtemp(join(tmpdir(), "freshet-"));
    return runCallers(settings, { ...job, dataDir }).finally(() => rm(dataDir, { recursive: true }));
  };
  const inFlight = settings.connections * settings.depth;
  const server = FORMATS.toReversed().map(([encoding, format]): Contender => {
    let traffic: Traffic | undefined;
    return {
      name: `TCP server, ready-made ${encoding} frames, durable, ${inFlight.toLocaleString("en-US")} in flight`,
      async eventsPerSecond() {
        traffic ??= new Traffic(fiveFeatures(), framedPushes(format));
        return (await pushTrial(traffic, settings)("freshet")).perSecond;
      },
    };
  });
  return [
    ...server,
    { name: "Embedded push, in memory", eventsPerSecond: () => runCallers(settings, {}) },
    { name: "Embedded push, durable", eventsPerSecond: durable({}) },
    {
      name: `Embedded push, durable, ${inFlight.toLocaleString("en-US")} in flight`,
      eventsPerSecond: durable({ callers: inFlight }),
    },
    {
      name: `Embedded pushMany, durable, ${inFlight.toLocaleString("en-US")} in flight`,
      eventsPerSecond: durable({ batch: BATCH_EVENTS, callers: Math.ceil(inFlight / BATCH_EVENTS) }),
    },
  ];
}

/** The contenders take turns, and each is set against the first. */
async function race(all: Contender[], settings: Settings): Promise<string> {
  const contenders = selected(quickly(all, settings, 3), settings);
  const rates = contenders.map((): number[] => []);
  for (let run = 0; run < settings.runs; run++) {
    for (const [index, { name, eventsPerSecond }] of contenders.entries()) {
      rates[index].push(await eventsPerSecond());
      console.error(`${name} | perSecond=${formatFigure(rates[index][run])}`);
    }
  }
  const medians = rates.map(median);
  const rows = contenders.map(({ name }, index) => [
    name,
    formatFigure(medians[index] / 1000),
    (medians[index] / medians[0]).toFixed(2),
  ]);
  return markdownTable(["Client", "k events/s", "Against the first row"], rows);
}

export default {
  about:
    `Five features for 10,000 users. Unless a row says otherwise, ${formatFigure(CALLERS)} callers in one Node process ` +
    "each await one push after another. The TCP server's own rows are pipelined from a second process that " +
    "encodes nothing. Every user's count is checked after each run.",
  async run(settings) {
    if (!settings.servers.includes("freshet")) return [];
    return [await race(remote(settings), settings), await race(embedded(settings), settings)];
  },
} satisfies Suite;
