import type { RunningServer } from "../../scripts/servers.js";
import { metric } from "../data-dir.js";
import { Generator } from "../load/generator.js";
import { Traffic } from "../load/traffic.js";
import { post, withServer } from "../server.js";
import {
  compare,
  median,
  type Result,
  type Sample,
  type Settings,
  type Suite,
  type Trial,
} from "../suite.js";
import { formatFigure, markdownTable } from "../table.js";
import { pushTrial } from "../trials.js";
import { purchases, TEN_THOUSAND_USERS, WINDOWED_FEATURES } from "../workloads/purchases.js";
import { type Keys, uniformKeys } from "../workloads/random.js";
import { countedTable, type Features, tableNode, type Workload } from "../workloads/workload.js";

const RATE = 100_000;
/** For each second of a timed phase. */
const RETAINED_EVENTS = 1_000_000;
const EXPLAINS = 5;

const PUSH_HEADINGS = {
  plain: "k events/s: not retained",
  retained: "retained",
  plainPerCpu: "k events/CPU s: not retained",
  retainedPerCpu: "retained",
};

const HISTORY_HEADINGS = {
  millions: "M events",
  eventBytes: "Bytes/event",
  explainMs: "Explain ms",
  idleRate: "Backfill, k events/s: idle",
  busyRate: "under load",
  steadyWaitMs: "Longest wait ms: steady",
  plainWaitMs: "plain registration",
  busyWaitMs: "backfill",
};

function retaining(workload: Workload): Workload {
  const [event, ...tables] = workload.nodes;
  return { ...workload, nodes: [{ ...event, keep_events_for: "30d" }, ...tables] };
}

const encoded = new Map<Keys, Traffic>();

/** The events do not depend on the pipeline, so they are encoded once. */
function trafficOf(users: Keys, workload: Workload): Traffic {
  if (!encoded.has(users)) encoded.set(users, new Traffic(workload));
  const traffic = encoded.get(users)!;
  return Object.assign(Object.create(traffic) as Traffic, { workload, tallies: [...traffic.tallies] });
}

function pushes(features: Features, settings: Settings): Trial<Record<keyof typeof PUSH_HEADINGS, number>> {
  const workload = purchases(features);
  const trials = [workload, retaining(workload)].map((each) =>
    pushTrial(trafficOf(TEN_THOUSAND_USERS, each), settings),
  );
  return async (name) => {
    const [plain, retained] = [await trials[0](name), await trials[1](name)];
    return {
      plain: plain.perSecond / 1000,
      retained: retained.perSecond / 1000,
      plainPerCpu: plain.perCpuSecond / 1000,
      retainedPerCpu: retained.perCpuSecond / 1000,
    };
  };
}

async function timed<T>(work: Promise<T>): Promise<[result: T, seconds: number]> {
  const startMs = performance.now();
  return [await work, (performance.now() - startMs) / 1000];
}

/** Backfills a table and gives the rate. From then on, `verify` checks that table's count too. */
async function backfill(server: RunningServer, traffic: Traffic, table: string): Promise<number> {
  const { node, counter } = countedTable(table, "Purchase", ["user_id"], WINDOWED_FEATURES);
  const request = { nodes: [node], partial: true, backfill: true };
  const [reply, seconds] = await timed(post<{ backfill: { events: number } }>(server, "/register", request));
  traffic.tallies.push({ ...traffic.tallies[0], counter });
  return reply.backfill.events / seconds / 1000;
}

async function explainMs(server: RunningServer, { tallies: [{ counter, keys }] }: Traffic): Promise<number> {
  const times: number[] = [];
  for (let index = 1; index <= EXPLAINS; index++) {
    const request = { table: counter.table, key: keys[Math.floor((keys.length * index) / (EXPLAINS + 1))] };
    const [reply, seconds] = await timed(post<Record<string, Sample>>(server, "/explain", request));
    if (reply.features[counter.feature] !== reply.served[counter.feature])
      throw new Error(`explain differs from what is served: ${JSON.stringify(reply.features)}`);
    times.push(seconds * 1000);
  }
  return median(times);
}

