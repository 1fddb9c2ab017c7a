import { expect, test } from "vitest";
import { withDemo } from "../../scripts/demo.js";
import { Opcode } from "../../src/codec/frame.js";
import { dataPaths } from "../../src/storage/directory.js";
import { event, feature, table } from "../behaviour/build.js";
import { Random, randomFields } from "../model/index.js";
import { EVENT, everyOperator, OPERATOR_NAMES, tableOf } from "../storage/every-state.js";
import { newDirectory } from "../storage/servers.js";
import {
  card,
  eventually,
  fillIn,
  keysOf,
  NOW,
  open,
  order,
  pushForm,
  serveShop,
  SHOP,
  textOf,
  textsOf,
  valueOf,
} from "./page.js";

function bluePixels(canvas) {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return data.filter((blue, at) => at % 4 === 2 && blue - data[at - 2] > 120).length;
}

test("the overview follows pushes, reads, refusals, memory and snapshots", async () => {
  const server = await serveShop({ paths: dataPaths(newDirectory()) });
  const page = await open(server);
  await textOf(card(page, "Disk and snapshots")).toMatch(
    /Free on disk [\d.,]+ [MGT]iB.*Latest snapshot None yet/,
  );
  const traffic = setInterval(() => {
    void server.push(order("ann"), order("bob"));
    void server.run(Opcode.Get, { table: "User", key: "ann" });
    server.push({}).catch(() => {});
  }, 50);
  try {
    for (const name of ["Pushes", "Reads", "Refusals"])
      await textOf(card(page, name).locator("dd")).toMatch(/^[1-9]/);
    for (const name of ["Push latency", "Read latency"])
      await textOf(card(page, name).locator("dl")).toMatch(/median [\d.]+ [µm]?s p99 [\d.]+ [µm]?s/);
    await eventually(() => card(page, "Pushes").locator("canvas").evaluate(bluePixels)).toBeGreaterThan(50);
  } finally {
    clearInterval(traffic);
  }
  await textOf(card(page, "Pushes")).toContain(
    `${server.commands.traffic.events.toLocaleString("en-US")} since the start`,
  );
  await textOf(card(page, "Refusals by cause")).toContain("invalid_event");
  await textOf(card(page, "Memory")).toMatch(/state [\d.,]+ K?i?B process [\d.,]+ [MG]iB/);
  await textOf(card(page, "Tables")).toContain("User 2 ");
  await server.run(Opcode.Snapshot, {});
  await textOf(card(page, "Disk and snapshots")).toMatch(
    /Latest snapshot (just now|\d+ s ago), [\d.,]+ K?i?B in /,
  );
  await textOf(card(page, "Disk and snapshots")).toMatch(/Files of retained events [1-9]/);
});

test("the pipeline is a graph from left to right, with definitions in words and the costly feature first", async () => {
  const server = await serveShop();
  await server.push(...Array.from({ length: 300 }, (_, shop) => order("ann", { shop: `shop ${shop}` })));
  const page = await open(server, "pipeline");
  const nodes = page.getByRole("navigation", { name: "Pipeline graph" }).getByRole("link");
  await textsOf(nodes.locator("strong")).toEqual(["Order", "User", "Big", "Band", "Totals"]);
  const [source, user, big, band] = await Promise.all((await nodes.all()).map((node) => node.boundingBox()));
  expect([source.x < big.x, big.x < band.x, band.x === user.x, user.y < band.y]).not.toContain(false);
  const rows = card(page, "User").locator("tbody tr");
  await textOf(rows.first()).toMatch(
    /^shops The 3 most frequent values of shop top_k<str> .* KiB 9\d(\.\d)?%$/,
  );
  await textOf(card(page, "User")).toMatch(
    /1 entity in .*Time of the latest event Shares its memory with age/,
  );
  await page.getByLabel("As declared").check();
  await textOf(rows.nth(1)).toContain("spent_1h Sum of cents in the last hour");
  await nodes.nth(3).click();
  await textOf(card(page, "Band")).toContain(
    "Take each Big Compute band as cents / 1000 Keep a row for each shop and band",
  );
  await nodes.first().click();
  await textOf(card(page, "Order")).toMatch(/Events are retained for 24 hours.*id str Optional/);
});

test("keys are paged through and looked up", async () => {
  const server = await serveShop();
  const users = Array.from({ length: 45 }, (_, index) => `u${index}`);
  await server.push(...users.map((user, index) => order(user, { cents: 1000 * index })));
  const page = await open(server, "entities");
  for (const [button, from] of [
    [undefined, 0],
    ["Next", 20],
    ["Next", 40],
    ["Previous", 20],
  ]) {
    if (button) await page.getByRole("button", { name: button }).click();
    await textsOf(keysOf(page)).toEqual(users.slice(from, from + 20));
    expect(await page.getByRole("button", { name: "Next" }).isDisabled()).toBe(from === 40);
  }
  await page.getByRole("link", { name: "u33" }).click();
  await textOf(valueOf(page, "largest")).toBe("33000");
  await page.getByLabel("Table").selectOption("Band");
  await fillIn(page, { shop: "corner", band: "44" });
  await page.keyboard.press("Enter");
  await page.reload();
  await textOf(page.getByRole("article")).toMatch(/^corner · 44 in Band.* big 1 /);
  await page.getByLabel("Table").selectOption("Totals");
  await textOf(valueOf(page, "all_orders")).toBe("45");
});

