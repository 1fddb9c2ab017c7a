import { expect, test } from "vitest";
import { card, eventually, keysOf, open, order, serveShop, textOf, valueOf } from "./page.js";

async function filledShop() {
  const server = await serveShop();
  await server.push(...Array.from({ length: 25 }, (_, index) => order(`u${index}`, { cents: 100 * index })));
  return server;
}

/** Shows each view in turn, once its data has come. */
async function* everyView(page) {
  const lastToCome = {
    overview: "tbody tr",
    pipeline: ".detail .gauge",
    try: "pre",
    entities: ".events tbody tr",
  };
  for (const [view, selector] of Object.entries(lastToCome)) {
    await page.show(view);
    await page.locator(selector).first().waitFor();
    yield view;
  }
}

test("the keyboard alone reaches every view, an entity and a push, with the focus always visible", async () => {
  const page = await open(await filledShop());
  const focused = page.locator(":focus");
  async function tabTo(target, key = "Tab") {
    await target.waitFor();
    for (let presses = 0; presses < 25; presses++) {
      await page.keyboard.press(key);
      expect(await focused.evaluate((element) => getComputedStyle(element).outlineStyle)).toBe("solid");
      if (await target.evaluate((element) => element === document.activeElement)) return;
    }
    expect.fail(`${key} does not reach ${target}`);
  }
  const link = (name) => page.getByRole("link", { name }).first();
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };

  await card(page, "Pushes").waitFor();
  await tabTo(page.getByRole("button", { name: "Skip to content" }));
  await press("Enter", "Tab", "ArrowRight");
  expect(await page.getByLabel("15 min").isChecked()).toBe(true);
  await tabTo(link("Pipeline"), "Shift+Tab");
  await press("Enter");
  await tabTo(link(/^Big/));
  await press("Enter");
  await card(page, "Big").waitFor();
  await tabTo(link(/^Entities/), "Shift+Tab");
  await press("Enter");
  await tabTo(link(/^u0/));
  await press("End", "ArrowUp", "Enter");
  await textOf(valueOf(page, "largest")).toBe("1800");
  await tabTo(page.getByRole("button", { name: "Next" }));
  await press("Enter");
  await textOf(keysOf(page).first()).toBe("u20");
  await textOf(focused).toBe("Next");
  await tabTo(link("Push an event"));
  await press("Enter");
  await card(page, "Order").waitFor();
  await tabTo(page.getByLabel("cents"));
  await press("7", "Enter");
  await textOf(card(page, "User")).toMatch(/^User u18 .*spent_1h 1,800 → 1,807/);
});

/** Runs in the page. The texts whose contrast with what lies behind them is below WCAG's 4.5. */
function faintTexts() {
  const pixel = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  function luminance(layers) {
    for (const colour of layers) Object.assign(pixel, { fillStyle: colour }).fillRect(0, 0, 1, 1);
    const linear = (byte) => (byte <= 10 ? byte / 3294.6 : ((byte / 255 + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = [...pixel.getImageData(0, 0, 1, 1).data].map(linear);
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  }
  const hasText = (element) =>
    [...element.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
  // A column's count stands above it, and not on it.
  const backgroundOf = (element) =>
    element.matches(".column") ? "#0000" : getComputedStyle(element).backgroundColor;
  const behind = (element) => (element ? [...behind(element.parentElement), backgroundOf(element)] : []);
  return [...document.querySelectorAll("#app *")]
    .filter(hasText)
    .filter((element) => {
      const ratio = luminance(behind(element)) / luminance([getComputedStyle(element).color]);
      return Math.max(ratio, 1 / ratio) < 4.5;
    })
    .map((element) => element.outerHTML);
}

test.each(["light", "dark"])(
  "in %s, every text is legible and every control has a name",
  async (colorScheme) => {
    const page = await open(await filledShop(), "", { colorScheme });
    for await (const view of everyView(page)) {
      expect(await page.evaluate(faintTexts), view).toEqual([]);
      expect(await page.locator("body").ariaSnapshot(), view).not.toMatch(
        /- (button|link|textbox|combobox|radio|img)( \[.*\])?(:|$)/m,
      );
    }
  },
);

test("the theme follows the system, until a choice that is remembered", async () => {
  const page = await open(await serveShop(), "", { colorScheme: "dark" });
  const isDark = () =>
    eventually(() =>
      page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)) < 128),
    );
  await isDark().toBe(true);
  await page.emulateMedia({ colorScheme: "light" });
  await isDark().toBe(false);
  await page.getByRole("button", { name: "Switch to the dark theme" }).click();
  await page.reload();
  await isDark().toBe(true);
});

test("no view is wider than a phone", async () => {
  const page = await open(await filledShop(), "", { viewport: { width: 360, height: 700 } });
  for await (const view of everyView(page))
    expect(await page.evaluate(() => document.documentElement.scrollWidth), view).toBe(360);
});
