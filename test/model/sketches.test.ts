import { describe, expect, test } from "vitest";
import { Harness } from "../support/harness.js";
import { checkScenario } from "./check.js";
import { Random, seeds, times } from "./index.js";
import { mean, total } from "./operators/statistics.js";

const WINDOW_MS = 64_000;

function pipeline(type, agg) {
  const event = { kind: "event", name: "Reading", schema: { fields: { key: "str", x: type } } };
  return [event, { kind: "derivation", name: "Sketches", output_kind: "table", key: ["key"], agg }];
}

/** Each operator over the entity's lifetime and over a window. */
const features = (...definitions) =>
  Object.fromEntries(
    definitions.flatMap(([op, params], i) => [
      [`${op}_${i}`, { op, params: { field: "x", ...params } }],
      [`${op}_${i}_windowed`, { op, params: { field: "x", window: `${WINDOW_MS}ms`, ...params } }],
    ]),
  );

const batch = (at, values) => ({
  at,
  kind: "batch",
  event: "Reading",
  bodies: values.map((x) => ({ key: "k", x })),
});
const read = (at) => ({ at, kind: "read" });

/**
 * A burst of `size` values, in one bucket or spread over many, with a trickle on either side. The reads watch the
 * result leave its exact range and, as the burst ages out of the window, come back into it.
 */
function burstScenario(random, nodes, size, value) {
  const parts = random.pick([1, 3, 40]);
  const endMs = 5000 + parts * 1000;
  const trickle = (at) => [
    batch(
      at,
      times(20, () => value(random.int(0, 9))),
    ),
    read(at),
  ];
  const burst = times(parts, (part) => {
    const values = times(Math.ceil(size / parts), (i) => value(i * parts + part));
    const step = batch(5000 + part * 1000, values);
    return random.chance(2 / parts) ? [step, read(step.at)] : [step];
  });
  const steps = [
    { at: 0, kind: "register", nodes },
    ...trickle(0),
    ...burst.flat(),
    ...trickle(endMs),
    { at: endMs, kind: random.pick(["sweep", "restart"]) },
    ...trickle(WINDOW_MS + random.int(4000, endMs - 1500)),
    read(WINDOW_MS + endMs - 1001),
    read(WINDOW_MS + endMs - 1000),
    ...trickle(WINDOW_MS + endMs),
    read(3 * WINDOW_MS),
  ];
  return { format: random.pick(["json", "msgpack"]), steps };
}

describe("past its exact range a sketch stays within its bound, and is exact again once the burst has left", () => {
  const SHAPES = {
    prices: (r) => r.int(1, 99_999) / 100,
    "signed values and zeros": (r) => r.int(-50, 50) * r.pick([0, 1, 1000]),
    "one repeated value": () => 100,
    "more magnitudes than there are bins": (r) => r.pick([-1, 1]) * 1.5 * 10 ** (r.float() * 75 - 60),
  };

  test.for(Object.keys(SHAPES))("quantile of %s", { timeout: 0 }, (shape) => {
    const nodes = pipeline("f64", features(...[0.001, 0.5, 0.99].map((q) => ["quantile", { q }])));
    for (const seed of seeds(2)) {
      const random = new Random(seed);
      const size = seed % 2 ? random.int(230, 600) : 3500;
      checkScenario(
        seed,
        burstScenario(random, nodes, size, () => SHAPES[shape](random)),
      );
    }
  });

  test.for([1100, 2500, 9000])("n_unique of %i values", { timeout: 0 }, (size) => {
    for (const seed of seeds(2)) {
      const [type, value] =
        seed % 2 ? ["str", (i) => `v${seed}-${i}`] : ["i64", (i) => (BigInt(i) << 40n) + BigInt(seed)];
      checkScenario(
        seed,
        burstScenario(new Random(seed), pipeline(type, features(["n_unique"])), size, value),
      );
    }
  });

  test.for([1800, 4500])("top_k and entropy of %i skewed values", { timeout: 0 }, (size) => {
    const nodes = pipeline("str", features(["top_k", { k: 3 }], ["top_k", { k: 40 }], ["entropy"]));
    for (const seed of seeds(2)) {
      const random = new Random(seed);
      const value = (i) => (random.chance(0.3) ? `hot${Math.floor(30 ** random.float())}` : `rare${i}`);
      checkScenario(seed, burstScenario(random, nodes, size, value));
    }
  });
});

