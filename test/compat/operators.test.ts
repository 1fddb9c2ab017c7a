import { beforeAll, describe, expect, test } from "vitest";
import { usePair } from "./pair.js";
import { runOnBoth, TRANSPORTS } from "./python.js";
import { timedResults } from "./timed-operators.js";

const pair = usePair();
const OPERATOR_COUNT = 54;
const RELATIVE_TOLERANCE = 1e-9;

const TIMED_DIFFERENCES = {
  decayed_sum: "beava stops decaying at the last event",
  decayed_count: "beava stops decaying at the last event",
  twa: "beava gives the current value no weight",
  trend: "beava loses the slope to rounding, by squaring epoch times",
  trend_residual: "beava loses the slope to rounding, by squaring epoch times",
};

/** `value`, with each float in it matching any float within the tolerance. */
function roughly(value) {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(roughly);
  if (!("float" in value)) return Object.fromEntries(Object.entries(value).map(([k, v]) => [k, roughly(v)]));
  const digits = -Math.log10(Math.abs(value.float || 1) * RELATIVE_TOLERANCE);
  return { float: expect.closeTo(value.float, Math.floor(digits)) };
}

function expectedOf({ events, paced }) {
  const readings = events.map(({ ms, x, lat }) => ({ ms, x: x.float, lat: lat.float }));
  return roughly(timedResults(readings, readings[0].ms + paced.age));
}

const without = (row: object, names: string[]) =>
  Object.fromEntries(Object.entries(row).filter(([name]) => !names.includes(name)));

describe.for(TRANSPORTS)("every operator through the Python client over %s", (transport) => {
  let freshet, beava, timed;
  beforeAll(async () => {
    ({ freshet, beava } = await runOnBoth(pair, "every_operator.py", transport));
    timed = Object.keys(expectedOf(freshet));
  });

  test("each has a value, and another when nothing has matched", () => {
    expect(Object.keys(freshet.paced)).toHaveLength(OPERATOR_COUNT);
    // The latest value is new, and `false` is also what bloom_member starts with.
    for (const [operator, value] of Object.entries(without(freshet.paced, ["bloom_member"]))) {
      expect(value, operator).not.toEqual(freshet.unmatched[`no_${operator}`]);
    }
  });

  test("empty values are beava's", () => {
    expect(freshet.unmatched).toEqual(beava.unmatched);
  });

  test("those that ignore the clock equal beava's on a few events", () => {
    const others = [...timed, "bloom_member"];
    expect(without(freshet.paced, others)).toEqual(roughly(without(beava.paced, others)));
  });

  test("and on hundreds", () => {
    const others = [...timed, "bloom_member", "reservoir_sample"];
    expect(without(freshet.busy, others)).toEqual(roughly(without(beava.busy, others)));
  });

  test("those that use the clock follow the same formulas on both servers, but for the listed ones", () => {
    expect(freshet.paced).toMatchObject(expectedOf(freshet));
    expect(beava.paced).toMatchObject(without(expectedOf(beava), Object.keys(TIMED_DIFFERENCES)));
  });

  test.for(Object.entries(TIMED_DIFFERENCES))("%s differs: %s", ([operator]) => {
    expect(beava.paced[operator]).not.toEqual(expectedOf(beava)[operator]);
  });

  test("bloom_member differs: beava answers true without asking its filter", () => {
    expect([freshet.paced.bloom_member, beava.paced.bloom_member]).toEqual([false, true]);
  });

  test("a full reservoir_sample differs: beava keeps the same positions for every entity", () => {
    const sample = freshet.busy.reservoir_sample;
    expect(new Set(sample).size).toBe(beava.busy.reservoir_sample.length);
    expect(sample.filter((n) => !Number.isInteger(Math.sqrt(n)))).toEqual([]);
    expect(sample).not.toEqual(beava.busy.reservoir_sample);
  });
});
