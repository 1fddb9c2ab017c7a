import { Format, Opcode } from "../../src/codec/frame.js";
import type { Operator } from "../../src/operators/operator.js";
import { Access } from "../../src/server/access.js";
import { median, quickly, selected, type Suite } from "../suite.js";
import { formatFigure, markdownTable } from "../table.js";
import { Random } from "../workloads/random.js";
import { eventNode, type Features, tableNode } from "../workloads/workload.js";

/** The built product, since the loader that runs this file compiles source less well than the compiler does. */
const built = <Module>(path: string) =>
  import(new URL(`../../dist/${path}`, import.meta.url).href) as Promise<Module>;
const { requestFrame } = await built<typeof import("../../src/engine/command.js")>("engine/command.js");
const { FAMILIES } = await built<typeof import("../../src/operators/catalog.js")>("operators/catalog.js");
const { Commands } = await built<typeof import("../../src/server/commands.js")>("server/commands.js");
const { Database } = await built<typeof import("../../src/storage/database.js")>("storage/database.js");
const { newEngine } = await built<typeof import("../../src/storage/recovery.js")>("storage/recovery.js");

const { widenInlining } = await built<typeof import("../../src/cli/v8-flags.js")>("cli/v8-flags.js");

const ENTITIES = 200;
const ROUNDS = 1000;
/** Long enough for V8 to optimise a read that it has not seen before. */
const READ_MS = 60;
const WINDOW_MS = 3_600_000;
const EVENT = eventNode("Visit", { id: "str", amount: "f64", shop: "str", lat: "f64", lon: "f64" });
const SIZES = {
  n: 10,
  samples: 10,
  k: 5,
  q: 0.95,
  half_life: "10m",
  sub_window: "1m",
  buckets: [5, 20, 50, 100, 250],
};

function paramsOf({ input, window, params = {} }: Operator): object {
  return {
    ...Object.fromEntries(Object.entries(SIZES).filter(([name]) => name in params)),
    field: input === "numeric" ? "amount" : input === "scalar" || input === "any" ? "shop" : undefined,
    window: window === "bucketed" || window === "exact-required" ? "1h" : undefined,
  };
}

const frame = (opcode: Opcode, payload: object) =>
  requestFrame(opcode, Buffer.from(JSON.stringify(payload)), Format.Json);
const forEachEntity = (request: (id: string) => Uint8Array) =>
  Buffer.concat(Array.from({ length: ENTITIES }, (_, entity) => request(`user_${entity}`)));

function pushRounds(): Buffer[] {
  const random = new Random();
  const degrees = () => random.below(600_000) / 10_000;
  const body = (id: string) => ({
    id,
    amount: random.price(),
    shop: `shop_${random.below(500)}`,
    lat: degrees(),
    lon: degrees(),
  });
  return Array.from({ length: ROUNDS }, () =>
    forEachEntity((id) => frame(Opcode.Push, { event: "Visit", body: body(id) })),
  );
}

type Cost = { updateNs: number; readNs: number; firstBytes: number; busyBytes: number };

/** The cost of a whole push and a whole read. The fastest of a few tries is the one least disturbed. */
function measure(features: Features, rounds: Buffer[], tries: number): Cost {
  let now = Date.UTC(2030, 0, 1);
  const commands = new Commands(new Database(newEngine(), { clock: () => now }));
  const run = (requests: Uint8Array): number => {
    const startMs = performance.now();
    while (requests.length > 0) {
      const { error, consumed } = commands.run({ access: Access.All, isRoute: false }, requests);
      if (error !== undefined) throw error;
      requests = requests.subarray(consumed);
    }
    return ((performance.now() - startMs) * 1e6) / ENTITIES;
  };
  const bytes = () => commands.engine.registry.usedBytes / ENTITIES;
  const bucketRounds = Math.round(ROUNDS / 64);
  /** The mean over each bucket's worth of rounds, so that every figure includes one roll of the window. */
  const pushWindow = (): number[] => {
    const times = rounds.map((round) => ((now += WINDOW_MS / ROUNDS), run(round)));
    const sumFrom = (first: number) =>
      times.slice(first, first + bucketRounds).reduce((sum, time) => sum + time);
    return Array.from(
      { length: ROUNDS / bucketRounds },
      (_, index) => sumFrom(index * bucketRounds) / bucketRounds,
    );
  };
  const reads = forEachEntity((key) => frame(Opcode.Get, { table: "Visitor", key }));

  run(frame(Opcode.Register, { nodes: [EVENT, tableNode("Visitor", "Visit", ["id"], features)] }));
  run(rounds[0]);
  const firstBytes = bytes();
  pushWindow();
  const busyBytes = bytes();
  const updateNs = Math.min(...Array.from({ length: tries }, () => median(pushWindow())));
  let readNs = Infinity;
  for (const endMs = performance.now() + READ_MS * tries; performance.now() < endMs;)
    readNs = Math.min(readNs, run(reads));
  return { updateNs, readNs, firstBytes, busyBytes };
}

export default {
  about:
    "What one feature adds to a push, to a JSON read and to an entity, in this process and with no disk. " +
    `Each of ${ENTITIES} entities gets ${formatFigure(ROUNDS)} events an hour, with 500 distinct strings; ` +
    "an operator that takes buckets has a full, rolling window of 1h, and lists keep 10 values.",
  run(settings) {
    const operators = selected(
      Object.values(FAMILIES).flatMap((family) => quickly(family, settings)),
      settings,
    );
    if (!settings.servers.includes("freshet") || operators.length === 0) return Promise.resolve([]);
    widenInlining();
    const rounds = pushRounds();
    // The first pass only warms the code up.
    const [, bare] = [1, 2].map(() => measure({}, rounds, 2 * settings.runs));
    const rows = operators.map((operator) => {
      const cost = measure({ value: [operator.name, paramsOf(operator)] }, rounds, settings.runs);
      const added = (Object.keys(cost) as (keyof Cost)[]).map((name) =>
        Math.max(0, Math.round(cost[name] - bare[name])),
      );
      return [`\`${operator.name}\``, ...added.map(formatFigure)];
    });
    const headings = [
      "Operator",
      "ns/update",
      "ns/read",
      "Bytes after 1 event",
      `After ${formatFigure(ROUNDS)}`,
    ];
    const bareRow = [
      "A table with no feature",
      ...Object.values(bare).map((figure) => formatFigure(Math.round(figure))),
    ];
    return Promise.resolve([markdownTable(headings, [bareRow, ...rows])]);
  },
} satisfies Suite;
