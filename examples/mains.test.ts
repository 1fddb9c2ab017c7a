import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";

test.concurrent.each([
  ["card-fraud", 'payment 4: {"decision":"decline","reasons":["card testing"]}\n'],
  ["login-lockout", "swordfish: account locked\n15 minutes later\nswordfish: signed in\n"],
  ["agent-budget", "read page 3\nstopped after 90 cents: the run's budget is spent\n"],
  ["late-flights", "feared most: 74\nlate, of the 200 that it feared least: 18\n"],
])("%s runs as its README says", async (example, ending) => {
  const { stdout } = await promisify(execFile)("node_modules/.bin/jiti", [`examples/${example}/main.ts`]);
  expect(stdout.slice(-ending.length)).toBe(ending);
});
