/** Retakes docs/console.png, from the demo. */
import { fileURLToPath } from "node:url";
import { launchBrowser } from "./browser.js";
import { withDemo } from "./demo.js";

const path = fileURLToPath(new URL("../docs/console.png", import.meta.url));

await withDemo(async (url) => {
  const browser = await launchBrowser();
  try {
    const page = await browser.newPage({ viewport: { width: 1360, height: 878 }, reducedMotion: "reduce" });
    await page.goto(`${url}#/entities/Airport?key=ORD`);
    await page.locator(".events tbody tr").first().waitFor();
    // Long enough for the hour's features to have some flights.
    await page.waitForTimeout(10_000);
    await page.screenshot({ path });
  } finally {
    await browser.close();
  }
});
