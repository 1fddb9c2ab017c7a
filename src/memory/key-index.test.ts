import { expect, test } from "vitest";
import { Random } from "../../test/model/index.js";
import { KeyIndex } from "./key-index.js";

function holds(index, { hash, row }) {
  const pairs = index.arrayOf(hash);
  const mask = pairs.length - 2;
  for (let at = (hash << 1) & mask; pairs[at + 1] !== 0; at = (at + 2) & mask)
    if (pairs[at] === hash && pairs[at + 1] === row + 1) return true;
  return false;
}

test.for([0, 7000])("sized for %i keys, it keeps just its entries through uneven splits", (expected) => {
  const random = new Random(1);
  const index = new KeyIndex();
  index.expect(expected);
  const [live, removed] = [[], []];
  for (let row = 0; row < 40_000; row++) {
    // Most hashes share their top bits, so segments end up at different depths.
    const hash = ~(random.int(0, 2 ** 32 - 1) >>> random.int(0, 5));
    index.add(hash, row);
    live.push({ hash, row });
    if (!random.chance(0.3)) continue;
    const at = random.int(0, live.length - 1);
    index.remove(live[at].hash, live[at].row);
    removed.push(live[at]);
    live[at] = live.at(-1);
    live.pop();
  }
  expect(live.filter((entry) => !holds(index, entry))).toEqual([]);
  expect(removed.filter((entry) => holds(index, entry))).toEqual([]);
  const segments = [...new Set(live.map(({ hash }) => index.arrayOf(hash)))];
  expect(segments.length).toBeGreaterThan(4);
  expect(index.bytes).toBe(segments.reduce((sum, { byteLength }) => sum + byteLength, 0));
});
