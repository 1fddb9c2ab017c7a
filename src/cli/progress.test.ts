import { stripVTControlCharacters } from "node:util";
import { afterEach, expect, test, vi } from "vitest";
import { ProgressBar } from "./progress.js";

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllGlobals();
});

function drawnOn(terminal) {
  const drawn: string[] = [];
  const stderr = {
    ...terminal,
    hasColors: () => false,
    write: (text) => drawn.push(stripVTControlCharacters(text).trim()),
  };
  vi.useFakeTimers();
  vi.stubGlobal("process", { ...process, env: {}, stderr });
  const bar = new ProgressBar(() => ({ rows: 1500, fraction: 0.25 }));
  vi.advanceTimersByTime(2000);
  bar.close();
  return drawn;
}

test.each([40, 100])(
  "a terminal %i wide shows progress on one line, which is cleared at the end",
  (columns) => {
    const drawn = drawnOn({ isTTY: true, columns });
    expect(drawn.at(-2)).toMatch(/25%.*1,500 rows.*750 rows\/s/);
    expect(Math.max(...drawn.map((line) => line.length))).toBeLessThan(columns);
    expect(drawn.at(-1)).toBe("");
  },
);

test("a pipe gets no progress", () => {
  expect(drawnOn({ isTTY: false })).toEqual([]);
});
