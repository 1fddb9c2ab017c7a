import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startServer } from "../../scripts/servers.js";
import { scratch } from "./scratch.js";

const pipeline = (features, keep = "30d") => `import * as bv from "freshet";
export const Visit = bv.event("Visit", { user: bv.str() }, { keepEventsFor: "${keep}" });
export const User = bv.table("User", Visit, { key: "user" }, () => ({ ${features} }));`;

test("serve --watch takes on each saved version, keeps state, and passes over one that is broken or drops events", async ({
  onTestFinished,
}) => {
  const file = join(scratch, "watched.ts");
  writeFileSync(file, pipeline("visits: bv.count()"));
  const server = await startServer("freshet", { args: [file, "--watch"] });
  onTestFinished(() => server.stop());
  const row = async () => (await fetch(`${server.httpUrl}/get/User/u1`)).json();
  await fetch(`${server.httpUrl}/push/Visit`, { method: "POST", body: '{"user":"u1"}' });

  writeFileSync(file, pipeline("visits: bv.count("));
  await new Promise((resolve) => setTimeout(resolve, 600));
  writeFileSync(file, pipeline("visits: bv.count(), seen: bv.hasSeen()", "3d"));
  await new Promise((resolve) => setTimeout(resolve, 600));
  expect(await row()).toEqual({ visits: 1 });

  writeFileSync(file, pipeline("visits: bv.count(), seen: bv.hasSeen()"));
  await expect.poll(row, { timeout: 20_000 }).toEqual({ visits: 1, seen: false });
});
