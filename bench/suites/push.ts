import { FORMATS, framedPushes, Traffic } from "../load/traffic.js";
import { pushSuite } from "../push-suite.js";
import { purchases, TEN_THOUSAND_USERS, WINDOWED_FEATURES } from "../workloads/purchases.js";
import { uniformKeys } from "../workloads/random.js";

const PIPELINES = [
  ["1 feature", {}],
  ["15 features", WINDOWED_FEATURES],
] as const;

export default pushSuite(
  "Pipelined TCP pushes of five fields to one table. Freshet acknowledges from disk, beava from memory.",
  PIPELINES.flatMap(([pipeline, features]) =>
    [TEN_THOUSAND_USERS, uniformKeys(1_000_000)].flatMap((users) =>
      FORMATS.map(([encoding, format]): [string, () => Traffic] => [
        `${pipeline}, ${users.name}, ${encoding}`,
        () => new Traffic(purchases(features, users), framedPushes(format)),
      ]),
    ),
  ),
);