function history(users: Keys, settings: Settings): Trial<Record<keyof typeof HISTORY_HEADINGS, number>> {
  const traffic = trafficOf(users, retaining(purchases({}, users)));
  const run = async (server: RunningServer, load: Generator) => {
    /** The longest wait until `work` is done, and for a while after. */
    const waitMs = async (work: Promise<unknown>) => {
      let [longestMs, isDone] = [0, false];
      void Promise.allSettled([work]).then(() => (isDone = true));
      for (let wasDone = false; !wasDone;) {
        wasDone = isDone;
        await load.play({ seconds: settings.seconds / 4, rate: RATE });
        longestMs = Math.max(longestMs, load["latenciesNs"].maxValue / 1e6);
      }
      await work;
      return longestMs;
    };
    await load.play({ untilSent: RETAINED_EVENTS * settings.seconds });
    const events = load.sent;
    await post(server, "/snapshot", {});
    const eventBytes = (await metric(server, 'freshet_retained_bytes{event="Purchase"}')) / events;
    const explained = await explainMs(server, traffic);
    const steadyWaitMs = await waitMs(Promise.resolve());
    const busy = backfill(server, traffic, "Busy");
    const busyWaitMs = await waitMs(busy);
    const [busyRate, idleRate] = [await busy, await backfill(server, traffic, "Idle")];
    await traffic.verify(server, load.sent);
    // New code runs slowly until V8 has optimised it, with a backfill or without.
    const plain = { nodes: [tableNode("Plain", "Purchase", ["user_id"], WINDOWED_FEATURES)], partial: true };
    const withoutOthers = { nodes: traffic.workload.nodes, force: true };
    await post(server, "/register", withoutOthers);
    await load.play({ seconds: settings.seconds / 4 });
    const plainWaitMs = await waitMs(post(server, "/register", plain));
    return {
      millions: events / 1e6,
      eventBytes,
      explainMs: explained,
      idleRate,
      busyRate,
      steadyWaitMs,
      plainWaitMs,
      busyWaitMs,
    };
  };
  return (name) =>
    withServer(name, settings, async (server) => {
      traffic.tallies.length = 1;
      await post(server, "/register", { nodes: traffic.workload.nodes });
      return Generator.use(server.tcpPort, traffic.tape, settings, (load) => run(server, load));
    });
}

function tableOf<S extends Sample>(headings: Record<keyof S, string>, results: Result<S>[]): string {
  const columns = Object.keys(headings);
  const cells = results.map(({ name, freshet }) => [
    name,
    ...columns.map((each) => formatFigure(freshet![each])),
  ]);
  return markdownTable(["Workload", ...Object.values<string>(headings)], cells);
}

export default {
  about:
    "What keep_events_for costs pipelined, synced pushes of five fields. Then, over the retained events: explaining " +
    `one entity, and backfilling a table of 15 features, its snapshot included, on an idle server and under ${formatFigure(RATE)} ` +
    "pushes a second, with the longest that any of those waits, beside that for the same table without a backfill. Freshet only, since beava retains nothing.",
  async run(given) {
    if (!given.servers.includes("freshet")) return [];
    const settings: Settings = { ...given, servers: ["freshet"] };
    const pushRows = [
      { name: "1 feature", prepare: () => pushes({}, settings) },
      { name: "15 features", prepare: () => pushes(WINDOWED_FEATURES, settings) },
    ];
    // A quick run has too few events for a million users.
    const users = [TEN_THOUSAND_USERS, ...(settings.seconds < 1 ? [] : [uniformKeys(1_000_000)])];
    const historyRows = users.map((keys) => ({ name: keys.name, prepare: () => history(keys, settings) }));
    return [
      tableOf(PUSH_HEADINGS, await compare(pushRows, settings)),
      tableOf(HISTORY_HEADINGS, await compare(historyRows, settings)),
    ];
  },
} satisfies Suite;
