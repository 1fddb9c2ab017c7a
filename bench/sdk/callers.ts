/**
 * One measurement, in a process of its own so that no client runs on code that V8 tuned for another:
 * many callers, each awaiting one push after another. Takes a `Job` as JSON and prints events a second.
 */
import * as bv from "freshet";
import { Redis } from "ioredis";
import { PURCHASE_FIELDS } from "../workloads/purchases.js";
import { UPDATE_FEATURES } from "./redis.js";
import { fiveFeatures } from "./workload.js";

export interface Job {
  /** A Freshet or Redis server; without one the engine is embedded. */
  url?: string;
  dataDir?: string;
  /** Makes each call a `pushMany` of this many events. */
  batch?: number;
  callers: number;
  warmUpSeconds: number;
  seconds: number;
}

const Purchase = bv.event("Purchase", {
  user_id: bv.str(),
  amount: bv.f64(),
  merchant: bv.str(),
  country: bv.str(),
  status: bv.str(),
} satisfies Record<keyof typeof PURCHASE_FIELDS, bv.Field>);
type Body = bv.BodyOf<typeof Purchase>;

interface Store {
  /** Makes the call with this number. */
  push(index: number): Promise<unknown>;
  counts(users: string[]): Promise<number[]>;
  close(): unknown;
}

const job = JSON.parse(process.argv[2]) as Job;
const { batch = 1 } = job;
const workload = fiveFeatures();
const eventAt = workload.events();
// Parsed, as a web handler's events are: a string built by concatenation is slower to read.
const bodies = JSON.parse(
  JSON.stringify(Array.from({ length: workload.loop }, (_, index) => eventAt(index).body)),
) as Body[];
const callCount = bodies.length / batch;

async function freshet(): Promise<Store> {
  const app = job.url ? bv.connect(job.url) : await bv.open({ dataDir: job.dataDir });
  await app.register(workload.nodes as bv.RawNode[]);
  const batches = Array.from({ length: batch > 1 ? callCount : 0 }, (_, index) =>
    bodies.slice(index * batch, (index + 1) * batch),
  );
  return {
    push: (index) => (batch > 1 ? app.pushMany(Purchase, batches[index]) : app.push(Purchase, bodies[index])),
    counts: async (users) => (await app.batchGet("User", users)).map((row) => row.user_count as number),
    close: () => app.close(),
  };
}

function redis(url: string): Store {
  const scripts = { update: { lua: UPDATE_FEATURES, numberOfKeys: 1 } };
  const client = new Redis(url, { enableAutoPipelining: true, scripts }) as Redis & {
    update(user: string, amount: number, country: string, nowMs: number): Promise<unknown>;
  };
  return {
    push: (index) =>
      client.update(bodies[index].user_id, bodies[index].amount, bodies[index].country, Date.now()),
    counts: (users) => Promise.all(users.map(async (user) => Number(await client.hget(user, "count")))),
    close: () => client.disconnect(),
  };
}

const store = job.url?.startsWith("redis:") ? redis(job.url) : await freshet();
let calls = 0;

async function eventsPerSecond(seconds: number): Promise<number> {
  const [callsBefore, startMs] = [calls, performance.now()];
  const callsPerCheck = Math.ceil(1024 / batch);
  let isOver = false;
  // The callers watch the clock themselves, since an engine in memory never yields to a timer.
  const caller = async () => {
    while (!isOver) {
      await store.push(calls++ % callCount);
      if (calls % callsPerCheck === 0) isOver = performance.now() - startMs >= seconds * 1000;
    }
  };
  await Promise.all(Array.from({ length: job.callers }, caller));
  return ((calls - callsBefore) * batch * 1000) / (performance.now() - startMs);
}

await eventsPerSecond(job.warmUpSeconds);
const rate = await eventsPerSecond(job.seconds);

const expected = new Map<string, number>();
bodies.forEach(({ user_id }, index) => {
  const times = Math.ceil((calls * batch - index) / bodies.length);
  expected.set(user_id, (expected.get(user_id) ?? 0) + times);
});
const counts = await store.counts([...expected.keys()]);
[...expected].forEach(([user, count], index) => {
  if (counts[index] !== count) throw new Error(`${user} was sent ${count} events, and has ${counts[index]}`);
});
await store.close();
console.log(rate);
