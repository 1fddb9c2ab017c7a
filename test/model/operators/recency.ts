import type { Family, History, Sample } from "./history.js";

const since = (h: History, sample: Sample | undefined) => (sample ? h.now - sample.t : null);

/** The length of the run of matches, or of misses, that each event ends. */
function runLengths(h: History, matched: boolean): number[] {
  let run = 0;
  return h.events.map((event) => (run = event.matched === matched ? run + 1 : 0));
}

export const recency: Family = {
  first_seen: (h) => h.matches.at(0)?.t ?? null,
  last_seen: (h) => h.matches.at(-1)?.t ?? null,
  age: (h) => since(h, h.matches.at(0)),
  has_seen: (h) => h.matches.length > 0,
  time_since: (h) => since(h, h.matches.at(-1)),
  time_since_last_n: (h) => since(h, h.matches.at(-h.params.n!)),
  first_seen_in_window: (h) => h.matches.some(({ t }) => h.now - t < h.windowMs),
  streak: (h) => runLengths(h, true).at(-1) ?? 0,
  max_streak: (h) => runLengths(h, true).reduce((a, b) => Math.max(a, b), 0),
  negative_streak: (h) => runLengths(h, false).at(-1) ?? 0,
};
