import { expect, test } from "vitest";
import { Random, randomFields, times } from "../../test/model/index.js";
import { frame } from "../../test/server/wire.js";
import { EVENT, everyOperator, START, tableOf, USERS } from "../../test/storage/every-state.js";
import { Opcode } from "../codec/frame.js";
import { encodeJson } from "../codec/tree.js";
import { newEngine } from "../storage/recovery.js";
import { PartitionState } from "./partition-state.js";

const MINUTE_MS = 60_000;

test.each([1, 2])("reads ahead of the log's time leave no trace in later results (seed %i)", (seed) => {
  const nodes = [{ ...EVENT, cold_after: "3h" }, tableOf("Payer", ["user"], everyOperator(seed))];
  const changes = [{ frame: frame(Opcode.Register, { nodes }) }];
  const layout = { partition: 0, partitionCount: 1, changes, payloadBytesMax: 1 << 22 };
  const [busy, quiet] = times(2, () => new PartitionState(newEngine(), layout));
  const reads = Buffer.concat(USERS.map((key) => frame(Opcode.Get, { table: "Payer", key })));
  const random = new Random(seed);
  for (let sequence = 1, time = START; sequence <= 200; sequence++) {
    // Now and then a new leader's clock is behind the old one's.
    time += random.int(-MINUTE_MS, 5 * MINUTE_MS);
    const body = randomFields(random, EVENT);
    const record = {
      version: 1,
      writer: 1,
      sequence,
      frames: frame(Opcode.Push, encodeJson({ event: "Payment", body, get: ["Payer"] })),
    };
    const ack = String(quiet.apply(record, time));
    expect(ack).toContain('"features":');
    expect(String(busy.apply(record, time))).toBe(ack);
    busy.read(reads, time + random.int(0, 240 * MINUTE_MS));
  }
  expect(String(busy.read(reads, 0))).toBe(String(quiet.read(reads, 0)));
});
