import { expect, test } from "vitest";
import { event, feature, serve, table } from "../../../test/behaviour/build.js";
import { pageKeys, SCANNED_ROWS_MAX } from "./keys.js";

const count = { n: feature("count") };
const server = () =>
  serve([
    event("Visit", { user: "str", page: "i64" }, { cold_after: "1h" }),
    table("User", "Visit", ["user"], count),
    table("Pair", "Visit", ["user", "page"], count),
  ]);
const visits = (from, to) =>
  Array.from({ length: to - from }, (_, at) => ({ user: `u${from + at}`, page: 1 }));

function allPages(engines, name, limit) {
  const pages = [pageKeys(engines, name, [0, 0], limit)];
  while (pages.at(-1).next !== null) pages.push(pageKeys(engines, name, pages.at(-1).next, limit));
  return pages.map(({ keys }) => keys.map(({ key }) => key.join()));
}

test("pages run through several engines, give each key once, and end with the last key", () => {
  const servers = [visits(0, 3), [], visits(3, 6)].map((bodies) => {
    const h = server();
    for (const body of bodies) h.push("Visit", body);
    return h.engine;
  });
  expect(allPages(servers, "User", 2)).toEqual([
    ["u0", "u1"],
    ["u2", "u3"],
    ["u4", "u5"],
  ]);
  expect(pageKeys(servers, "User", [0, 0], 1).entities).toBe(6);
});

test("a listed key reads its entity, whatever it holds", () => {
  const h = server().at(5);
  const users = ["", "a|b", "\uFEFFbom", "ÿ".repeat(100), "😀"];
  for (const user of users) h.push("Visit", { user, page: 2n ** 63n - 1n });
  const { keys } = pageKeys([h.engine], "Pair", [0, 0], 10);
  expect(keys).toEqual(users.map((user) => ({ key: [user, "9223372036854775807"], lastEventAt: 5 })));
  for (const { key } of keys) expect(h.get("Pair", key)).toEqual({ n: 1 });
});

test("expired and vacant rows are passed over, a bounded number at a time", () => {
  const h = server();
  h.pushBatch("Visit", visits(0, SCANNED_ROWS_MAX + 1));
  h.at(3_000_000).push("Visit", { user: "late", page: 1 });
  h.at(4_000_000).get("User", "late");
  expect(allPages([h.engine], "User", 10)).toEqual([[], ["late"]]);
  h.sweep();
  expect(allPages([h.engine], "User", 10)).toEqual([[], ["late"]]);
});
