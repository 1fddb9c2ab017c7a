import { intBetween, near, type Expected } from "../expected.js";
import { durationMs } from "../time.js";
import { groupBy, identity } from "../values.js";
import { xs, type Family, type History } from "./history.js";
import { deviations, mean, sampleDeviation, scoreOfLatest, spreadNoise, total } from "./statistics.js";

const OUTLIER_BASELINE_MIN = 5;

/** The least-squares line through the live points, with the error that rounding can put in each result. */
function fittedLine(h: History): { slope: Expected; residual: Expected } | null {
  const points = h.live(h.numbers);
  if (points.length < 2 || points[0].t === points.at(-1)!.t) return null;
  const [dt, dx] = [deviations(points.map(({ t }) => t)), deviations(xs(points))];
  const spread = total(dt.map((d) => d * d));
  const slope = total(dt.map((d, i) => d * dx[i])) / spread;
  // Times may be counted from the entity's first event, however long ago that was.
  const timeError = 1e-15 * (points.at(-1)!.t - h.events[0].t);
  const error = 10 * spreadNoise(xs(points)) + (timeError * total(dx.map(Math.abs))) / Math.sqrt(spread);
  const slopeError = (error * total(dt.map(Math.abs))) / spread;
  return {
    slope: near(slope, slopeError),
    residual: near(dx.at(-1)! - slope * dt.at(-1)!, error + slopeError * Math.abs(dt.at(-1)!)),
  };
}

export const velocity: Family = {
  rate_of_change(h) {
    const samples = h.numbers;
    const i = samples.findLastIndex(({ t }, at) => at > 0 && t > samples[at - 1].t);
    if (i < 0) return null;
    const [earlier, later] = [samples[i - 1], samples[i]];
    return h.live([earlier]).length === 0 ? null : near((later.x - earlier.x) / (later.t - earlier.t));
  },

  inter_arrival_stats(h) {
    const live = h.live(h.matches);
    return live.length < 2 ? null : near((live.at(-1)!.t - live[0].t) / (live.length - 1));
  },

  burst_count(h) {
    const sliceMs = durationMs(h.params.sub_window);
    const slices = [...groupBy(h.matches, ({ t }) => Math.floor(t / sliceMs)).values()];
    const running = slices.flatMap((slice) => slice.map(({ t }, i) => ({ t, count: i + 1 })));
    return h.live(running).reduce((most, { count }) => Math.max(most, count), 0);
  },

  delta_from_prev(h) {
    const values = xs(h.numbers);
    return values.length < 2 ? null : near(values.at(-1)! - values.at(-2)!);
  },

  trend: (h) => fittedLine(h)?.slope ?? null,
  trend_residual: (h) => fittedLine(h)?.residual ?? null,

  outlier_count(h) {
    const samples = h.numbers;
    const sigma = h.params.sigma ?? 3;
    const verdicts = h.live(samples).flatMap((sample) => {
      const baseline = xs(h.live(samples.slice(0, samples.indexOf(sample)), sample.t));
      if (baseline.length < OUTLIER_BASELINE_MIN || baseline.every((x) => x === baseline[0])) return [];
      const deviation = sampleDeviation(baseline);
      const margin = Math.abs(sample.x - mean(baseline)) - sigma * deviation;
      const error = spreadNoise(baseline) * (1 + sigma);
      return [{ isOutlier: margin > 0, isSure: Math.abs(margin) > error && deviation > error }];
    });
    const sure = verdicts.filter(({ isOutlier, isSure }) => isOutlier && isSure).length;
    const unsure = verdicts.filter(({ isSure }) => !isSure).length;
    return intBetween(verdicts.filter(({ isOutlier }) => isOutlier).length, sure, sure + unsure);
  },

  value_change_count: (h) =>
    h.live(h.values.filter(({ x }, i, all) => i > 0 && identity(x) !== identity(all[i - 1].x))).length,

  z_score: (h) => scoreOfLatest(xs(h.live(h.numbers))),
};