test("a few entities among many vacant rows are all listed", async () => {
  let now = NOW;
  const nodes = [
    event("E", { id: "i64" }, { cold_after: "1h" }),
    table("T", "E", ["id"], { n: feature("count") }),
  ];
  const server = await serveShop({ nodes, clock: () => now });
  await server.run(Opcode.PushBatch, {
    event: "E",
    bodies: Array.from({ length: 100_000 }, (_, id) => ({ id })),
  });
  now += 3_000_000;
  await server.push({ id: 7 }, { id: 99_999 });
  now += 3_000_000;
  await textsOf(keysOf(await open(server, "entities"))).toEqual(["7", "99999"]);
});

test("an entity is live, with pictures, times as times and exact integers", async () => {
  let now = NOW;
  const server = await serveShop({ clock: () => now });
  await server.push(order("ann"), order("ann", { cents: 500, shop: "mall" }), order("ann"));
  now += 90_000;
  const page = await open(server, "entities/User?key=ann");
  await textOf(valueOf(page, "orders")).toBe("3");
  await textOf(valueOf(page, "last_seen")).toContain("4 Mar 2026, 16:30:00");
  await textOf(valueOf(page, "age")).toBe("1 min 30 s");
  await textOf(valueOf(page, "shops")).toBe("corner 2 mall 1");
  const stylesOf = (name, selector, property) =>
    valueOf(page, name)
      .locator(selector)
      .evaluateAll((all, key) => all.map((each) => getComputedStyle(each)[key]), property);
  const [corner, mall] = (await stylesOf("shops", ".meter span", "width")).map(Number.parseFloat);
  const [small, middling, large] = (await stylesOf("sizes", ".column", "height")).map(Number.parseFloat);
  expect([corner / mall, small / middling, large]).toEqual([expect.closeTo(2, 1), expect.closeTo(2, 1), 0]);
  const colours = await stylesOf("week", "i", "backgroundColor");
  expect([...colours.keys()].filter((hour) => colours[hour] !== colours[0])).toEqual([2 * 24 + 15]);

  await server.push(order("ann", { cents: 2n ** 63n - 1n, extra: { id: -(2n ** 53n) - 1n } }));
  await textOf(valueOf(page, "largest")).toBe("9223372036854775807");
  await textOf(valueOf(page, "extra")).toBe('{"id": -9007199254740993}');
  await page.getByLabel("JSON").check();
  await textOf(page.locator("pre")).toContain('"largest": 9223372036854775807,');
});

test("the retained events behind an entity are listed, newest first, and by the feature that they fed", async () => {
  let now = NOW;
  const server = await serveShop({ clock: () => now });
  await server.push(order("ann"), order("bob"), order("ann", { cents: 500, shop: "mall", gift: true }));
  const page = await open(server, "entities/User?key=ann");
  const events = card(page, "Events behind these values");
  await textOf(events).toContain("2 retained events");
  now += 90_000;
  await server.push(order("ann", { cents: 2n ** 63n - 1n }));
  await events.getByRole("button", { name: "Refresh" }).click();
  await textOf(events.locator("tbody tr").first()).toContain("16:31:30 ann 9223372036854775807 corner");
  await events.getByLabel("That fed").selectOption("gifts");
  await textsOf(events.locator("tbody tr")).toEqual([expect.stringContaining("16:30:00 ann 500 mall true")]);
});

test("every operator's value is drawn, and so is its change", async () => {
  const server = await serveShop({
    nodes: [{ ...EVENT, dedupe_key: null }, tableOf("All", [], everyOperator(1))],
  });
  const random = new Random(1);
  await server.push(...Array.from({ length: 200 }, () => randomFields(random, EVENT)));
  const page = await open(server, "entities");
  await eventually(() => page.locator(".tile").count()).toBe(OPERATOR_NAMES.length);
  await textOf(page.getByRole("main")).not.toMatch(/NaN|undefined|\[object/);
  await textOf(page.getByRole("main")).toContain("Payment events are not retained");
  await page.show("try");
  await pushForm(page, {});
  await textOf(card(page, "All")).toContain(`of ${OPERATOR_NAMES.length} features changed`);
  await textOf(card(page, "All")).not.toMatch(/NaN|undefined|\[object/);
});

test("a registration shows at once, and a removed table is explained", async () => {
  const server = await serveShop();
  await server.push(order("ann"));
  const page = await open(server, "entities/Totals");
  await textOf(valueOf(page, "all_orders")).toBe("1");
  const retyped = table("Totals", "Order", [], { all_orders: feature("top_k", { field: "shop" }) });
  await server.run(Opcode.Register, { nodes: [SHOP[0], retyped], force: true });
  await server.push(order("ann"));
  await textOf(valueOf(page, "all_orders")).toBe("corner 1");
  await server.run(Opcode.Register, { nodes: SHOP.slice(0, 2), force: true });
  await textOf(page.getByRole("main")).toContain("There is no such table");
});

test("the demo prints the console's address, keeps flights arriving and retains them", () =>
  withDemo(async (url) => {
    const page = await open({ adminAddress: new URL(url).host });
    await textOf(card(page, "Pushes").locator("dd")).toMatch(/^[1-9]/);
    await page.show("entities/Airport?key=ORD");
    const flights = await valueOf(page, "flights_1h").innerText();
    await textOf(valueOf(page, "flights_1h")).not.toBe(flights);
    await textOf(card(page, "Events behind these values")).toMatch(/The latest 100 of \d+ retained events/);
  }));
