import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { PYTHON } from "../../scripts/servers.js";
import { Format, Opcode } from "../../src/codec/frame.js";
import { frame, framed, http, httpPost, tcp } from "../load/protocol.js";
import { Tape } from "../load/tape.js";
import { eventsOf, httpPushes, readOf, readsOf, Traffic } from "../load/traffic.js";
import { withServer } from "../server.js";
import { compare, type Suite, type Trial } from "../suite.js";
import { comparisonTable } from "../table.js";
import {
  eachItsOwn,
  fill,
  pushTrial,
  readTrial,
  type Speed,
  type TrialSettings,
  warmUpSeconds,
} from "../trials.js";
import { fraud } from "../workloads/fraud.js";
import { purchases } from "../workloads/purchases.js";

type Latency = Pick<Speed, "perSecond" | "p50Ms" | "p99Ms">;

const SIZES = { fill: 20_000, loop: 20_000 };
const PURCHASES = { ...purchases(), ...SIZES };
const PYTHON_PROGRAM = fileURLToPath(new URL("../timed_calls.py", import.meta.url));
/** Five rows of features take more than this, and a bare ack far less. */
const SCORE_BYTES_MIN = 2000;

function gets(transport: "tcp" | "http", settings: TrialSettings): Trial<Latency> {
  const reads = readsOf(PURCHASES);
  const tape =
    transport === "tcp"
      ? new Tape(
          tcp,
          reads.map((read) => frame(Opcode.Get, Format.Json, read)),
        )
      : new Tape(
          http,
          reads.map((read) => httpPost("/get", read)),
        );
  return readTrial(new Traffic(PURCHASES), tape, { ...settings, warmUpDepth: 64 });
}

function throughPython(
  method: "push" | "get",
  url: "tcpUrl" | "httpUrl",
  settings: TrialSettings,
): Trial<Latency> {
  // A thousand calls a second would take minutes to warm a server, so the fill comes the same way as they do.
  const traffic = new Traffic(PURCHASES, url === "httpUrl" ? httpPushes : undefined);
  const calls =
    method === "push"
      ? eventsOf(PURCHASES, SIZES.fill, SIZES.fill + SIZES.loop).map(({ event, body }) => [event, body])
      : readsOf(PURCHASES).map(({ table, key }) => [table, key]);
  return (name) =>
    withServer(name, settings, async (server) => {
      await fill(server, traffic);
      const job = {
        url: server[url],
        method,
        calls,
        seconds: settings.seconds,
        warmUpSeconds: warmUpSeconds(settings, PURCHASES),
      };
      const python = promisify(execFile)(PYTHON, [PYTHON_PROGRAM]);
      python.child.stdin!.end(JSON.stringify(job));
      const { calls: made, ...latency } = JSON.parse((await python).stdout) as Latency & { calls: number };
      await traffic.verify(server, SIZES.fill + (method === "push" ? made : 0));
      return latency;
    });
}

/** Freshet pushes and reads in one request; beava takes a push and then a batch_get. */
function scoring(settings: TrialSettings): Trial<Latency> {
  const workload = { ...fraud(), ...SIZES };
  const { counters } = workload;
  const get = counters.map((counter) => counter.table);
  const together = new Traffic(workload, {
    protocol: framed(SCORE_BYTES_MIN),
    events: 1,
    requests: 1,
    encode: ([push]) => [frame(Opcode.Push, Format.Json, { ...push, get })],
  });
  const apart = new Traffic(workload, {
    protocol: tcp,
    events: 1,
    requests: 2,
    encode: ([push]) => [
      frame(Opcode.Push, Format.Json, push),
      frame(Opcode.BatchGet, Format.Json, { requests: counters.map((counter) => readOf(counter, push)) }),
    ],
  });
  return eachItsOwn({
    freshet: pushTrial(together, settings),
    beava: pushTrial(apart, { ...settings, steps: 2 }),
  });
}

export default {
  about:
    "One request at a time, on 15 features, and the scoring of an event over the five fraud tables. " +
    "beava always acknowledges from memory. Freshet runs with `--ack written`, except where a row says synced.",
  async run(settings) {
    const synced = { ...settings, connections: 1, depth: 1, seconds: settings.seconds / 2 };
    const written = { ...synced, freshetArgs: ["--ack", "written"] };
    const trials: Record<string, () => Trial<Latency>> = {
      "TCP push": () => pushTrial(new Traffic(PURCHASES), written),
      "TCP push, synced": () => pushTrial(new Traffic(PURCHASES), synced),
      "TCP get": () => gets("tcp", written),
      "HTTP push": () => pushTrial(new Traffic(PURCHASES, httpPushes), written),
      "HTTP get": () => gets("http", written),
      "Python client, TCP push": () => throughPython("push", "tcpUrl", written),
      "Python client, TCP push, synced": () => throughPython("push", "tcpUrl", synced),
      "Python client, TCP get": () => throughPython("get", "tcpUrl", written),
      "Python client, HTTP push": () => throughPython("push", "httpUrl", written),
      "scoring over 5 tables": () => scoring(written),
    };
    const rows = Object.entries(trials).map(([name, prepare]) => ({ name, prepare }));
    return [
      comparisonTable(await compare(rows, settings), [
        { heading: "k/s", value: (sample) => sample.perSecond / 1000, better: "higher" },
        { heading: "p50 µs", value: (sample) => sample.p50Ms * 1000, better: "lower" },
        { heading: "p99 µs", value: (sample) => sample.p99Ms * 1000, better: "lower" },
      ]),
    ];
  },
} satisfies Suite;
