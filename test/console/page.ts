/** A real server and a real browser. Every test fails if the page breaks its policy, throws or leaves its origin. */
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { launchBrowser } from "../../scripts/browser.js";
import { Opcode } from "../../src/codec/frame.js";
import { call } from "../../src/server/call.js";
import { derivedEvent, event, feature, table } from "../behaviour/build.js";
import { serve } from "../server/wire.js";

const PATIENCE_MS = 30_000;

let browser;
beforeAll(async () => {
  browser = await launchBrowser();
});
afterAll(() => browser.close());

/** A Wednesday. */
export const NOW = Date.parse("2026-03-04T15:30:00Z");

export const SHOP = [
  event(
    "Order",
    { user: "str", cents: "i64", shop: "str", gift: "bool", id: "str?", extra: "json?" },
    { dedupe_key: "id", keep_events_for: "1d" },
  ),
  table("User", "Order", ["user"], {
    orders: feature("count"),
    spent_1h: feature("sum", { field: "cents", window: "1h" }),
    largest: feature("max", { field: "cents" }),
    gifts: feature("count", { where: "gift" }),
    last_seen: feature("last_seen"),
    age: feature("age"),
    shops: feature("top_k", { field: "shop", k: 3 }),
    sizes: feature("histogram", { field: "cents", buckets: [100, 1000] }),
    week: feature("dow_hour_histogram"),
    extra: feature("last", { field: "extra" }),
  }),
  derivedEvent("Big", "Order", [{ op: "filter", expr: "cents >= 1000" }]),
  table("Band", "Big", ["shop", "band"], { big: feature("count") }, [
    { op: "with_columns", exprs: { band: "cents / 1000" } },
  ]),
  table("Totals", "Order", [], { all_orders: feature("count") }),
];

export const order = (user, more = {}) => ({ user, cents: 50, shop: "corner", gift: false, ...more });

export async function serveShop({ nodes = SHOP, ...options } = {}) {
  const server = await serve({
    prepare: (commands) => call(commands, Opcode.Register, { nodes }),
    ...options,
  });
  const run = (opcode, payload) => call(server.commands, opcode, payload);
  return { ...server, run, push: (...bodies) => run(Opcode.PushBatch, { event: nodes[0].name, bodies }) };
}

export async function newPage(options = {}) {
  const context = await browser.newContext({ locale: "en-GB", timezoneId: "Europe/Oslo", ...options });
  onTestFinished(() => context.close());
  context.setDefaultTimeout(PATIENCE_MS);
  return context.newPage();
}

export async function open({ adminAddress }, hash = "", options = {}) {
  const page = await newPage(options);
  const origin = `http://${adminAddress}`;
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(dialog.message()));
  page.on("request", (request) => request.url().startsWith(`${origin}/`) || faults.push(request.url()));
  await page.exposeFunction("reportViolation", (directive) => faults.push(directive));
  await page.addInitScript(() =>
    addEventListener("securitypolicyviolation", (violation) =>
      window.reportViolation(violation.effectiveDirective),
    ),
  );
  onTestFinished(() => expect(faults).toEqual([]));
  const show = (next) => page.goto(`${origin}/#/${next}`);
  await show(hash);
  return Object.assign(page, { faults, show });
}

export const eventually = (read) => expect.poll(read, { timeout: PATIENCE_MS });

const squeeze = (text) => text.replace(/\s+/g, " ").trim();

/** The visible text of one element, or of each. */
export const textOf = (locator) => eventually(async () => squeeze(await locator.innerText()));
export const textsOf = (locator) => eventually(async () => (await locator.allInnerTexts()).map(squeeze));

export const card = (page, name) => page.getByRole("region", { name, exact: true });
export const valueOf = (page, name) => page.getByRole("group", { name, exact: true }).locator(".value");
export const keysOf = (page) => page.getByRole("list", { name: "Keys" }).locator("a > span");

export async function fillIn(page, fields) {
  for (const [name, text] of Object.entries(fields)) await page.getByLabel(name, { exact: true }).fill(text);
}

export async function pushForm(page, fields) {
  const button = page.getByRole("button", { name: "Push event" });
  await button.waitFor();
  await fillIn(page, fields);
  await button.click();
}

export async function signIn(page, token) {
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
}
