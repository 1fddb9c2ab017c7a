import { randomUUID } from "node:crypto";
import { describe } from "vitest";
import { eventNode, tableNode } from "../../bench/workloads/workload.js";
import { Opcode } from "../../src/codec/frame.js";
import { answers, compareCases, refuses, usePair } from "./pair.js";
import { float, get, http, post, push, register, tcp } from "./requests.js";
import { pushRide, registered, Ride, ride, Riders } from "./rides.js";

const pair = usePair();
const r7 = get("Riders", "r7");
const rideWith = (members: string) => `{"rider":"r7","city":"Oslo","pooled":true,${members}}`;

describe("routes", () => {
  const envelope = { event: "Ride", data: ride() };
  compareCases(pair, [
    ["/push", [registered, post("/push", envelope)]],
    ["/push/{event}", [registered, pushRide()]],
    ["/push-sync", [registered, post("/push-sync", envelope)]],
    ["/push-sync/{event}", [registered, post("/push-sync/Ride", ride())]],
    ["a trailing slash and a query", [registered, post("/push/Ride/?x=1", ride())]],
    [
      "curl's default content type",
      [registered, http("POST", "/push", envelope, "application/x-www-form-urlencoded")],
    ],
    ["an extra envelope member", [registered, post("/push", { ...envelope, trace: [1] }), r7]],
    ["/push-batch with one object", [registered, post("/push-batch/Ride", ride()), r7]],
    [
      "/push-batch with an array",
      [registered, post("/push-batch/Ride", [ride(), ride()]), r7],
      answers({ trips: 2 }, "beava has no real batch"),
    ],
    [
      "fields under `body`",
      [registered, post("/push", { event: "Ride", body: ride() }), r7],
      answers({ trips: 1 }, "Freshet takes `data` and `body` on both transports"),
    ],
  ]);
});

describe("refusals", () => {
  compareCases(pair, [
    ["an envelope that is not JSON", [registered, post("/push", '{"event":')]],
    ["an envelope with no event", [registered, post("/push", { data: ride() })]],
    ["an event name that is a number", [registered, post("/push", { event: 1, data: ride() })]],
    ["an envelope with no data", [registered, post("/push", { event: "Ride" })]],
    ["fields that are not JSON", [registered, push("Ride", '{"rider":')]],
    ["fields that are an array", [registered, push("Ride", [1])]],
    [
      "NaN as Python writes it",
      [registered, post("/push", `{"event":"Ride","data":${rideWith('"stops":1,"fare":NaN')}}`)],
    ],
    ["an unknown event", [registered, push("Walk", ride())]],
    ["a table's name as the event", [registered, push("Riders", ride())]],
    ["an unknown field", [registered, pushRide({ tip: 1 })]],
    ["an event time", [registered, pushRide({ event_time: 1 })]],
    ["a missing field", [registered, pushRide({ fare: undefined })]],
    ["a null field", [registered, pushRide({ fare: null })]],
    ["a number for a string", [registered, pushRide({ city: 5 })]],
    ["a numeric string for a number", [registered, pushRide({ fare: "5" })]],
    ["a boolean for a number", [registered, pushRide({ stops: true })]],
    ["a number for a boolean", [registered, pushRide({ pooled: 1 })]],
    ["a NUL in a string", [registered, pushRide({ city: "a\u0000b" })]],
    ["a C1 control in a string", [registered, pushRide({ city: "a\u0085b" })]],
  ]);
});

describe("values", () => {
  const last = (field: string) =>
    register([Ride, tableNode("Riders", "Ride", ["rider"], { v: ["last", { field }] })]);
  const Note = eventNode("Note", { id: "str", score: "f64", extra: "json" }, ["score", "extra"]);
  const notes = register([
    Note,
    tableNode("Notes", "Note", ["id"], {
      n: ["count"],
      total: ["sum", { field: "score" }],
      extra: ["last", { field: "extra" }],
    }),
  ]);
  compareCases(pair, [
    ["fields in another order", [registered, push("Ride", rideWith(' "stops" : 1 ,\n"fare":25e-1')), r7]],
    ["escapes and non-ASCII text", [registered, pushRide({ city: 'Malmö "東京" \\ 😀' }), r7]],
    [
      "a surrogate pair as escapes",
      [registered, push("Ride", JSON.stringify(ride()).replace("Oslo", "\\ud83d\\ude00")), r7],
    ],
    ["a fraction in an integer field", [last("stops"), pushRide({ stops: 1.5 }), r7]],
    [
      "the largest integer",
      [last("stops"), push("Ride", rideWith('"fare":1.5,"stops":9223372036854775807')), r7],
    ],
    [
      "the smallest integer",
      [last("stops"), push("Ride", rideWith('"fare":1.5,"stops":-9223372036854775808')), r7],
    ],
    [
      "absent and null optional fields",
      [notes, push("Note", { id: "a" }), push("Note", { id: "a", score: null }), get("Notes", "a")],
    ],
    [
      "a nested value",
      [notes, push("Note", { id: "a", extra: { tags: ["x", 1, null] } }), get("Notes", "a")],
    ],
    [
      "a repeated field on /push",
      [
        last("stops"),
        post("/push", `{"event":"Ride","data":${rideWith('"fare":1.5,"stops":1,"stops":2')}}`),
        r7,
      ],
    ],
    [
      "a repeated field on /push/{event}",
      [last("stops"), push("Ride", rideWith('"fare":1.5,"stops":1,"stops":2')), r7],
      answers({ v: 2 }, "the last wins on every route, where beava keeps the first on this one"),
    ],
    [
      "a whole number in a float field",
      [last("fare"), pushRide({ fare: 7 }), r7],
      answers({ v: float(7) }, "a value has its field's type, where beava goes by its spelling"),
    ],
    [
      "an integer past 64 bits",
      [registered, push("Ride", rideWith('"fare":1.5,"stops":9223372036854775808'))],
      refuses(400, "invalid_event", "beava silently rounds it to a float"),
    ],
    [
      "an optional field of the wrong type",
      [notes, push("Note", { id: "a", score: "high" })],
      refuses(400, "invalid_event", "beava does not check optional fields"),
    ],
    [
      "a tab and a newline",
      [registered, pushRide({ city: "a\tb\n" }), r7],
      answers({ last_city: "a\tb\n" }, "they are ordinary text, which beava refuses"),
    ],
  ]);
});

describe("dedupe", () => {
  const deduped = register([{ ...Ride, dedupe_key: "city" }, Riders]);
  // beava remembers ids across a reset, so each case has its own.
  const twice = (send) => Array(2).fill(send(ride({ city: randomUUID() })));
  const overHttp = (fields) => push("Ride", fields);
  const reused = overHttp(ride({ city: randomUUID() }));
  compareCases(pair, [
    ["a replay is not counted", [deduped, ...twice(overHttp), r7]],
    ["a replay over TCP", [deduped, ...twice((body) => tcp(Opcode.Push, { event: "Ride", body }))]],
    [
      "a replay over HTTP",
      [deduped, ...twice(overHttp)],
      {
        because: "beava says so only in a header, which its client does not show",
        freshet: { headers: { "x-beava-idempotent-replay": "1" }, body: { idempotent_replay: true } },
      },
    ],
    [
      "an id from before a reset",
      [deduped, reused, post("/reset"), deduped, reused, r7],
      answers({ trips: 1 }, "a reset forgets ids, where beava drops the new event"),
    ],
  ]);
});
