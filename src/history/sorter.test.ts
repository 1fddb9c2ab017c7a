import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { scratch } from "../../test/cli/scratch.js";
import { Random, times } from "../../test/model/index.js";
import { Value } from "../core/value.js";
import { Sorter } from "./sorter.js";

const random = new Random(1);

test.each([
  ["shuffled", () => random.int(0, 300)],
  ["sorted", (index) => index >> 3],
  ["reversed", (index) => 1e12 - (index >> 3)],
])("%s rows come out in order with ties as they came, in memory and through a file", (_, keyOf) => {
  const rows = times(3000, (index) => [keyOf(index), index % 3, `${index}`.padEnd(index % 300)]);
  for (const bufferBytes of [3000, 200_000, 1e9]) {
    const sorter = new Sorter(scratch, bufferBytes);
    for (const [key, tag, text] of rows) sorter.add(key, tag, [Value.of(text)]);
    sorter.finish();
    expect(readdirSync(scratch)).toEqual([]);
    const sorted = [];
    for (const value = new Value(); sorter.next(); sorted.push([sorter.key, sorter.tag, value.string()]))
      sorter.decode([value]);
    sorter.close();
    expect(sorted).toEqual(rows.toSorted((a, b) => a[0] - b[0]));
  }
});
