import { Format, Opcode } from "../../src/codec/frame.js";
import { withFloor } from "../floor.js";
import { frame, framed, tcp } from "../load/protocol.js";
import { Tape } from "../load/tape.js";
import { FORMATS, readOf, readsOf, Traffic } from "../load/traffic.js";
import { compare, type Row, type Settings, type Suite, type Trial } from "../suite.js";
import { comparisonTable } from "../table.js";
import { pushTrial, type ReadOptions, readTrial, type Speed, speedColumns } from "../trials.js";
import { purchases } from "../workloads/purchases.js";
import { uniformKeys } from "../workloads/random.js";
import type { Workload } from "../workloads/workload.js";

type Options = Settings & ReadOptions;

const BATCH_KEYS = 100;
/** Less than any row here, and more than the `{}` of a missing entity. */
const ROW_BYTES_MIN = 50;
const NAMED = ["user_count_1h", "user_spent_24h", "user_last_country"];
const busyFillSeconds = ({ seconds }: Settings) => Math.max(1, seconds);

/** 100 entities with 1,000 events each, over some 20 buckets of a window that outlasts the run. */
function busyEntities(settings: Settings): Workload {
  const window = `${Math.ceil(3 * busyFillSeconds(settings))}s`;
  return purchases(
    {
      merchants: ["n_unique", { field: "merchant", window }],
      amount_p95: ["quantile", { field: "amount", q: 0.95, window }],
      top_merchants: ["top_k", { field: "merchant", k: 3, window }],
      country_entropy: ["entropy", { field: "country", window }],
    },
    uniformKeys(100),
  );
}

const filled = (workload: Workload) => new Traffic({ ...workload, loop: 0 });

function getTape(workload: Workload, format = Format.Json, more = {}): Tape {
  return new Tape(
    tcp,
    readsOf(workload).map((read) => frame(Opcode.Get, format, { ...read, ...more })),
  );
}

const gets = (workload: Workload, options: Options, format?: Format, more?: object) =>
  readTrial(filled(workload), getTape(workload, format, more), options);

function batches(workload: Workload, options: Options) {
  const reads = readsOf(workload);
  const requests = Array.from({ length: reads.length / BATCH_KEYS }, () =>
    frame(Opcode.BatchGet, Format.Json, { requests: reads.splice(-BATCH_KEYS) }),
  );
  const tape = new Tape(framed(BATCH_KEYS * ROW_BYTES_MIN), requests);
  const depth = Math.ceil(options.depth / BATCH_KEYS);
  return readTrial(filled(workload), tape, {
    ...options,
    depth,
    rowsPerRequest: BATCH_KEYS,
  });
}

/** Each push is followed by a get of its entity. One connection keeps the two in order. */
function halfAndHalf(workload: Workload, options: Options) {
  const traffic = new Traffic(workload, {
    protocol: tcp,
    events: 1,
    requests: 2,
    encode: ([push]) => [
      frame(Opcode.Push, Format.Json, push),
      frame(Opcode.Get, Format.Json, readOf(workload.counters[0], push)),
    ],
  });
  return pushTrial(traffic, { ...options, connections: 1, depth: options.connections * options.depth });
}

/** The same schedule against a process that only acknowledges shows the generator's and the machine's share. */
async function atHalfOfBeavasPeak(settings: Settings): Promise<Trial<Speed & { floorP99Ms: number }>> {
  const [traffic, tape] = [filled(purchases()), getTape(purchases())];
  const rate = (await readTrial(traffic, tape, settings)("beava")).perSecond / 2;
  const trial = readTrial(traffic, tape, { ...settings, rate });
  const floor = await withFloor((play) =>
    play("acking", tape, settings, { seconds: settings.seconds, rate }),
  );
  return async (name) => ({ ...(await trial(name)), floorP99Ms: floor.p99Ms });
}

export default {
  about:
    "Pipelined TCP reads. Small rows have 15 features, on 10,000 Zipf keys; busy entities have four windowed " +
    "sketches of 1,000 events. Rates count rows, and pushes too where there are any. At a fixed rate, latency " +
    "runs from when each request was due; the floor is the same schedule against a process that only acknowledges.",
  async run(settings) {
    // A read of a busy entity can take a millisecond, and the last reply must come while its window is live.
    const busy = { ...settings, depth: 128, fillSeconds: busyFillSeconds(settings) };
    const flatOut: Row<Speed>[] = [
      ...FORMATS.map(([encoding, format]) => ({
        name: `get, small rows, ${encoding}`,
        prepare: () => gets(purchases(), settings, format),
      })),
      {
        name: "get, small rows, 3 named features",
        prepare: () => gets(purchases(), settings, Format.Json, { features: NAMED }),
      },
      { name: "batch_get of 100, small rows", prepare: () => batches(purchases(), settings) },
      { name: "get, busy entities", prepare: () => gets(busyEntities(settings), busy) },
      { name: "batch_get of 100, busy entities", prepare: () => batches(busyEntities(settings), busy) },
      {
        name: "half pushes, half gets, small rows",
        prepare: () => halfAndHalf({ ...purchases(), fill: 50_000 }, settings),
      },
      {
        name: "half pushes, half gets, busy entities",
        prepare: () =>
          halfAndHalf(
            { ...busyEntities(settings), fill: 1000, rollsAfterSeconds: busy.fillSeconds },
            { ...settings, depth: 512 },
          ),
      },
    ];
    const paced = [{ name: "get at half of beava's peak rate", prepare: () => atHalfOfBeavasPeak(settings) }];
    return [
      comparisonTable(await compare(flatOut, settings), speedColumns("rows")),
      comparisonTable(await compare(paced, settings), [
        { heading: "k rows/s", value: (sample) => sample.perSecond / 1000 },
        { heading: "p50 ms", value: (sample) => sample.p50Ms, better: "lower" },
        { heading: "p99 ms", value: (sample) => sample.p99Ms, better: "lower" },
        { heading: "Floor's p99 ms", value: (sample) => sample.floorP99Ms, isShared: true },
      ]),
    ];
  },
} satisfies Suite;
