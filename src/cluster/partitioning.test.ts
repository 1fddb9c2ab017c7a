import { expect, test } from "vitest";
import { parseHold, partitionOfKey } from "./partitioning.js";

test("keys keep their partitions, which stored data depends on", () => {
  const keys = [[], ["u1"], ["42"], ["u1", "s1"], ["a key that is longer than one block"]];
  expect(keys.map((parts) => partitionOfKey(parts, 1000))).toMatchInlineSnapshot(`
    [
      903,
      82,
      480,
      581,
      176,
    ]
  `);
});

test("keys that differ only in their last digits spread evenly", () => {
  const counts = Array.from({ length: 12 }, () => 0);
  for (let index = 0; index < 24_000; index++) counts[partitionOfKey([`user${index}`], 12)]++;
  for (const count of counts) expect(Math.abs(count - 2000)).toBeLessThan(150);
});

test("a hold is all, none, or numbers and ranges within the cluster's partitions", () => {
  expect([...parseHold("all", 3)]).toEqual([0, 1, 2]);
  expect([...parseHold("none", 3)]).toEqual([]);
  expect([...parseHold("0-2, 8,1", 9)]).toEqual([0, 1, 2, 8]);
  for (const hold of ["", "3", "2-1", "0-3", "1,", "-1", "x"])
    expect(() => parseHold(hold, 3)).toThrow("partitions from 0 to 2");
});
