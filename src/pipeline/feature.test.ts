import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { operatorReference, REFERENCE_PATH } from "../../scripts/operator-reference.js";

test("every operator's example registers and runs, and docs/operators.md is up to date", () => {
  expect(readFileSync(REFERENCE_PATH, "utf8"), "run npm run docs:operators").toBe(operatorReference());
});
