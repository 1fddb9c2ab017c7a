import { expect, test } from "vitest";
import { steadyClock } from "../../src/storage/steady-clock.js";
import { times } from "../model/index.js";
import { newDirectory, PAYER, PAYMENT, serve } from "./servers.js";

const [START, HOUR, YEAR] = [Date.now(), 3_600_000, 365 * 86_400_000];

/** A machine whose wall clock can be stepped, while its monotonic clock only runs. */
function machine() {
  const state = { wall: START, monotonic: 0 };
  return {
    clock: steadyClock(
      0,
      () => state.wall,
      () => state.monotonic,
    ),
    step: (ms) => (state.wall += ms),
    run: (ms) => {
      state.wall += ms;
      state.monotonic += ms;
    },
  };
}

test("after a step back, time runs on a little slowly until the wall clock has caught up", () => {
  const { clock, step, run } = machine();
  expect(clock()).toBe(START);
  step(-1000);
  expect(clock()).toBe(START);
  run(10_000);
  expect(clock()).toBe(START + 9990);
  run(HOUR);
  expect(clock()).toBe(START - 1000 + 10_000 + HOUR);
});

test.for([
  ["an hour back", [-HOUR], 2],
  ["a year ahead and back", [YEAR, -YEAR], 1],
])(
  "with the clock stepped %s, windows still fill and empty, also after a restart",
  async ([, steps, recent]) => {
    const { clock, step, run } = machine();
    const dataDir = newDirectory();
    const server = await serve(dataDir, { clock });
    await server.register();
    await server.push("u1");
    for (const ms of steps) {
      step(ms);
      await server.push("u2");
    }
    run(1000);
    await server.push("u1");
    const row = await server.get("u1");
    expect(row).toMatchObject({
      count: 2,
      recent,
      first_seen: START,
      last_seen: START + Math.max(0, steps[0]) + 999,
    });
    await server.push("u3");
    run(2 * HOUR);
    expect(await server.get("u1")).toMatchObject({ count: 2, recent: 0 });
    await server.push("u3");
    const { last_seen } = await server.get("u3");
    await server.close();

    // On the real clock, which in the second case is behind the log.
    const restarted = await serve(dataDir);
    const lastSeen = () =>
      restarted
        .push("u3")
        .then(() => restarted.get("u3"))
        .then((each) => each.last_seen);
    const resumed = await lastSeen();
    expect(resumed).toBeGreaterThanOrEqual(last_seen);
    await expect.poll(lastSeen, { interval: 5 }).toBeGreaterThan(resumed);
  },
);

const pushUsers = (server, round, count) =>
  server.post("/push-batch", {
    event: "Payment",
    bodies: times(count, (i) => ({
      user: `a-long-user-name-${round}-${i}`,
      id: `${round}-${i}`,
      note: "n".repeat(50),
    })),
  });

const memoryOf = ({ database }) => {
  const { stores, runtime } = database.engine.registry;
  return {
    rows: stores.map(({ size }) => size),
    extents: stores.map(({ extent }) => extent),
    heapBytes: runtime.heap.usedBytes,
    pageBytes: runtime.heap.pageBytes,
  };
};

test("cold entities and dedupe ids are swept, in service and in replay, and their memory is reused", async () => {
  let now = START;
  const dataDir = newDirectory();
  const server = await serve(dataDir, { clock: () => now });
  await server.register([{ ...PAYMENT, cold_after: "1m", dedupe_window: "1m" }, PAYER]);
  let full;
  for (let round = 0; round < 8; round++) {
    await pushUsers(server, round, 1000);
    expect(memoryOf(server)).toEqual((full ??= memoryOf(server)));
    now += 2 * 60_000;
    while (server.database.sweep());
    expect(memoryOf(server)).toMatchObject({ rows: [0, 0], heapBytes: 0 });
  }
  expect(full.rows).toEqual([1000, 1000]);
  await server.close();
  const replayed = memoryOf(await serve(dataDir, { clock: () => now }));
  expect(Math.max(...replayed.extents)).toBeLessThanOrEqual(3000);
});

test("an idle server frees the dead buckets of idle entities by itself", async () => {
  let now = START;
  const server = await serve(newDirectory(), { clock: () => now });
  await server.register();
  await pushUsers(server, 0, 100);
  const { heapBytes } = memoryOf(server);
  now += HOUR / 2;
  await server.post("/push-batch", {
    event: "Payment",
    bodies: times(100, (i) => ({ user: `a-long-user-name-0-${i}` })),
  });
  expect(memoryOf(server).heapBytes).toBeGreaterThan(heapBytes);
  now += 2 * HOUR;
  await expect.poll(() => memoryOf(server).heapBytes, { interval: 20, timeout: 10_000 }).toBe(heapBytes);
  expect(await server.get("a-long-user-name-0-0")).toMatchObject({ count: 2, recent: 0 });
});
