import { near, ROUNDING, type Expected } from "../expected.js";
import { durationMs, oldestCovered } from "../time.js";
import { groupBy } from "../values.js";
import { xs, type Family, type History, type Sample } from "./history.js";
import { mean, noise, populationVariance, spreadNoise, standardScore, total } from "./statistics.js";

const decayOver = (h: History, gapMs: number) => 0.5 ** (gapMs / durationMs(h.params.half_life));

/** The weighted mean `m` and variance `v`, each with a bound on its accumulated rounding error. */
function weightedMoments(h: History) {
  const observations = [...groupBy(h.numbers, ({ t }) => t)];
  let [m, v, mError, vError, previous] = [h.numbers[0].x, 0, 0, 0, -Infinity];
  for (const [t, samples] of observations) {
    const values = xs(samples);
    const kept = decayOver(h, t - previous);
    const [a, d, within] = [1 - kept, mean(values) - m, populationVariance(values)];
    const dError = mError + spreadNoise([m, ...values]);
    const reach = Math.abs(d) * kept + Math.sqrt(within);
    vError = kept * vError + ROUNDING * (v + d * d) + dError * (2 * reach + dError);
    mError = kept * mError + spreadNoise([m, ...values]);
    [m, v, previous] = [m + a * d, kept * (v + a * d * d) + a * within, t];
  }
  return { m, v, mError, vError, latest: h.numbers.at(-1)!.x };
}

const ofWeightedMoments =
  (result: (moments: ReturnType<typeof weightedMoments>) => Expected) => (h: History) =>
    h.numbers.length === 0 ? null : result(weightedMoments(h));

function decayedTotal(h: History, samples: Sample<number>[]): Expected {
  const terms = samples.map(({ t, x }) => x * decayOver(h, h.now - t));
  // Below 1e-250 a factor may have underflowed on the way, depending on the order of the multiplications.
  return terms.length === 0 ? null : near(total(terms), 100 * noise(terms) * terms.length + 1e-250);
}

export const decay: Family = {
  ewma: ofWeightedMoments(({ m, mError }) => near(m, mError)),
  ewvar: ofWeightedMoments(({ v, vError }) => near(v, vError)),
  ew_zscore: ofWeightedMoments(({ m, v, mError, vError, latest }) =>
    standardScore(latest - m, Math.sqrt(v), mError + (v > 0 ? vError / Math.sqrt(v) : Math.sqrt(vError))),
  ),
  decayed_sum: (h) => decayedTotal(h, h.numbers),
  decayed_count: (h) =>
    decayedTotal(
      h,
      h.matches.map((sample) => ({ ...sample, x: 1 })),
    ),

  twa(h) {
    const readings = h.numbers;
    if (readings.length === 0) return null;
    const start = Math.max(oldestCovered(h.now, h.windowMs), readings[0].t);
    if (start === h.now) return readings.at(-1)!.x;
    const shares = readings.map(({ t, x }, i) => {
      const heldMs = (readings[i + 1]?.t ?? h.now) - Math.max(t, start);
      return (x * Math.max(heldMs, 0)) / (h.now - start);
    });
    return near(total(shares), noise(shares) * shares.length);
  },
};
