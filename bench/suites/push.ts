import { FORMATS, framedPushes, Traffic } from "../load/traffic.js";
import { type NamedTraffic, pushSuite } from "../push-suite.js";
import { quickly } from "../suite.js";
import { purchases, TEN_THOUSAND_USERS, WINDOWED_FEATURES } from "../workloads/purchases.js";
import { uniformKeys } from "../workloads/random.js";

const PIPELINES = [
  ["1 feature", {}],
  ["15 features", WINDOWED_FEATURES],
] as const;

/** Those with few keys, and the first with many. Filling a large table takes far longer than timing it. */
const QUICK_ROWS = FORMATS.length * PIPELINES.length + 1;

export default pushSuite(
  "Pipelined TCP pushes of five fields to one table. Freshet acknowledges from disk, beava from memory.",
  (settings) =>
    quickly(
      [TEN_THOUSAND_USERS, uniformKeys(1_000_000)].flatMap((users) =>
        FORMATS.flatMap(([encoding, format]) => {
          let alike: Traffic | undefined;
          return PIPELINES.map(([pipeline, features]): NamedTraffic => [
            `${pipeline}, ${users.name}, ${encoding}`,
            () => (alike = new Traffic(purchases(features, users), framedPushes(format), alike)),
          ]);
        }),
      ),
      settings,
      QUICK_ROWS,
    ),
);
