/** What Freshet is meant to reach, and which rows of which suite say whether it does. */
import type { RunRecord } from "./record.js";
import type { Sample } from "./suite.js";

export interface Target {
  work: string;
  suite: string;
  rows: RegExp;
  /** A ratio that is above 1 when Freshet is ahead; or, given a `unit`, Freshet's own figure. */
  figure: (freshet: Sample, beava: Sample) => number;
  unit?: string;
  /** The least ratio, or the greatest figure. A row with none is only reported. */
  goal?: number;
}

type Measure = Pick<Target, "figure" | "unit">;

const rate: Measure = { figure: (freshet, beava) => freshet.perSecond / beava.perSecond };
const less = (name: string): Measure => ({ figure: (freshet, beava) => beava[name] / freshet[name] });
const own = (name: string, unit: string): Measure => ({ figure: (freshet) => freshet[name], unit });
const growth = less("growthBytes");

const target = (work: string, suite: string, rows: RegExp, measure: Measure, goal?: number): Target => ({
  work,
  suite,
  rows,
  goal,
  ...measure,
});

export const TARGETS: Target[] = [
  target("Pushes, 1 feature, 10,000 keys", "push", /^1 feature, 10,000 /, rate, 3),
  target("Pushes, 1 feature, 1 million keys", "push", /^1 feature, 1,000,000 /, rate, 3),
  target("Pushes, 15 features, 10,000 keys", "push", /^15 features, 10,000 /, rate, 3),
  target("Pushes, 15 features, 1 million keys", "push", /^15 features, 1,000,000 /, rate, 3),
  target("Pushes, 108 features, 10,000 users", "fraud", /Zipf/, rate, 3),
  target("Pushes, 108 features, many users", "fraud", /uniform/, rate, 3),
  target("Pushes, untuned inputs", "untuned", /./, rate, 2),
  target("Gets, small rows", "read", /^get, small rows/, rate, 3),
  target("Gets, busy entities", "read", /^get, busy/, rate, 3),
  target("Batches of 100 gets, small rows", "read", /^batch_get.*small/, rate, 3),
  target("Batches of 100 gets, busy entities", "read", /^batch_get.*busy/, rate, 3),
  target("Half pushes, half gets", "read", /^half/, rate, 3),
  target("HTTP batches, against beava's single events", "http", /against one event/, rate, 10),
  target("HTTP batches, against beava's pipelined events", "http", /against pipelined/, rate, 10),
  target("HTTP, one event a request, 64 connections", "http", /^one event/, rate, 0.7),
  target("One request at a time", "latency", /^(TCP|HTTP) (push|get)$/, rate, 1),
  target("One request at a time, Python client", "latency", /^Python.*(push|get)$/, rate, 1),
  target("One push at a time, synced (the default)", "latency", /synced$/, rate),
  target("Scoring over 5 tables, median latency", "latency", /^scoring/, less("p50Ms"), 2),
  target("Read p99 at half of beava's peak", "read", /peak/, less("p99Ms"), 2),
  target("Read p99 at half of beava's peak, itself", "read", /peak/, own("p99Ms", "ms"), 1),
  target("Memory growth, 1 feature, 10,000 keys", "push", /^1 feature, 10,000 /, growth, 4),
  target("Memory growth, 1 feature, 1 million keys", "push", /^1 feature, 1,000,000 /, growth, 4),
  target("Memory growth, 15 features, 10,000 keys", "push", /^15 features, 10,000 /, growth, 4),
  target("Memory growth, 15 features, 1 million keys", "push", /^15 features, 1,000,000 /, growth, 4),
  target("Memory growth, 108 features", "fraud", /./, growth, 4),
  target("Memory growth, untuned inputs", "untuned", /./, growth, 4),
  target("One more feature with its own where", "conditions", /./, own("addedNs", "ns"), 10),
  target("Start to ready", "startup", /^start/, own("ms", "ms"), 300),
  target("Registering 500 features", "startup", /^register/, own("ms", "ms"), 300),
];

export const TARGET_SUITES = [...new Set(TARGETS.map(({ suite }) => suite))];

export interface Outcome {
  /** Over the target's rows. */
  least: number;
  most: number;
  /** Whether the worst row reaches the goal. */
  isMet: boolean;
}

/** Undefined unless every row of the target was measured on both servers. */
export function outcomeOf({ suite, rows, figure, unit, goal }: Target, run: RunRecord): Outcome | undefined {
  const record = run.suites[suite];
  if (!record || record.failure || record.options.only) return undefined;
  const results = record.results.filter(({ name }) => rows.test(name));
  if (results.length === 0 || results.some(({ freshet, beava }) => !freshet || !beava)) return undefined;
  const figures = results.map(({ freshet, beava }) => figure(freshet!, beava!));
  const [least, most] = [Math.min(...figures), Math.max(...figures)];
  return { least, most, isMet: goal !== undefined && (unit ? most <= goal : least >= goal) };
}
