import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { Tokens } from "../../src/server/access.js";
import { event, feature, table } from "../behaviour/build.js";
import {
  card,
  eventually,
  keysOf,
  newPage,
  open,
  order,
  pushForm,
  serveShop,
  signIn,
  textOf,
  textsOf,
  valueOf,
} from "./page.js";

const tokens = new Tokens({ read: ["reader"], write: ["writer"] });

test("a wrong token is refused; one that may read sees data, cannot push, and is forgotten on signing out", async () => {
  const server = await serveShop({ tokens });
  await server.push(order("ann"));
  const page = await open(server, "entities");
  await signIn(page, "wrong");
  await textOf(page.getByRole("alert")).toContain("does not know that token");
  await signIn(page, "reader");
  await textOf(valueOf(page, "orders")).toBe("1");
  await page.reload();
  await page.getByRole("link", { name: "Try it" }).click();
  await textOf(card(page, "Order")).toContain("Pushing needs a token with the write scope");
  expect(await page.getByRole("button", { name: "Push event" }).isDisabled()).toBe(true);
  expect(JSON.stringify([page.url(), await page.context().storageState()])).not.toContain("reader");
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByLabel("Token").waitFor();
  expect(await page.evaluate(() => sessionStorage.length)).toBe(0);
});

test("a token that may only write pushes and sees definitions, but no data", async () => {
  const server = await serveShop({ tokens });
  const page = await open(server);
  await signIn(page, "writer");
  for (const view of ["overview", "entities"]) {
    await page.show(view);
    await textOf(page.getByRole("main")).toMatch(
      new RegExp(`${view} needs a token with the read scope`, "i"),
    );
  }
  await page.show("pipeline");
  await textsOf(card(page, "User").locator("thead th")).toEqual(["Feature", "Definition", "Type"]);
  await page.show("try");
  await pushForm(page, { user: "ann" });
  await textOf(card(page, "What changed")).toContain(
    "Pushed. Seeing what changed needs a token with the read scope",
  );
  expect(server.commands.traffic.events).toBe(1);
});

test("users' names and values are shown as text in every view, and stay within the page", async () => {
  const html = '<img src=x onerror=alert(1)></script><a href="javascript:alert(1)">&amp;#?/%';
  const long = "w".repeat(4000);
  const agg = {
    [`${html}!`]: feature("last", { field: html, where: `__proto__ != '${html}'` }),
    ["__proto__"]: feature("top_k", { field: html }),
    constructor: feature("event_type_mix", { field: html }),
    list: feature("last_n", { field: html, n: 5 }),
    object: feature("last", { field: "json" }),
  };
  const fields = { [html]: "str", ["__proto__"]: "str", json: "json?" };
  const server = await serveShop({
    nodes: [event("E", fields, { keep_events_for: "1d" }), table("T", "E", [html], agg)],
  });
  const json = { type: "img", props: { src: "x" } };
  await server.push(
    ...[html, long, "", "__proto__"].map((text) => ({ [html]: text, ["__proto__"]: "x", json })),
  );
  const page = await open(server, "entities");
  async function expectOnlyText(locator) {
    await textOf(locator).toContain(html);
    expect(await page.locator("main :is(img, script, [href^=javascript])").count()).toBe(0);
    expect(await page.evaluate(() => document.documentElement.scrollWidth - innerWidth)).toBeLessThanOrEqual(
      0,
    );
  }

  const keys = [html, `${long.slice(0, 300)}…`, '""', "__proto__"];
  await textsOf(keysOf(page)).toEqual(keys);
  for (const index of [1, 2, 3, 0]) {
    await keysOf(page).nth(index).click();
    await textOf(valueOf(page, "constructor")).toBe(`${keys[index]} 100%`);
    await expectOnlyText(page.getByRole("article"));
  }
  for (const name of [`${html}!`, "__proto__", "constructor", "list"])
    await expectOnlyText(valueOf(page, name));
  await textOf(valueOf(page, "object")).toBe('{"props": {"src": "x"}, "type": "img"}');
  await page.show("pipeline");
  await expectOnlyText(page.locator(".definition", { hasText: "where" }));
  await page.show("try");
  await pushForm(page, { [html]: html });
  await expectOnlyText(card(page, "T"));
  await page.show("entities");
  await expectOnlyText(card(page, "Events behind these values").locator("tbody"));
});

test("the policy is in force: the page can make no markup from text, no inline style and no foreign request", async () => {
  const server = await serveShop();
  const page = await open(server);
  const outcomes = await page.evaluate(async (elsewhere) => {
    document.body.setAttribute("style", "color: red");
    const attempts = [
      async () => (document.body.innerHTML = "<b>markup</b>"),
      () => fetch(elsewhere, { mode: "no-cors" }),
    ];
    return (await Promise.allSettled(attempts.map((attempt) => attempt()))).map(({ status }) => status);
  }, `http://${server.httpAddress}/health`);
  expect(outcomes).toEqual(["rejected", "rejected"]);
  await eventually(() => page.faults).toEqual(["style-src-attr", "require-trusted-types-for", "connect-src"]);
  page.faults.length = 0;
});

test("with no tokens, another site can neither push, read nor frame the console", async () => {
  const server = await serveShop();
  await server.push(order("ann"));
  const target = `http://${server.adminAddress}`;
  // A plain-text form sends NAME=VALUE, which this makes JSON.
  const push = JSON.stringify({ event: "Order", data: order("ann"), pad: "=" });
  const [name, value] = push.split("=");
  const site = createServer((_, response) =>
    response.setHeader("Content-Type", "text/html").end(`<iframe src="${target}/"></iframe>
      <form method="post" enctype="text/plain" action="${target}/api/try"><input name='${name}' value='${value}'></form>`),
  ).listen(0, "127.0.0.1");
  onTestFinished(() => void site.close());
  await once(site, "listening");
  const page = await newPage();
  await page.goto(`http://127.0.0.1:${site.address().port}/`);
  expect(await page.frames()[1].locator("#app").count()).toBe(0);
  const read = await page.evaluate(
    async ([url, body]) => {
      await fetch(`${url}/api/try`, { method: "POST", mode: "no-cors", body }).catch(() => {});
      return fetch(`${url}/api/get`, { method: "POST", body: '{"table":"User","key":["ann"]}' }).then(
        () => "read",
        () => "blocked",
      );
    },
    [target, push],
  );
  expect(read).toBe("blocked");
  await page.getByRole("textbox").press("Enter");
  await textOf(page.locator("body")).toContain("forbidden_origin");
  expect(server.commands.traffic.events).toBe(1);
});

test("the licences of the bundled libraries are served with them", async () => {
  const page = await open(await serveShop());
  await page.getByRole("link", { name: "Licences" }).click();
  await textOf(page.locator("body")).toMatch(/preact.*uplot.*Permission is hereby granted/);
});
