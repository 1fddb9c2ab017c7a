import type { Fields, Node } from "../nodes.js";
import { OPERATORS } from "../operators/index.js";
import { bucketStart, durationMs } from "../time.js";
import { randomFields } from "./events.js";
import { Pipeline, type PipelineOptions } from "./pipeline.js";
import { Random, times } from "./random.js";

export type Action =
  | { kind: "register"; nodes: Node[] }
  | { kind: "push"; event: string; fields: Fields; get?: string[]; read?: "before" | "after" }
  | { kind: "batch"; event: string; bodies: Fields[] }
  | { kind: "read" | "sweep" | "restart" };

export type Step = Action & { at: number };

/** Plain data: the same steps can drive the model, an engine, or a server that keeps crashing. */
export interface Scenario {
  format: "json" | "msgpack";
  steps: Step[];
}

export interface ScenarioOptions extends PipelineOptions {
  steps: number;
  /** The weight of a live change and of a restart, against 100 for a push. */
  changes: number;
  restarts: number;
}

const DEFAULTS: ScenarioOptions = {
  operators: Object.keys(OPERATORS),
  tables: 1,
  featuresPerTable: 54,
  chainLengthMax: 0,
  coldAfter: false,
  dedupe: false,
  steps: 100,
  changes: 0,
  restarts: 0,
};

/** The next time: often the same millisecond, often just either side of the moment an earlier event expires. */
function nextTime(
  random: Random,
  now: number,
  arrivals: number[],
  durations: string[],
  idleChance: number,
): number {
  const spanMs = durationMs(random.pick(durations));
  const nearestEdge = () => {
    const edges = arrivals.flatMap((t) => [bucketStart(t, spanMs) + spanMs, t + spanMs, t + 2 * spanMs]);
    const ahead = edges.filter((edge) => edge >= now && edge - now <= spanMs).sort((a, b) => a - b);
    return Math.max(now, (random.pick(ahead.slice(0, 4)) ?? now) + random.int(-1, 1));
  };
  return random.weighted(
    [30, () => now],
    [10, () => now + 1],
    [25, () => now + random.int(0, Math.ceil(spanMs / 32))],
    [8, () => now + random.int(0, Math.ceil(spanMs / 4))],
    [5, () => bucketStart(now, spanMs) + Math.ceil(spanMs / 64) - random.int(0, 1)],
    [12, nearestEdge],
    [100 * idleChance, () => now + spanMs * random.pick([1, 1, 2, 3, 1000]) + random.int(-1, 1)],
  );
}

/** A pipeline and a run of commands against it, ending in reads as the last events age out. */
export function randomScenario(seed: number, overrides: Partial<ScenarioOptions> = {}): Scenario {
  const options = { ...DEFAULTS, ...overrides };
  const random = new Random(seed);
  const format = random.pick(["json", "msgpack"] as const);
  const pipeline = new Pipeline(random, options);
  const idleChance = random.pick([0, 0.01, 0.05]);
  const arrivals: number[] = [];
  let now = random.pick([0, 1_800_000_000_000 + random.int(0, 1e9)]);
  const steps: Step[] = [{ at: now, kind: "register", nodes: pipeline.nodes() }];

  function arrival(count: number) {
    const event = random.chance(0.6) ? pipeline.events[0] : random.pick(pipeline.events);
    arrivals.push(now);
    return {
      event: event.name,
      bodies: times(count, () => randomFields(random, event, { nonFinite: format === "msgpack" })),
    };
  }

  function push(): Action {
    const { event, bodies } = arrival(1);
    const get = random.chance(0.05) ? pipeline.tablesFedBy(event) : [];
    const reads = get.length > 0 ? { get, read: random.pick(["before", "after"] as const) } : {};
    return { kind: "push", event, fields: bodies[0], ...reads };
  }

  function change(): Action {
    times(random.int(1, 2), () => pipeline.change());
    return { kind: "register", nodes: pipeline.nodes() };
  }

  for (let i = 0; i < options.steps; i++) {
    now = nextTime(random, now, arrivals, pipeline.durations, idleChance);
    const action = random.weighted<Action>(
      [100, push],
      [5, () => ({ kind: "batch", ...arrival(random.int(1, 12)) })],
      [15, () => ({ kind: "read" })],
      [4, () => ({ kind: "sweep" })],
      [options.changes, change],
      [options.restarts, () => ({ kind: "restart" })],
    );
    steps.push({ at: now, ...action });
  }
  const lastArrival = arrivals.at(-1) ?? now;
  const expiries = pipeline.durations
    .map(durationMs)
    .map((spanMs) => bucketStart(lastArrival, spanMs) + spanMs);
  const finalReads = [now, ...expiries.flatMap((t) => [t - 1, t])]
    .filter((t) => t >= now)
    .sort((a, b) => a - b);
  return { format, steps: [...steps, ...finalReads.map((at): Step => ({ at, kind: "read" }))] };
}
