import { setTimeout } from "node:timers/promises";
import { describe } from "vitest";
import { answers, compareCases, refuses, usePair } from "./pair.js";
import { get, http, post, register } from "./requests.js";
import { pushRide, ridden, Ride, rideTable } from "./rides.js";

const pair = usePair();
const batch = (...requests) => post("/batch_get", { requests });
const callersMistake = "beava answers a caller's mistake with 500";
const pause = (ms: number) => () => setTimeout(ms, { failed: false, body: undefined });

describe("get", () => {
  compareCases(pair, [
    ["a row", [...ridden, get("Riders", "r7")]],
    ["some features", [...ridden, get("Riders", "r7", ["spent", "trips"])]],
    ["no features", [...ridden, get("Riders", "r7", [])]],
    ["null for features", [...ridden, get("Riders", "r7", null)]],
    ["an unseen entity", [...ridden, get("Riders", "nobody")]],
    ["an unseen entity's features", [...ridden, get("Riders", "nobody", ["trips"])]],
    ["the empty key", [...ridden, get("Riders", "")]],
    ["an unknown table", [...ridden, get("Drivers", "r7")]],
    ["an event's name as the table", [...ridden, get("Ride", "r7")]],
    ["the shape {feature, key}", [...ridden, post("/get", { feature: "trips", key: "r7" })]],
    ["the shape {keys, features}", [...ridden, post("/get", { features: ["trips"], keys: ["r7"] })]],
    [
      "an unknown feature",
      [...ridden, get("Riders", "r7", ["tips"])],
      refuses(400, "feature_not_found", callersMistake),
    ],
    [
      "a body that is not JSON",
      [...ridden, post("/get", "{")],
      { because: callersMistake, freshet: { status: 400 } },
    ],
    [
      "no table",
      [...ridden, post("/get", { key: "r7" })],
      { because: callersMistake, freshet: { status: 400 } },
    ],
  ]);
});

describe("GET /get", () => {
  compareCases(pair, [
    ["a feature", [...ridden, http("GET", "/get/trips/r7")]],
    ["a table", [...ridden, http("GET", "/get/Riders/r7")]],
    ["a feature of an unseen entity", [...ridden, http("GET", "/get/trips/nobody")]],
    ["a row of an unseen entity", [...ridden, http("GET", "/get/Riders/nobody")]],
    ["an unknown name", [...ridden, http("GET", "/get/tips/r7")]],
    ["a key with a slash", [...ridden, pushRide({ rider: "a/b" }), http("GET", "/get/trips/a/b")]],
    [
      "a percent-encoded key",
      [...ridden, pushRide({ rider: "a b" }), http("GET", "/get/trips/a%20b")],
      answers({ value: 1 }, "beava does not decode paths"),
    ],
  ]);
});

describe("batch_get", () => {
  const r7 = { table: "Riders", key: "r7" };
  const brief = register([Ride, rideTable({ trips: ["count", { window: "100ms" }] })]);
  compareCases(pair, [
    [
      "rows in order",
      [...ridden, batch({ ...r7, key: "r8" }, { ...r7, key: "nobody" }, { ...r7, features: ["spent"] })],
    ],
    ["no requests", [...ridden, batch()]],
    ["entity_id for key", [...ridden, batch({ table: "Riders", entity_id: "r7" })]],
    ["an unknown table in one slot", [...ridden, batch({ ...r7, table: "Drivers" }, r7)]],
    [
      "an unknown feature",
      [...ridden, batch(r7, { ...r7, features: ["tips"] })],
      refuses(400, "feature_not_found", callersMistake),
    ],
    [
      "both key and entity_id",
      [...ridden, batch({ ...r7, entity_id: "r7" })],
      { because: callersMistake, freshet: { status: 400 } },
    ],
    ["a window that has passed, read alone", [brief, pushRide(), pause(150), get("Riders", "r7")]],
    [
      "a window that has passed",
      [brief, pushRide(), pause(150), batch(r7)],
      answers({ results: [{ trips: 0 }] }, "beava's batches read at the time of the last push"),
    ],
  ]);
});

describe("keys", () => {
  const keyedBy = (keys: string[], changes = {}) => [
    register([Ride, rideTable({ trips: ["count"] }, { keys })]),
    pushRide(changes),
  ];
  const found = (because: string) => answers({ trips: 1 }, because);
  compareCases(pair, [
    ["two strings joined by a pipe", [...keyedBy(["rider", "city"]), get("Riders", "r7|Oslo")]],
    [
      "a string, an integer and a boolean",
      [...keyedBy(["rider", "stops", "pooled"]), get("Riders", "r7|3|true")],
    ],
    ["too few parts", [...keyedBy(["rider", "city"]), get("Riders", "r7")]],
    ["too few parts in one slot", [...keyedBy(["rider", "city"]), batch({ table: "Riders", key: "r7" })]],
    ["a non-ASCII key", [...keyedBy(["city"], { city: "Tromsø" }), get("Riders", "Tromsø")]],
    ["a global table", [...keyedBy([]), get("Riders", "")]],
    ["a global table before any event", [keyedBy([])[0], get("Riders", "")]],
    ["a global table with a key", [...keyedBy([]), get("Riders", "r7")]],
    [
      "an array",
      [...keyedBy(["rider", "city"]), get("Riders", ["r7", "Oslo"])],
      found("beava refuses what its own client sends"),
    ],
    ["an integer", [...keyedBy(["stops"]), get("Riders", 3)], found("beava takes only strings")],
    [
      "an integer as text",
      [...keyedBy(["stops"]), get("Riders", "3")],
      found("beava never finds an integer key"),
    ],
    [
      "a boolean as text",
      [...keyedBy(["pooled"]), get("Riders", "true")],
      found("beava never finds a boolean key"),
    ],
    [
      "a pipe in a single key",
      [...keyedBy(["city"], { city: "a|b" }), get("Riders", "a|b")],
      found("beava splits it and cannot read it"),
    ],
  ]);
});

describe("cold_after_ms", () => {
  const idle = [
    register([{ ...Ride, cold_after_ms: 300 }, rideTable({ trips: ["count"] })]),
    pushRide(),
    pause(350),
  ];
  compareCases(pair, [
    ["an event starts a cold entity afresh", [...idle, pushRide(), get("Riders", "r7")]],
    [
      "a read of a cold entity",
      [...idle, http("GET", "/get/trips/r7")],
      refuses(404, "key_not_found", "beava serves expired state"),
    ],
  ]);
});
