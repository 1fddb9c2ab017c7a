/** Count, mean and sum of squared deviations, by Welford's update and Chan's merge, which do not cancel. */
export const enum Moment {
  Count,
  Mean,
  Squares,
  Slots,
}

export function addMoment(f64: Float64Array, at: number, x: number): void {
  const deviation = x - f64[at + Moment.Mean];
  f64[at + Moment.Mean] += deviation / ++f64[at + Moment.Count];
  f64[at + Moment.Squares] += deviation * (x - f64[at + Moment.Mean]);
}

export function mergeMoments(to: Float64Array, toAt: number, from: Float64Array, fromAt: number): void {
  const countA = to[toAt + Moment.Count];
  const countB = from[fromAt + Moment.Count];
  if (countB === 0) return;
  const share = countB / (countA + countB);
  const deviation = from[fromAt + Moment.Mean] - to[toAt + Moment.Mean];
  to[toAt + Moment.Count] = countA + countB;
  to[toAt + Moment.Mean] += deviation * share;
  to[toAt + Moment.Squares] += from[fromAt + Moment.Squares] + countA * share * deviation * deviation;
}

/** NaN, which is written as null, below two values. */
export function sampleVariance(f64: Float64Array, at: number): number {
  const count = f64[at + Moment.Count];
  return count < 2 ? Number.NaN : f64[at + Moment.Squares] / (count - 1);
}

/** Not finite below two values, or without spread. */
export function standardScore(f64: Float64Array, at: number, x: number): number {
  return (x - f64[at + Moment.Mean]) / Math.sqrt(sampleVariance(f64, at));
}
