import { describe, test } from "vitest";
import { checkScenario } from "./check.js";
import { FAMILIES, randomScenario, seeds } from "./index.js";

/** A test that plays `count` random scenarios. A longer run gets as long as it needs. */
const property = (name, count, options) =>
  test(name, { timeout: 0 }, () => {
    for (const seed of seeds(count)) checkScenario(seed, randomScenario(seed, options));
  });

describe("the engine agrees with the model", () => {
  for (const [family, operators] of Object.entries(FAMILIES)) {
    property(`on ${family} features that share states, in any order`, 6, {
      operators: Object.keys(operators),
      featuresPerTable: 24,
      steps: 150,
    });
  }

  property("on tables that use every operator", 10, {});

  property("on windows over long runs of events", 4, {
    operators: [
      "count",
      "sum",
      "var",
      "min",
      "n_unique",
      "quantile",
      "top_k",
      "entropy",
      "twa",
      "trend",
      "burst_count",
    ],
    featuresPerTable: 11,
    steps: 600,
  });

  property("on random chains, derived events, keys and expressions", 40, {
    operators: ["last", "last_n", "count", "sum", "max", "n_unique", "ratio"],
    tables: 3,
    featuresPerTable: 10,
    chainLengthMax: 4,
    steps: 40,
  });

  property("as entities go cold and retries are dropped", 10, { coldAfter: true, dedupe: true, restarts: 2 });

  property("as a live pipeline changes", 20, {
    tables: 2,
    featuresPerTable: 12,
    chainLengthMax: 1,
    coldAfter: true,
    dedupe: true,
    changes: 12,
    steps: 70,
  });

  property("with all of that at once, across restarts", 4, {
    tables: 3,
    chainLengthMax: 3,
    coldAfter: true,
    dedupe: true,
    changes: 4,
    restarts: 3,
  });
});
