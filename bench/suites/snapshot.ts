import { monitorEventLoopDelay } from "node:perf_hooks";
import { metric } from "../data-dir.js";
import { Generator, type Phase } from "../load/generator.js";
import { Traffic } from "../load/traffic.js";
import { post, withServer } from "../server.js";
import { compare, quickly, type Settings, type Suite, type Trial } from "../suite.js";
import { formatFigure, markdownTable } from "../table.js";
import { purchases, WINDOWED_FEATURES } from "../workloads/purchases.js";
import { uniformKeys } from "../workloads/random.js";
import type { Features } from "../workloads/workload.js";

const ENTITIES = 1_000_000;
const RATE = 100_000;
/** Pushed before any timing, so that the first events' compilation is not charged to the index. */
const WARM_UP_EVENTS = 50_000;

const HEADINGS = {
  growingMs: "Longest wait ms: index growing",
  steadyMs: "steady",
  snapshotMs: "snapshot",
  generatorMs: "Generator's longest pause ms",
  snapshotSeconds: "Snapshot s",
  snapshotMib: "Snapshot MiB",
};
type Waits = Record<keyof typeof HEADINGS, number>;

async function longestWaitMs(load: Generator, phase: Phase): Promise<number> {
  await load.play({ ...phase, rate: RATE });
  return load["latenciesNs"].maxValue / 1e6;
}

function waits(features: Features, settings: Settings): Trial<Waits> {
  const traffic = new Traffic(purchases(features, uniformKeys(ENTITIES)));
  return (name) =>
    withServer(name, settings, async (server) => {
      await post(server, "/register", { nodes: traffic.workload.nodes });
      return Generator.use(server.tcpPort, traffic.tape, settings, async (load) => {
        await load.play({ seconds: WARM_UP_EVENTS / RATE, rate: RATE });
        const pauses = monitorEventLoopDelay({ resolution: 1 });
        pauses.enable();
        const growingMs = await longestWaitMs(load, { seconds: (ENTITIES - WARM_UP_EVENTS) / RATE });
        const steadyMs = await longestWaitMs(load, { seconds: settings.seconds });
        // The second snapshot removes the log that the first covers, and that is part of the work.
        const snapshots = post(server, "/snapshot", {}).then(() => post(server, "/snapshot", {}));
        let [snapshotMs, isDone] = [0, false];
        void Promise.allSettled([snapshots]).then(() => (isDone = true));
        for (;;) {
          snapshotMs = Math.max(snapshotMs, await longestWaitMs(load, { seconds: settings.seconds }));
          if (isDone) break;
        }
        pauses.disable();
        await snapshots;
        await traffic.verify(server, load.sent, settings);
        const snapshotSeconds = await metric(server, "beava_snapshot_last_duration_seconds");
        const snapshotMib = (await metric(server, "beava_snapshot_last_bytes")) / 2 ** 20;
        return {
          growingMs,
          steadyMs,
          snapshotMs,
          generatorMs: pauses.max / 1e6,
          snapshotSeconds,
          snapshotMib,
        };
      });
    });
}

export default {
  about:
    `The longest that any push waits for its synced ack, from when it was due, at ${formatFigure(RATE)} a second: ` +
    `while a table grows to ${formatFigure(ENTITIES)} entities, then with nothing else going on, then through two ` +
    "snapshots. A pause of the generator counts as waiting too. Freshet only, since beava cannot be asked for a snapshot.",
  async run(settings) {
    if (!settings.servers.includes("freshet")) return [];
    const rows = [
      { name: "1 feature", prepare: () => waits({}, settings) },
      { name: "15 features", prepare: () => waits(WINDOWED_FEATURES, settings) },
    ];
    const results = await compare(quickly(rows, settings), { ...settings, servers: ["freshet"] });
    const columns = Object.keys(HEADINGS) as (keyof Waits)[];
    const cells = results.map(({ name, freshet }) => [
      name,
      ...columns.map((each) => formatFigure(freshet![each])),
    ]);
    return [markdownTable(["Workload", ...Object.values(HEADINGS)], cells)];
  },
} satisfies Suite;