test.for([
  ["quantile", 256],
  ["n_unique", 1024],
  ["top_k", 1024],
  ["entropy", 1024],
])("%s is exact up to %i values, in one bucket or many", ([op, limit]) => {
  for (const gapMs of [0, 1000]) {
    const steps = [
      { at: 0, kind: "register", nodes: pipeline("i64", features([op])) },
      ...times(32, (part) =>
        batch(
          part * gapMs,
          times(limit / 32, (i) => (i * 32 + part) ** 2),
        ),
      ),
      read(32 * gapMs),
      batch(32 * gapMs, op === "quantile" ? [] : [4, 9, 9]),
      read(32 * gapMs),
      batch(32 * gapMs, [-1]),
      read(32 * gapMs),
    ];
    checkScenario(0, { format: "json", steps: steps.filter((step) => step.bodies?.length !== 0) });
  }
});

describe("over many entities", () => {
  function load(agg) {
    const h = new Harness();
    h.register({ nodes: pipeline("i64", agg) });
    return h;
  }

  test.for([1500, 6000, 12_000])(
    "n_unique of %i values is unbiased, with a standard error near 1.6 percent",
    (size) => {
      const h = load({ distinct: { op: "n_unique", params: { field: "x" } } });
      const errors = times(24, (entity) => {
        h.pushBatch(
          "Reading",
          times(size, (i) => ({ key: `k${entity}`, x: entity * size + i })),
        );
        return h.get("Sketches", `k${entity}`).distinct / size - 1;
      });
      expect(Math.abs(mean(errors))).toBeLessThan((3 * 0.01625) / Math.sqrt(errors.length));
      expect(Math.sqrt(mean(errors.map((error) => error ** 2)))).toBeLessThan(1.4 * 0.01625);
    },
  );

  test("a full Bloom filter has no false negatives, and false positives at about its target rate", () => {
    const h = load({
      seen: { op: "bloom_member", params: { field: "x", expected_n: 500, target_fpr: 0.05 } },
    });
    const isSeen = (key, x) => h.push("Reading", { key, x }, { get: ["Sketches"] }).features.Sketches.seen;
    const falsePositives = times(60, (entity) => {
      const [key, base] = [`k${entity}`, entity * 1000];
      h.pushBatch(
        "Reading",
        times(480, (i) => ({ key, x: base + i })),
      );
      expect(times(20, (i) => isSeen(key, base + i * 24))).not.toContain(false);
      return times(20, (i) => isSeen(key, base + 480 + i)).filter(Boolean).length;
    });
    expect(total(falsePositives) / 1200).toBeGreaterThan(0.02);
    expect(total(falsePositives) / 1200).toBeLessThan(0.07);
  });

  test("a reservoir keeps each position equally often, and two features draw independently", () => {
    const reservoir = { op: "reservoir_sample", params: { field: "x", samples: 3 } };
    const h = load({ a: reservoir, b: reservoir });
    const rows = times(1000, (entity) => {
      h.pushBatch(
        "Reading",
        times(10, (x) => ({ key: `k${entity}`, x })),
      );
      return h.get("Sketches", `k${entity}`);
    });
    // Each position is kept 300 times on average, with a standard deviation of 14.5.
    const timesKept = times(10, (x) => rows.filter(({ a }) => a.includes(x)).length);
    expect(timesKept.filter((count) => Math.abs(count - 300) > 60)).toEqual([]);
    expect(rows.filter(({ a, b }) => a.join() === b.join()).length).toBeLessThan(100);
  });
});
