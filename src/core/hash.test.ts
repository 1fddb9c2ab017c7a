import { expect, test } from "vitest";
import { Harness } from "../../test/support/harness.js";
import { hashValue } from "./hash.js";
import { Value } from "./value.js";

const COUNT = 20_000;
const FAMILIES = Object.entries({
  "sequential integers": (index) => index,
  "amounts of money": (index) => index / 100,
  "short strings": (index) => index.toString(36),
  "ids that differ in the middle": (index) => `user-${String(index).padStart(9, "0")}@example.com`,
  "long texts that differ in two places": (index) =>
    `${index % 100}`.padStart(41, "x") + `${Math.floor(index / 100)}`.padEnd(90, "y"),
});

function hashOf(plain) {
  const value = Value.of(plain);
  hashValue(value);
  return value.hash;
}

test.for(FAMILIES)("%s do not collide, and no bit of their hashes is biased", ([, nth]) => {
  const hashes = Array.from({ length: COUNT }, (_, index) => hashOf(nth(index)));
  expect(new Set(hashes).size).toBe(COUNT);
  for (let bit = 0, scale = 1; bit < 53; bit++, scale /= 2) {
    const ones = hashes.reduce((sum, hash) => sum + ((hash * scale) & 1), 0);
    expect(Math.abs(ones - COUNT / 2), `bit ${bit}`).toBeLessThan(4.5 * Math.sqrt(COUNT / 4));
  }
});

test("hashes stay as stored sketches have them; a change needs a new version", () => {
  const values = [42, 0.5, true, "short", "x".repeat(64), "0123456789".repeat(500)];
  expect(values.map((value) => hashOf(value))).toEqual([
    8778235512807494, 4169263881162008, 6017217113148114, 7376759032295533, 7364867036926553,
    3538497061316825,
  ]);
});

test("values of different kinds hash apart, and the two zeros alike", () => {
  expect(new Set([0, 1, false, true, "", "\0", "0", "1"].map((value) => hashOf(value))).size).toBe(8);
  expect(hashOf(-0)).toBe(hashOf(0));
});

test.for(FAMILIES)("sketches of %s keep their stated error", ([, nth]) => {
  const harness = new Harness();
  const agg = {
    distinct: { op: "n_unique", params: { field: "x" } },
    seen: { op: "bloom_member", params: { field: "x", expected_n: COUNT } },
  };
  const event = { kind: "event", name: "E", schema: { fields: { x: "json" } } };
  harness.register({ nodes: [event, { kind: "derivation", name: "T", output_kind: "table", key: [], agg }] });
  const probes = 1000;
  harness.pushBatch(
    "E",
    Array.from({ length: COUNT - probes }, (_, index) => ({ x: nth(index) })),
  );
  let falsePositives = 0;
  for (let index = COUNT - probes; index < COUNT; index++) {
    harness.push("E", { x: nth(index) });
    falsePositives += Number(harness.get("T", "", { features: ["seen"] }).seen);
  }
  // About 9 are expected at a rate of 1 %, with a standard deviation of 3.
  expect(falsePositives).toBeLessThan(20);
  expect(Math.abs(harness.get("T", "").distinct / COUNT - 1)).toBeLessThan(3 * 0.016);
});
