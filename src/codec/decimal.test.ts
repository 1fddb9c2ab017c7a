import * as fc from "fast-check";
import { expect, test } from "vitest";
import { decodeText } from "../core/text.js";
import { SHORTEST_BYTES_MAX, writeShortest } from "./decimal.js";

const bytes = new Uint8Array(3 + SHORTEST_BYTES_MAX);

function shortest(size) {
  const end = writeShortest(new DataView(bytes.buffer), 3, size);
  return end < 0 ? undefined : decodeText(bytes, 3, end);
}

function stepped(double, steps) {
  const view = new DataView(Float64Array.of(double).buffer);
  view.setBigInt64(0, view.getBigInt64(0, true) + BigInt(steps), true);
  return view.getFloat64(0, true);
}

test("quotients, short decimals and their neighbours are written as String writes them", async () => {
  const whole = fc.noBias(fc.integer({ min: 1, max: 2 ** 31 - 1 }));
  const draws = await fc.sample(fc.tuple(whole, whole, fc.noBias(fc.integer({ min: -14, max: 6 }))), {
    seed: 1,
    numRuns: 5000,
  });
  const sizes = draws
    .flatMap(([a, b, power]) => [(a / b) * 10 ** (power + 8), Number(`${a}e${power}`), a / 2 ** (b % 30)])
    .flatMap((size) => [size, stepped(size, 1), stepped(size, -1)])
    .filter((size) => size >= 1e-4 && size < 1e12 && !Number.isInteger(size));
  const written = sizes.filter((size) => shortest(size) !== undefined);
  expect(written.filter((size) => shortest(size) !== String(size))).toEqual([]);
  expect(written.length / sizes.length).toBeGreaterThan(0.95);
});

test("beside powers of ten and of two it is right or declines", () => {
  const sizes = Array.from({ length: 80 }, (_, index) => [Number(`1e${index - 40}`), 2 ** (index - 25)])
    .flat()
    .flatMap((size) => [-3, -2, -1, 0, 1, 2, 3].map((steps) => stepped(size, steps)));
  expect(sizes.map((size) => shortest(size) ?? String(size))).toEqual(sizes.map(String));
});
