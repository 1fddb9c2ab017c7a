import { describe, expect, test } from "vitest";
import { frame, rawFrame } from "../../bench/load/protocol.js";
import { FORMATS } from "../../bench/load/traffic.js";
import { version } from "../../package.json";
import { Format, Frame, Opcode } from "../../src/codec/frame.js";
import { answers, compareCases, differsIn, resetPair, usePair, WOULD_APPLY } from "./pair.js";
import { frames, get, sendFrames, tcp } from "./requests.js";
import { registered, ridden, Ride, ride, Riders } from "./rides.js";

const pair = usePair();
const r7 = { table: "Riders", key: "r7" };
const fails = (code: string, because: string) => ({
  because,
  freshet: { failed: true, body: { error: { code } } },
});
const raw = (opcode: number, format: number, text = "") => rawFrame(opcode, format, Buffer.from(text));

describe.for(FORMATS)("%s", ([, format]) => {
  const send = (opcode: number, body: unknown) => tcp(opcode, body, format);
  const push = (body: unknown, event = "Ride") => send(Opcode.Push, { event, body });
  const pushFrame = (body: unknown) => frame(Opcode.Push, format, { event: "Ride", body });
  compareCases(pair, [
    ["push", [registered, push(ride())]],
    ["push, then a read over HTTP", [registered, push(ride({ city: "Tromsø" })), get("Riders", "r7")]],
    [
      "the body before the event",
      [registered, send(Opcode.Push, { body: ride(), event: "Ride" }), get("Riders", "r7")],
    ],
    ["an unknown event", [registered, push(ride(), "Walk")]],
    ["an unknown field", [registered, push(ride({ tip: 1 }))]],
    ["a field of the wrong type", [registered, push(ride({ fare: "5" }))]],
    ["a control character", [registered, push(ride({ city: "\u0001" }))]],
    ["get", [...ridden, send(Opcode.Get, r7)]],
    ["get of some features", [...ridden, send(Opcode.Get, { ...r7, features: ["trips"] })]],
    ["get of an unseen entity", [...ridden, send(Opcode.Get, { ...r7, key: "nobody" })]],
    ["get of an unknown table", [...ridden, send(Opcode.Get, { ...r7, table: "Drivers" })]],
    ["mget", [...ridden, send(Opcode.GetKeys, { feature: "trips", keys: ["r7", "nobody", "r8"] })]],
    [
      "get_multi",
      [...ridden, send(Opcode.GetKeysFeatures, { keys: ["r7", "nobody"], features: ["trips", "spent"] })],
    ],
    [
      "batch_get",
      [...ridden, send(Opcode.BatchGet, { requests: [r7, { ...r7, key: "" }, { ...r7, table: "X" }] })],
    ],
    ["reset", [...ridden, send(Opcode.Reset, {})]],
    [
      "pipelined requests, one of which fails",
      [
        registered,
        frames(pushFrame(ride()), pushFrame({}), pushFrame(ride()), frame(Opcode.Get, format, r7)),
      ],
    ],
    [
      "get of an unknown feature",
      [...ridden, send(Opcode.Get, { ...r7, features: ["tips"] })],
      fails("feature_not_found", "beava calls a caller's mistake an internal error"),
    ],
    [
      "mget of an unknown feature",
      [...ridden, send(Opcode.GetKeys, { feature: "tips", keys: ["r7"] })],
      fails("feature_not_found", "beava calls a caller's mistake an internal error"),
    ],
    [
      "an envelope with no event",
      [registered, send(Opcode.Push, { body: ride() })],
      fails(
        "missing_event_name_in_body",
        "beava's error has no `error` member, so its client cannot read it",
      ),
    ],
    [
      "fields under `data`",
      [registered, send(Opcode.Push, { event: "Ride", data: ride() }), get("Riders", "r7")],
      answers({ trips: 1 }, "Freshet takes `data` and `body` on both transports"),
    ],
    [
      "push_sync",
      [registered, send(Opcode.PushSync, { event: "Ride", body: ride() })],
      answers({ idempotent_replay: false }, "beava has not implemented it"),
    ],
    [
      "a batch",
      [registered, send(Opcode.PushBatch, { event: "Ride", bodies: [ride(), ride()] })],
      answers({ count: 2 }, "beava has no batch"),
    ],
  ]);
});

describe("frames", () => {
  const ownVersion = differsIn("server_version", version, "each server gives its own version");
  const lengthAlone = (length: number) => {
    const header = raw(Opcode.Push, Format.Json);
    header.writeUInt32BE(length);
    return header;
  };
  compareCases(pair, [
    ["ping", [registered, frames(raw(Opcode.Ping, Format.Json))], ownVersion],
    ["ping with any content type", [frames(raw(Opcode.Ping, 9, "x"))], ownVersion],
    ["register", [tcp(Opcode.Register, { nodes: [Ride, Riders] })]],
    ["a dry run", [tcp(Opcode.Register, { nodes: [Ride, Riders], dry_run: true })], WOULD_APPLY],
    ["a registration that needs force", [registered, tcp(Opcode.Register, { nodes: [Ride] })]],
    ["an invalid registration", [tcp(Opcode.Register, { nodes: [Riders] })]],
    ["register in MessagePack", [tcp(Opcode.Register, { nodes: [Ride] }, Format.Msgpack)]],
    ["an unknown opcode", [tcp(0x0030, {})]],
    ["a push of an unknown content type", [registered, frames(raw(Opcode.Push, 9, "{}"))]],
    ["a get of an unknown content type", [registered, frames(raw(Opcode.Get, 9, "{}"))]],
    [
      "a read after an unknown opcode",
      [...ridden, frames(raw(0x0777, Format.Json), frame(Opcode.Get, Format.Json, r7))],
    ],
    ["a length over the limit", [frames(lengthAlone(Frame.PayloadBytesMax + Frame.Overhead + 1))]],
    [
      "a length under the header's",
      [frames(lengthAlone(2))],
      fails("frame_error", "beava closes without a word"),
    ],
  ]);

  test("a whole float stays a float in MessagePack", async () => {
    await resetPair(pair);
    const payloads = [];
    for (const server of [pair.freshet, pair.beava]) {
      for (const request of ridden) await request(server);
      const [reply] = await sendFrames(server, [
        frame(Opcode.Get, Format.Msgpack, { ...r7, features: ["spent"] }),
      ]);
      payloads.push(reply.payload.toString("hex"));
    }
    expect(payloads[0]).toBe(payloads[1]);
  });
});
