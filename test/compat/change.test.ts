import { describe, expect, test } from "vitest";
import { eventNode } from "../../bench/workloads/workload.js";
import { answers, compareCases, refuses, resetPair, usePair, WOULD_APPLY } from "./pair.js";
import { float, get, post, register } from "./requests.js";
import {
  pushRide,
  registered,
  ridden,
  Ride,
  RIDE_FIELDS,
  RIDER_FEATURES,
  Riders,
  rideTable,
} from "./rides.js";

const pair = usePair();
const r7 = get("Riders", "r7");
const force = { force: true };
const Cities = rideTable({ visits: ["count"] }, { name: "Cities", keys: ["city"] });
const changed = (features) => [Ride, rideTable({ ...RIDER_FEATURES, ...features })];
const { spent: _spent, ...withoutSpent } = RIDER_FEATURES;
const { pooled: _pooled, ...withoutPooled } = RIDE_FIELDS;

const DESTRUCTIVE = {
  "a table left out": [Ride],
  "a feature removed": [Ride, rideTable(withoutSpent)],
  "another operator": changed({ spent: ["max", { field: "fare" }] }),
  "another window": changed({ trips: ["count", { window: "2h" }] }),
  "another key": [Ride, rideTable(RIDER_FEATURES, { keys: ["city"] })],
  "another field type": [eventNode("Ride", { ...RIDE_FIELDS, stops: "f64" }), Riders],
  "a field removed": [eventNode("Ride", withoutPooled), Riders],
  "a table renamed": [Ride, Cities],
};

const KEY_CHANGE_ONCE = {
  because: "beava lists the same change twice",
  freshet: {
    body: { error: { diff: { destructive: [{ kind: "key_cols_change", from: ["rider"], to: ["city"] }] } } },
  },
  only: "destructive",
};

describe.for(Object.entries(DESTRUCTIVE))("%s", ([name, nodes]) => {
  compareCases(pair, [
    ["needs force", [...ridden, register(nodes)], name === "another key" ? KEY_CHANGE_ONCE : undefined],
    ["forced", [...ridden, register(nodes, force)]],
    ["raises the version by one", [...ridden, register(nodes, force), post("/ping")]],
    ["changes nothing in a dry run", [...ridden, register(nodes, { ...force, dry_run: true }), r7]],
  ]);
});

describe("dry runs", () => {
  const dry = (nodes) => [...ridden, register(nodes, { dry_run: true })];
  compareCases(pair, [
    ["no change", dry([Ride, Riders]), WOULD_APPLY],
    ["a new table", dry([Ride, Riders, Cities]), WOULD_APPLY],
    ["a new feature", dry(changed({ peak: ["max", { field: "fare" }] })), WOULD_APPLY],
    ["another window", dry(DESTRUCTIVE["another window"])],
  ]);
});

test("Freshet adds to its reply the diff that beava gives in a dry run, and the features it reset", async () => {
  await resetPair(pair);
  const nodes = DESTRUCTIVE["another window"];
  for (const server of Object.values(pair)) await registered(server);
  const { diff } = (await register(nodes, { dry_run: true })(pair.beava)).body;
  expect((await register(nodes, force)(pair.freshet)).body).toMatchObject({ diff, reset: ["Riders.trips"] });
});

describe("state", () => {
  const withPeak = changed({ peak: ["max", { field: "fare" }] });
  const filtered = changed({ trips: ["count", { window: "1h", where: "pooled" }] });
  const longer = DESTRUCTIVE["another window"];
  compareCases(pair, [
    ["a new table", [...ridden, register([Ride, Riders, Cities])]],
    ["a new table starts empty", [...ridden, register([Ride, Riders, Cities]), get("Cities", "Oslo")]],
    ["a new table leaves the others", [...ridden, register([Ride, Riders, Cities]), pushRide(), r7]],
    ["force with no change", [...ridden, register([Ride, Riders], force), r7]],
    ["a table that is left out is gone", [...ridden, register([Ride], force), r7]],
    [
      "a forced change leaves other tables",
      [
        register([Ride, Riders, Cities]),
        pushRide(),
        register([...longer, Cities], force),
        get("Cities", "Oslo"),
      ],
    ],
    [
      "a new feature",
      [...ridden, register(withPeak), pushRide({ fare: 1.5 }), r7],
      answers({ trips: 3, peak: float(1.5) }, "beava answers ok and does not install it"),
    ],
    [
      "a new feature, forced",
      [...ridden, register(withPeak, force), r7],
      answers({ trips: 2, peak: null }, "beava empties the table"),
    ],
    [
      "a forced change of one feature",
      [...ridden, register(longer, force), r7],
      answers(
        { trips: 0, spent: float(20) },
        "only that feature starts again, where beava empties the table",
      ),
    ],
    [
      "another where",
      [...ridden, register(filtered)],
      refuses(409, "force_required", "beava answers ok and keeps the old one"),
    ],
    [
      "a partial registration",
      [...ridden, register([Ride, Cities], { partial: true }), r7],
      answers({ trips: 2 }, "beava has none, and takes every omitted node as removed"),
    ],
  ]);
});
