import { expect, onTestFinished, test, vi } from "vitest";
import { ChasingPacer } from "./pacer.js";

test("slices grow until the work gains on what arrives, and shrink again when less does", () => {
  let [now, done, total] = [0, 0, 1000];
  const clock = vi.spyOn(performance, "now").mockImplementation(() => now);
  onTestFinished(() => clock.mockRestore());
  const pacer = new ChasingPacer(total);
  const sliceAfter = (arrivals) => {
    for (let second = 0; second < 10; second++) {
      now += 1000;
      pacer.note((done += 100 * pacer.sliceMs), (total += arrivals));
    }
    return pacer.sliceMs;
  };
  expect([10, 100, 1000, 100, 0].map(sliceAfter)).toEqual([1, 4, 16, 4, 1]);
});
