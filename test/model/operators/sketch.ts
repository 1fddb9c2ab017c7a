import { Estimate, intBetween, near } from "../expected.js";
import { bucketStart } from "../time.js";
import { asColumnValue, compareScalars, groupBy, identity, type Scalar } from "../values.js";
import { xs, type Family } from "./history.js";
import { noise, total } from "./statistics.js";

const EXACT_DISTINCT_MAX = 1024;
const EXACT_QUANTILE_MAX = 256;
const QUANTILE_BINS_MAX = 2048;
/** Five standard errors of a HyperLogLog with 4,096 registers. */
const DISTINCT_ERROR_MAX = (5 * 1.04) / 64;
const OVERCOUNT_SHARE_MAX = 0.00133;

interface Ranked {
  value: Scalar;
  count: number;
  [key: string]: Scalar;
}

const byRank = (a: Ranked, b: Ranked) => b.count - a.count || compareScalars(a.value, b.value);

/** The relative error of a quantile sketch once it has collapsed far enough to hold these values. */
function quantileError(values: number[]): number {
  const bin = (x: number, g: number) => `${Math.sign(x)} ${Math.floor(Math.log(Math.abs(x)) / Math.log(g))}`;
  let g = 1.01 / 0.99;
  while (new Set(values.filter((x) => x !== 0).map((x) => bin(x, g))).size > QUANTILE_BINS_MAX) g *= g;
  return (g - 1) / 2;
}

/** A ranking whose counts are never too low, nor too high by more than `slack`, and which misses no leader. */
function approximateRanking(exact: Ranked[], k: number, slack: number): Estimate {
  const trueCounts = new Map(exact.map(({ value, count }) => [identity(value), count]));
  const idOf = ({ value }: Ranked) => identity(asColumnValue(value, "json"));
  return new Estimate(exact.slice(0, k), `counts at most ${slack} too high`, (actual) => {
    if (!Array.isArray(actual) || actual.length !== k) return false;
    const entries = actual as Ranked[];
    const listed = new Set(entries.map(idOf));
    const excesses = entries.map((entry) => entry.count - (trueCounts.get(idOf(entry)) ?? NaN));
    const strongestLeftOut = exact.find(({ value }) => !listed.has(identity(value)))!;
    return (
      listed.size === k &&
      excesses.every((excess) => excess >= 0 && excess <= slack) &&
      entries.every((entry, i) => i === 0 || byRank(entries[i - 1], entry) < 0) &&
      strongestLeftOut.count <= entries[k - 1].count + slack
    );
  });
}

export const sketch: Family = {
  n_unique(h) {
    const distinct = new Set(xs(h.live(h.values)).map(identity)).size;
    if (distinct <= EXACT_DISTINCT_MAX) return distinct;
    return intBetween(distinct, distinct * (1 - DISTINCT_ERROR_MAX), distinct * (1 + DISTINCT_ERROR_MAX));
  },

  quantile(h) {
    const sorted = xs(h.live(h.numbers)).sort((a, b) => a - b);
    if (sorted.length === 0) return null;
    const rank = (h.params.q ?? 0.5) * (sorted.length - 1);
    const [below, above] = [sorted[Math.floor(rank)], sorted[Math.ceil(rank)]];
    if (sorted.length <= EXACT_QUANTILE_MAX)
      return near(below + (above - below) * (rank % 1), noise([below, above]));
    const close = near(below, Math.abs(below) * quantileError(sorted));
    const inRange = (x: number) => sorted[0] <= x && x <= sorted.at(-1)!;
    const accepts = (actual: unknown) => close.accepts(actual) && inRange(actual as number);
    return new Estimate(below, `${close.bound} and inside the data`, accepts);
  },

  top_k(h) {
    const values = xs(h.live(h.scalars));
    const groups = [...groupBy(values, identity).values()];
    const ranking = groups.map((same) => ({ value: same[0], count: same.length })).sort(byRank);
    const k = h.params.k ?? 10;
    if (ranking.length <= EXACT_DISTINCT_MAX) return ranking.slice(0, k);
    return approximateRanking(ranking, k, values.length * OVERCOUNT_SHARE_MAX);
  },

  bloom_member(h) {
    const earlier = xs(h.scalars).map(identity);
    const latest = earlier.pop();
    if (latest === undefined) return false;
    if (earlier.includes(latest)) return true;
    const capacity = h.params.expected_n ?? h.params.capacity ?? 1024;
    const rate = h.params.target_fpr ?? h.params.fpr ?? 0.01;
    const bits = Math.ceil((-capacity * Math.log(rate)) / Math.LN2 ** 2 / 64) * 64;
    const probes = Math.ceil((bits / capacity) * Math.LN2);
    const falsePositiveChance = (1 - Math.exp((-probes * new Set(earlier).size) / bits)) ** probes;
    if (falsePositiveChance < 1e-9) return false;
    return new Estimate(false, "or a false positive", (actual) => typeof actual === "boolean");
  },

  entropy(h) {
    const buckets = groupBy(h.live(h.scalars), ({ t }) => bucketStart(t, h.windowMs));
    const counted = [...buckets.values()].flatMap((bucket) =>
      [...groupBy(xs(bucket), identity).values()].slice(0, h.params.max_categories ?? 1024).flat(),
    );
    const shares = [...groupBy(counted, identity).values()].map((same) => same.length / counted.length);
    return near(total(shares.map((p) => -p * Math.log2(p))), shares.length > 1 ? 1e-12 : 0);
  },
};
