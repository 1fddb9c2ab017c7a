/** The charts' data. It is recorded on the server, so that a reload or a second viewer starts with a past. */
import { Histogram } from "../../core/histogram.js";
import { enginesOf } from "../cluster-node.js";
import type { Commands } from "../commands.js";
import type { Sample } from "./api.js";

const INTERVAL_MS = 1000;
const SAMPLES_MAX = 900;

export const total = (numbers: Iterable<number>): number => [...numbers].reduce((sum, each) => sum + each, 0);

/** Interpolates within a bucket, as Prometheus does. The last bucket has no upper bound, and gives its lower. */
export function quantileMs(counts: Float64Array, q: number): number | null {
  const { bounds } = Histogram;
  let rank = q * total(counts);
  if (rank === 0) return null;
  let bucket = 0;
  for (; rank > counts[bucket]; bucket++) rank -= counts[bucket];
  const low = bounds[bucket - 1] ?? 0;
  return 1000 * (low + ((bounds[bucket] ?? low) - low) * (rank / counts[bucket]));
}

const countsOf = ({ traffic }: Commands) => ({
  ms: performance.now(),
  events: traffic.events,
  refusals: total(traffic.refusals.values()),
  reads: traffic.readSeconds.counts.slice(),
  writes: traffic.writeSeconds.counts.slice(),
});

class History {
  readonly samples: Sample[] = [];
  private readonly commands: Commands;
  private counts: ReturnType<typeof countsOf>;

  constructor(commands: Commands) {
    this.commands = commands;
    this.counts = countsOf(commands);
  }

  record(): void {
    const [before, now] = [this.counts, (this.counts = countsOf(this.commands))];
    const seconds = (now.ms - before.ms) / 1000;
    const reads = now.reads.map((count, bucket) => count - before.reads[bucket]);
    const writes = now.writes.map((count, bucket) => count - before.writes[bucket]);
    this.samples.push({
      at: Date.now(),
      events: (now.events - before.events) / seconds,
      reads: total(reads) / seconds,
      refusals: (now.refusals - before.refusals) / seconds,
      writeP50Ms: quantileMs(writes, 0.5),
      writeP99Ms: quantileMs(writes, 0.99),
      readP50Ms: quantileMs(reads, 0.5),
      readP99Ms: quantileMs(reads, 0.99),
      stateBytes: total(enginesOf(this.commands).map(({ registry }) => registry.usedBytes)),
      residentBytes: process.memoryUsage.rss(),
    });
    if (this.samples.length > SAMPLES_MAX) this.samples.shift();
  }
}

/** The timer holds the history weakly, so that it keeps no closed server in memory. */
function keepRecording(held: WeakRef<History>): void {
  const timer = setInterval(() => {
    const history = held.deref();
    if (history === undefined) clearInterval(timer);
    else history.record();
  }, INTERVAL_MS).unref();
}

const histories = new WeakMap<Commands, History>();

/** Recording starts with the first call. */
export function historyOf(commands: Commands): History {
  if (!histories.has(commands)) {
    const history = new History(commands);
    histories.set(commands, history);
    keepRecording(new WeakRef(history));
  }
  return histories.get(commands)!;
}
