import * as fc from "fast-check";
import { Packr } from "msgpackr";
import { expect, test } from "vitest";
import { attempt, mutated } from "../../test/support/mutate.js";
import { MsgpackReader } from "./msgpack-reader.js";
import { MsgpackWriter } from "./msgpack-writer.js";
import { MalformedError } from "./reader.js";
import { Sink } from "./sink.js";
import { readDocument, writeTree } from "./tree.js";

const seed = 1;
const packr = new Packr({ useRecords: false, variableMapSize: true, mapsAsObjects: false });
const read = (bytes) => readDocument(new MsgpackReader().reset(bytes));
const documents = fc.oneof(
  fc.jsonValue({ maxDepth: 3, stringUnit: "binary" }),
  fc.array(fc.oneof(fc.integer(), fc.maxSafeInteger(), fc.bigInt(-(2n ** 63n), 2n ** 64n - 1n))),
);

/** Equal for equal documents, whichever types hold their integers, maps and bytes. */
const asText = (tree) =>
  JSON.stringify(tree, function (key, value) {
    if (this[key] instanceof Uint8Array) return [...this[key]];
    if (value instanceof Map) return Object.fromEntries(value);
    return typeof value === "bigint" || Number.isInteger(value) ? `${BigInt(value)}n` : value;
  });

test("reads what msgpackr writes, and writes what it reads", async () => {
  const wide = [15, 16, 31, 32, 255, 256, 65_535, 65_536].map((size) => [
    ["x".repeat(size), Array(size).fill(null)],
  ]);
  await fc.assert(
    fc.property(documents, (value) => {
      const sink = new Sink(1);
      writeTree(new MsgpackWriter(sink), value);
      expect(asText(packr.unpack(sink.written()))).toBe(asText(value));
      expect(asText(read(packr.pack(value)))).toBe(asText(value));
    }),
    { seed, numRuns: 500, examples: wide },
  );
});

test("mutated documents give msgpackr's value or a coded error", async () => {
  let accepted = 0;
  await fc.assert(
    fc.property(
      mutated(
        documents.map((value) => Buffer.from(packr.pack(value))),
        fc.nat(255),
      ),
      (items) => {
        const value = attempt(() => read(Buffer.from(items)), MalformedError);
        if (value === undefined) return;
        accepted++;
        expect(asText(value)).toBe(asText(packr.unpack(Buffer.from(items))));
      },
    ),
    { seed, numRuns: 2000 },
  );
  expect(accepted).toBeGreaterThan(400);
});

test.for(["ddffffffff", "dfffffffff", "dbffffffff", "c6ffffffff", "91".repeat(99), "810101", "d40000", "c1"])(
  "huge counts, deep nesting, number keys and extensions are refused (%#)",
  (hex) => expect(() => read(Buffer.from(hex, "hex"))).toThrow(MalformedError),
);
