import * as fc from "fast-check";
import { expect, test } from "vitest";
import { attempt, mutated } from "../../test/support/mutate.js";
import { JsonReader } from "./json-reader.js";
import { MalformedError } from "./reader.js";
import { encodeJson, NESTING_MAX, readDocument } from "./tree.js";

const seed = 1;
const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
const documents = fc.jsonValue({ maxDepth: 3, stringUnit: "binary" });

/** Bytes after the document's end must never be taken for part of it. */
const read = (bytes, after = '1"}]e5  ') =>
  readDocument(
    new JsonReader().reset(
      Buffer.concat([Buffer.from(bytes), Buffer.from(after)]),
      0,
      Buffer.byteLength(bytes),
    ),
  );

/** JSON.parse, less what RFC 8259 lets a reader refuse: half surrogate pairs and infinite numbers. */
function parseStrictly(bytes) {
  const text = utf8.decode(bytes);
  const value = JSON.parse(text);
  for (const [token] of text.matchAll(/"(?:[^"\\]|\\.)*"|\d[\d.eE+-]*/g)) {
    const scalar = JSON.parse(token);
    if (scalar === Infinity || !String(scalar).isWellFormed()) throw new RangeError(token);
  }
  return value;
}
const asText = (tree) =>
  JSON.stringify(tree, (_, value) => (typeof value === "bigint" ? Number(value) : value));

test("mutated documents give JSON.parse's value, or a coded error where it throws", async () => {
  const spelled = fc
    .tuple(documents, fc.nat(2))
    .map(([value, indent]) => Buffer.from(JSON.stringify(value, null, indent)));
  const byte = fc.oneof(fc.nat(255), fc.constantFrom(...Buffer.from('"\\u{}[],:.-+e0d8 \n')));
  await fc.assert(
    fc.property(mutated(spelled, byte), fc.constantFrom("", '1"}]e5  '), (items, after) => {
      const bytes = Buffer.from(items);
      expect(asText(attempt(() => read(bytes, after), MalformedError))).toBe(
        asText(attempt(() => parseStrictly(bytes))),
      );
    }),
    { seed, numRuns: 3000 },
  );
});

test("what the writer writes, JSON.parse reads back", async () => {
  const money = fc.maxSafeInteger().map((cents) => cents / 100);
  const numbers = fc.array(fc.oneof(money, fc.double({ noNaN: true, noDefaultInfinity: true })));
  await fc.assert(
    fc.property(fc.oneof(documents, numbers), (value) => {
      expect(asText(JSON.parse(utf8.decode(encodeJson(value))))).toBe(asText(value));
    }),
    { seed, numRuns: 1000 },
  );
});

test("decimals of up to 25 digits are rounded as Number rounds them", async () => {
  const digits = fc.bigInt(10n ** 24n, 10n ** 25n - 1n).map(String);
  for (const all of await fc.sample(digits, { seed, numRuns: 100, unbiased: true })) {
    const texts = [];
    for (let length = 2; length <= 25; length++) {
      for (let point = 1; point < length; point++)
        texts.push(`${all.slice(0, point)}.${all.slice(point, length)}`);
      texts.push(`-0.000${all.slice(0, length)}`, `${all.slice(0, length)}e-${length}`);
    }
    const values = read(`[${texts.join()}]`);
    expect(texts.filter((text, index) => values[index] !== Number(text))).toEqual([]);
  }
});

test("decimals at and beside a tie between two doubles are rounded as Number rounds them", async () => {
  await fc.assert(
    fc.property(fc.bigInt(2n ** 52n, 2n ** 53n - 1n), fc.integer({ min: 1, max: 12 }), (mantissa, places) => {
      const tie = (2n * mantissa + 1n) * 5n ** BigInt(places);
      for (const digits of [tie - 1n, tie, tie + 1n].map(String)) {
        const text = `${digits.slice(0, -places)}.${digits.slice(-places)}`;
        expect(read(text)).toBe(Number(text));
      }
    }),
    { seed, numRuns: 1000 },
  );
});

test("integers keep every digit, in both directions", async () => {
  await fc.assert(
    fc.property(
      fc.oneof(fc.bigInt(-(2n ** 70n), 2n ** 70n), fc.bigInt(2n ** 53n - 9n, 2n ** 53n + 9n)),
      (integer) => {
        expect(BigInt(read(String(integer)))).toBe(integer);
        expect(utf8.decode(encodeJson(integer))).toBe(String(integer));
      },
    ),
    { seed, numRuns: 300 },
  );
});

test("any text may be spelled in escapes", async () => {
  await fc.assert(
    fc.property(fc.string({ unit: "binary" }), (text) => {
      const escaped = text.replace(
        /[^]/g,
        (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
      );
      expect(read(`"${escaped}"`)).toBe(text);
    }),
    { seed },
  );
});

test.for(["c080", "e08080", "eda080", "f4908080", "f8888080", "80", "e282"])("%s is not UTF-8", (hex) => {
  expect(() => read(Buffer.from(`22${hex}22`, "hex"))).toThrow("invalid UTF-8");
});

test("nesting has a limit", () => {
  expect(read("[".repeat(NESTING_MAX) + "]".repeat(NESTING_MAX))).toHaveLength(1);
  expect(() => read("[".repeat(100_000))).toThrow("nesting is deeper");
});
