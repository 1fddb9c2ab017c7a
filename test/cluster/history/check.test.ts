import { expect, test } from "vitest";
import { check } from "./check.js";

const BOTH = ["User/a", "Shop/x"];
const push = (n, start, end, rest = {}) => ({
  n,
  start,
  end,
  entities: BOTH,
  outcome: "acked",
  freshAcks: 1,
  ...rest,
});
const read = (start, end, tail, rest = {}) => ({
  entity: "User/a",
  start,
  end,
  count: tail.length,
  tail,
  ...rest,
});

/** Pushes 2 and 3 overlap, 4 reached one of its keys, 5 was refused, and the table Late was born during 6. */
function goodHistory() {
  const lists = () => ({ "User/a": [1, 3, 2, 6, 4, 7], "Shop/x": [1, 2, 3, 6, 7], "Late/a": [7] });
  const entities = [...BOTH, "Late/a"];
  return {
    pushes: [
      push(1, 0, 10, { entities }),
      push(2, 20, 40),
      push(3, 25, 45),
      push(4, 50, 55, { outcome: "unknown", freshAcks: 0 }),
      push(5, 50, 55, { outcome: "refused", freshAcks: 0 }),
      push(6, 60, 70, { entities }),
      push(7, 80, 90, { entities }),
    ],
    reads: [
      read(1, 2, []),
      read(11, 12, [1]),
      read(26, 27, [1, 3]),
      read(60, 70, [2, 6], { count: 4, of: 6 }),
    ],
    births: { Late: { start: 58, end: 62 } },
    finals: { one: lists(), two: lists() },
  };
}

const endWith = (entity, list) => (history) => {
  for (const lists of Object.values(history.finals)) lists[entity] = list;
};
const addRead =
  (...given) =>
  (history) =>
    history.reads.push(read(...given));

test("a history with overlaps, unknown outcomes and a late table passes", () => {
  expect(check(goodHistory())).toEqual([]);
});

test("tries that partitions judged apart may each be new, but must still count once and never be lost", () => {
  const history = goodHistory();
  Object.assign(history.pushes[0], { mayBeSplit: true, freshAcks: 2 });
  endWith("Late/a", [7, 1])(history);
  expect(check(history)).toEqual([]);
  endWith("Shop/x", [2, 3, 6, 7])(history);
  endWith("Late/a", [1, 7, 1])(history);
  expect(check(history).map(({ kind }) => kind)).toEqual(["lost", "counted twice"]);
});

test.each([
  ["lost", "an acked push is missing under one key", endWith("Shop/x", [1, 2, 6, 7])],
  ["lost", "an entity is missing altogether", endWith("Late/a", undefined)],
  ["counted twice", "a retry was applied again", endWith("Shop/x", [1, 2, 3, 3, 6, 7])],
  ["never pushed", "an entity has another's event", endWith("Shop/y", [1])],
  ["refused but applied", "a refusal left a trace", endWith("Shop/x", [1, 2, 3, 5, 6, 7])],
  ["older than its table", "a new table has an old event", endWith("Late/a", [1, 7])],
  ["pushes out of order", "a push overtook one that was acked before it", endWith("Shop/x", [2, 1, 3, 6, 7])],
  [
    "replicas disagree",
    "one node has another order",
    (history) => (history.finals.two["Shop/x"] = [1, 3, 2, 6, 7]),
  ],
  ["acked as new twice", "two tries were both told so", (history) => history.pushes[0].freshAcks++],
  ["stale read", "a read misses an acked push", addRead(10.5, 11, [])],
  ["stale read", "a read misses one of two acked pushes", addRead(46, 47, [1, 3])],
  ["read went back", "a read misses what an earlier one saw", addRead(28, 29, [1])],
  ["read from the future", "a read has a push that was yet to be made", addRead(22, 23, [1, 3])],
  ["read diverges", "a read saw another order", addRead(41, 42, [1, 2, 3])],
  ["read diverges", "a read saw a push that was later undone", addRead(95, 96, [7, 8], { count: 7 })],
  ["read diverges", "a count and its list differ", addRead(13, 14, [], { count: 1 })],
  ["push-and-read not atomic", "its rows have a later push", addRead(25, 45, [1, 3, 2], { of: 3 })],
])("%s: %s", (kind, _, spoil) => {
  const history = goodHistory();
  spoil(history);
  expect(check(history).map((anomaly) => anomaly.kind)).toEqual([kind]);
});
