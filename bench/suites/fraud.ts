import { Format } from "../../src/codec/frame.js";
import { framedPushes, Traffic } from "../load/traffic.js";
import { pushSuite } from "../push-suite.js";
import { fraud, rollingFraud } from "../workloads/fraud.js";
import { uniformKeys } from "../workloads/random.js";

export default pushSuite(
  "Pipelined TCP pushes of 22 fields to five tables: 108 features, using every operator.",
  [
    ["10,000 Zipf users, JSON", () => new Traffic(fraud())],
    ["10,000 Zipf users, MessagePack", () => new Traffic(fraud(), framedPushes(Format.Msgpack))],
    ["100,000 uniform users, JSON", () => new Traffic(fraud(uniformKeys(100_000)))],
    ["10,000 Zipf users, windows of 0.5 to 2 s, JSON", () => new Traffic(rollingFraud())],
  ],
);
