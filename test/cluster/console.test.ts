import { expect, test } from "vitest";
import { card, fillIn, keysOf, open, pushForm, textOf, textsOf } from "../console/page.js";
import { keysIn, useKafka } from "./features/nodes.js";

const { newCluster } = useKafka();

test("a node's console shows placement and its own keys, and reads and pushes across the cluster", async () => {
  const [near, far] = await newCluster(3).start("0-1", "2");
  const users = [0, 1, 2].map((partition) => keysIn(partition, 3)[0]);
  await near.register();
  for (const user of users) await near.push(user);
  const page = await open(near);
  await textsOf(card(page, "Cluster").locator("tbody tr")).toEqual([
    expect.stringMatching(/^n0 this node · \S+ 0 1 0 \d /),
    expect.stringMatching(/^n1 \S+ 2 0 \d /),
  ]);
  await textOf(card(page, "Tables on this node")).toContain("ByUser 2 ");

  await page.show("entities/ByUser");
  await textsOf(keysOf(page)).toEqual(users.slice(0, 2));
  await fillIn(page, { user: users[2] });
  await page.keyboard.press("Enter");
  await textOf(page.getByRole("article")).toMatch(new RegExp(`^${users[2]} in ByUser .* count 1 `));
  await page.getByRole("link", { name: "Push an event" }).click();
  await pushForm(page, { shop: "s" });
  await textOf(card(page, "ByUser")).toContain("count 1 → 2");
  await textOf(card(page, "ByShop")).toContain("count 3 → 4");

  await page.show("overview");
  await far.close();
  await textOf(page.getByRole("alert")).toBe("Some keys cannot be read. No node serves partition 2.");
});
