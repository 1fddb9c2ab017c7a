import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { PYTHON } from "../../scripts/servers.js";
import { Opcode } from "../../src/codec/frame.js";
import { Tokens } from "../../src/server/access.js";
import { newDirectory } from "../storage/servers.js";
import {
  card,
  fillIn,
  NOW,
  open,
  order,
  pushForm,
  serveShop,
  signIn,
  textOf,
  textsOf,
  valueOf,
} from "./page.js";

test("a push shows just the features that it changed, in every table that it reached", async () => {
  // Time moves at every reading, which changes `age` with no help from the push.
  let now = NOW;
  const server = await serveShop({ clock: () => now++ });
  await server.push(order("ann", { cents: 5000 }));
  const page = await open(server, "entities/User?key=ann");
  await page.getByRole("link", { name: "Push an event" }).click();
  await pushForm(page, { cents: "2500", shop: "mall" });
  await textsOf(card(page, "User").getByRole("row")).toEqual([
    "orders 1 → 2",
    "spent_1h 5,000 → 7,500",
    expect.stringMatching(/^last_seen .* → .*4 Mar 2026/),
    "shops mall null → 1",
    "sizes >=1000 1 → 2",
    "week Wed-15 1 → 2",
  ]);
  await textOf(card(page, "Band")).toBe("Band mall · 2 1 of 1 feature changed big 0 → 1");
  await pushForm(page, { cents: "1", id: "once" });
  await textOf(card(page, "Band")).toBe("Band Its filter left the event out");
  await pushForm(page, {});
  await textOf(card(page, "What changed")).toContain("A duplicate");
  await pushForm(page, { id: "" });
  await card(page, "User").getByRole("link", { name: "ann" }).click();
  await textOf(valueOf(page, "orders")).toBe("4");
});

test("the form stops an event with no key and what is not of its type, and shows what the server refuses", async () => {
  const server = await serveShop();
  const page = await open(server, "try");
  await pushForm(page, {});
  await textOf(page.locator(".field:focus-within label")).toBe("user");
  await pushForm(page, { user: "ann", cents: "12 dollars", extra: "{" });
  await textOf(card(page, "Order")).toMatch(/Enter a whole number.*Enter JSON/);
  expect(await page.locator(":focus").inputValue()).toBe("12 dollars");
  await pushForm(page, { cents: "9223372036854775808", extra: "" });
  await textOf(page.getByRole("alert")).toMatch(/^Refused, and nothing changed\. invalid_event .*cents/);
  expect(server.commands.traffic.events).toBe(0);
});

const RUNNERS = { curl: "sh", TypeScript: process.execPath, Python: PYTHON };
const SDK = new URL("../../dist/sdk/index.js", import.meta.url);

test.each([undefined, "a/b@c:d'e$f#0123456789"])(
  "the copied code pushes the very same event (token: %s)",
  async (token) => {
    const server = await serveShop({ tokens: new Tokens({ admin: token ? [token] : [] }) });
    const page = await open(server, "try", { permissions: ["clipboard-read", "clipboard-write"] });
    if (token) await signIn(page, token);
    const user = 'it\'s "$(echo x)" `y` \\n ${z} {é😀}';
    await fillIn(page, {
      user,
      cents: "9007199254740993",
      extra: '{"a b": [true, null, 1.5], "__proto__": 1}',
    });
    for (const [index, [language, runner]] of Object.entries(RUNNERS).entries()) {
      await page.getByLabel(language).check();
      await page.getByRole("button", { name: "Copy" }).click();
      await page.getByRole("button", { name: "Copied" }).waitFor();
      const code = await page.evaluate(() => navigator.clipboard.readText());
      expect(code).not.toContain("0123456789");
      const file = join(newDirectory(), "push.mjs");
      writeFileSync(file, code.replace('"freshet"', `"${SDK}"`));
      await promisify(execFile)(runner, [file], { env: { ...process.env, FRESHET_TOKEN: token } });
      const row = await server.run(Opcode.Get, { table: "User", key: user });
      expect(row, language).toMatchObject({ orders: index + 1, gifts: 0, largest: 9007199254740993n });
      expect(JSON.stringify(row.extra), language).toBe('{"__proto__":1,"a b":[true,null,1.5]}');
    }
  },
);
