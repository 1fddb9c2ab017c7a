/** The recorder and the checker together, on servers whose behaviour is known. */
import { expect, onTestFinished, test, vi } from "vitest";
import * as bv from "../../../src/sdk/index.js";
import { check } from "./check.js";
import { FIRST_TABLES } from "./pipeline.js";
import { Recorder } from "./recorder.js";

async function anomaliesOf(engineCount) {
  const engines = await Promise.all(Array.from({ length: engineCount }, () => bv.open()));
  const recorder = new Recorder();
  for (const [at, app] of engines.entries()) {
    onTestFinished(() => app.close());
    await app.register(...FIRST_TABLES);
    recorder.pushWithIds(`ids ${at}`, app);
    recorder.pushWithoutIds(`plain ${at}`, app);
    recorder.readLatest(`reader ${at}`, app);
  }
  recorder.pushTwice("twice", engines);
  await vi.waitUntil(() => recorder.ackedCount > 50, { timeout: 30_000 });
  if (engineCount === 1) await recorder.registerVisits(engines[0]);
  await vi.waitUntil(() => recorder.ackedCount > 200, { timeout: 30_000 });
  await recorder.stop();
  for (const [at, app] of engines.entries()) await recorder.readFinals(`engine ${at}`, app);
  expect(recorder.failures).toEqual([]);
  return new Set(check(recorder.history).map(({ kind }) => kind));
}

test("one engine passes", async () => {
  expect(await anomaliesOf(1)).toEqual(new Set());
});

test("two engines that share nothing are caught", async () => {
  expect([...(await anomaliesOf(2))]).toEqual(
    expect.arrayContaining(["lost", "replicas disagree", "read diverges"]),
  );
});
