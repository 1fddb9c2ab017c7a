import { near, type Expected } from "../expected.js";
import { bucketStart } from "../time.js";
import { compareScalars, groupBy, kindRank, type Scalar } from "../values.js";
import { xs, type Family, type History } from "./history.js";
import { mean, noise, sampleDeviation, spreadNoise, total } from "./statistics.js";

/** Each bucket holds on to the kind of its first value, and so does the merge of the buckets. */
const extreme = (direction: 1 | -1) => (h: History) => {
  const best = (values: Scalar[]) =>
    values.reduce((held, x) =>
      kindRank(x) === kindRank(held) && compareScalars(x, held) * direction > 0 ? x : held,
    );
  const buckets = [...groupBy(h.live(h.scalars), ({ t }) => bucketStart(t, h.windowMs)).values()];
  return buckets.length === 0 ? null : best(buckets.map((bucket) => best(xs(bucket))));
};

const ofLiveNumbers = (fewest: number, result: (values: number[]) => Expected) => (h: History) => {
  const values = xs(h.live(h.numbers));
  return values.length < fewest ? null : result(values);
};

export const core: Family = {
  count: (h) => h.live(h.matches).length,
  sum: ofLiveNumbers(1, (values) => near(total(values), noise(values) * values.length)),
  mean: ofLiveNumbers(1, (values) => near(mean(values), noise(values))),
  min: extreme(-1),
  max: extreme(1),
  var: ofLiveNumbers(2, (values) => {
    const [deviation, error] = [sampleDeviation(values), spreadNoise(values)];
    return near(deviation ** 2, error * (2 * deviation + error));
  }),
  std: ofLiveNumbers(2, (values) => near(sampleDeviation(values), spreadNoise(values))),
  ratio(h) {
    const reached = h.live(h.events).length;
    return reached === 0 ? null : near(h.live(h.matches).length / reached);
  },
};
