import { eventsOf, Traffic } from "../load/traffic.js";
import { post, withServer } from "../server.js";
import { compare, type Settings, type Suite, type Trial } from "../suite.js";
import { comparisonTable } from "../table.js";
import { purchases } from "../workloads/purchases.js";
import { manyFeatures } from "../workloads/untuned.js";

type Elapsed = { ms: number };

/** A run is so short that one alone says little. */
const RUNS_FACTOR = 7;

const start =
  (settings: Settings): Trial<Elapsed> =>
  async (name) => {
    // Node loads its HTTP client on first use, which must not be charged to the first server.
    await fetch("data:,");
    const startMs = performance.now();
    return withServer(name, settings, async (server) => {
      await post(server, "/ping", {});
      return { ms: performance.now() - startMs };
    });
  };

function registration(settings: Settings): Trial<Elapsed> {
  const workload = { ...purchases(manyFeatures()), fill: 1, loop: 0 };
  const [{ event, body }] = eventsOf(workload, 0, 1);
  return (name) =>
    withServer(name, settings, async (server) => {
      await post(server, "/ping", {});
      const startMs = performance.now();
      await post(server, "/register", { nodes: workload.nodes });
      await post(server, "/push", { event, data: body });
      const ms = performance.now() - startMs;
      await new Traffic(workload).verify(server, 1);
      return { ms };
    });
}

export default {
  about:
    "From starting the process on an empty directory to its first reply; and from sending a fresh server " +
    "its first registration to the ack of the first event. Each takes " +
    `${RUNS_FACTOR} times as many runs as other rows.`,
  async run(settings) {
    const rows = [
      { name: "start to ready", prepare: () => start(settings) },
      { name: "register 500 features", prepare: () => registration(settings) },
    ];
    const results = await compare(rows, {
      ...settings,
      runs: settings.quick ? 1 : RUNS_FACTOR * settings.runs,
    });
    return [comparisonTable(results, [{ heading: "ms", value: (sample) => sample.ms, better: "lower" }])];
  },
} satisfies Suite;
