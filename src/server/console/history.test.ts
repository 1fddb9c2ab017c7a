import { expect, onTestFinished, test, vi } from "vitest";
import { Harness } from "../../../test/support/harness.js";
import { historyOf, quantileMs } from "./history.js";

test("each second's sample holds that second's traffic, and only the latest 15 minutes are kept", () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const { commands } = new Harness();
  const { traffic } = commands;
  traffic.events = 1000;
  const { samples } = historyOf(commands);
  traffic.events += 30;
  traffic.readSeconds.observe(0.0007, 90);
  traffic.readSeconds.observe(0.02, 10);
  traffic.noteRefusal({ code: "forbidden" }, 2);
  vi.advanceTimersByTime(2000);
  expect(samples).toMatchObject([
    {
      events: 30,
      reads: 100,
      refusals: 2,
      readP50Ms: expect.closeTo(0.778),
      readP99Ms: expect.closeTo(23.5),
      writeP50Ms: null,
    },
    { events: 0, reads: 0, refusals: 0, readP50Ms: null },
  ]);
  vi.advanceTimersByTime(1_000_000);
  expect(samples).toHaveLength(900);
});

test("a latency beyond the last bound reads as that bound", () => {
  expect(quantileMs(new Float64Array(14).fill(3, 13), 0.99)).toBe(1000);
});
