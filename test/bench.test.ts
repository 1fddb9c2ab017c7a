import { expect, test } from "vitest";
import { fillPage, summaryChart } from "../bench/page.js";
import { stageShares } from "../bench/stages.js";
import { compare } from "../bench/suite.js";

const options = { servers: ["freshet", "beava"], only: "", runs: 1, seconds: 2 };
const row = (name, ratio) => ({ name, freshet: { perSecond: ratio }, beava: { perSecond: 1 } });
const run = (node, results) => ({
  machine: "a machine",
  node,
  beava: "0.0.6",
  suites: { read: { options, about: "Reads.", tables: [`the table on ${node}`], results } },
});
const PAGE =
  "Before <!-- bench:summary --> old <!-- /bench --> between <!-- bench:read --><!-- /bench --> after";
const cells = (page, work) =>
  page
    .split("\n")
    .find((line) => line.startsWith(`| ${work}`))
    .split("|")
    .slice(2, -1)
    .map((cell) => cell.trim());

test("a target is met only where its worst row reaches it, and never by rounding", () => {
  const runs = [
    run("26.1.0", [row("half, a", 2.999), row("half, b", 5), row("get, busy", 3)]),
    run("27.1.0", [row("half, a", 3.5), row("half, b", 6), row("get, busy", 4)]),
  ];
  const { page, unplaced } = fillPage(PAGE, runs);
  expect(cells(page, "Half pushes")).toEqual(["3x", "2.99 to 5.00x", "3.50 to 6.00x", "**on Node 27**"]);
  expect(cells(page, "Gets, busy")).toEqual(["3x", "3.00x", "4.00x", "yes"]);
  expect(page).toMatch(/^Before .* between .*the table on 26.* after$/s);
  expect(fillPage(page, runs).page).toBe(page);
  expect(unplaced).toEqual([]);
  expect(summaryChart(runs)).toContain("2.99×");
});

test("a row that fails loses no other, and leaves its target unmeasured", async () => {
  const results = [];
  const rows = [
    { name: "half, a", prepare: () => () => Promise.reject(new Error("miscounted")) },
    { name: "half, b", prepare: () => async (server) => ({ perSecond: server === "freshet" ? 9 : 1 }) },
  ];
  const measured = await compare(rows, { ...options, record: (result) => results.push(result) });
  expect(measured).toEqual([row("half, b", 9)]);
  const { page } = fillPage(PAGE, [run("26.1.0", results)]);
  expect(cells(page, "Half pushes")).toEqual(["3x", "not measured", ""]);
  expect(page).toContain("**Failed:** half, a: Error: miscounted");
});

test("a sample belongs to the nearest stage above it", () => {
  const stack = [
    ["", "(root)", 0],
    ["file:///dist/server/session.js", "pump", 1],
    ["file:///dist/server/commands.js", "run", 2],
    ["file:///dist/engine/streaks.js", "push", 3],
    ["", "apply", 4],
    ["file:///dist/memory/heap.js", "allocate", 6],
  ];
  const nodes = stack.map(([url, functionName, hitCount], id) => ({
    id,
    callFrame: { url, functionName },
    hitCount,
    children: id + 1 < stack.length ? [id + 1] : [],
  }));
  expect(stageShares({ nodes })).toMatchObject({
    Sockets: 1 / 16,
    Other: 2 / 16,
    Decode: 3 / 16,
    Update: 10 / 16,
  });
});
