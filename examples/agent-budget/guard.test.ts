import * as bv from "freshet";
import { beforeEach, expect, test } from "vitest";
import { Customer, Run } from "./features.js";
import { budgetGuard } from "./guard.js";

let app, clock;
beforeEach(async () => {
  clock = bv.manualClock();
  app = await bv.open({ clock });
  await app.register(Run, Customer);
  return () => app.close();
});

function spend(run_id, input, cents, centsMax = cents) {
  const guarded = budgetGuard(app, { customer_id: "c1", run_id }, { runCents: 100, customerDailyCents: 250 });
  return guarded({ tool: "search", input, centsMax, invoke: async () => ({ result: "done", cents }) });
}

test("a call is charged what it cost, not what it reserved", async () => {
  expect(await spend("r1", 1, 10, 90)).toBe("done");
  expect((await app.get(Run, "r1")).cents).toBe(10);
});

test("parallel calls cannot overspend together, and refused ones cost nothing", async () => {
  const calls = await Promise.allSettled(Array.from({ length: 50 }, (_, n) => spend("r1", n, 30)));
  expect(calls.filter(({ status }) => status === "fulfilled")).toHaveLength(3);
  expect((await app.get(Run, "r1")).cents).toBe(90);
});

test("a customer's budget spans runs and comes back after a day", async () => {
  await spend("r1", 1, 100);
  await spend("r2", 1, 100);
  await expect(spend("r3", 1, 100)).rejects.toThrow("daily budget");
  clock.advance("1d");
  expect(await spend("r3", 1, 100)).toBe("done");
});

test("the fourth identical call in a row is stopped", async () => {
  for (let repeat = 0; repeat < 3; repeat++) await spend("r1", "same", 1);
  await expect(spend("r1", "same", 1)).rejects.toThrow("loop");
  expect(await spend("r1", "different", 1)).toBe("done");
});
