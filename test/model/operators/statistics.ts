import { near, ROUNDING, unsettled, type Expected } from "../expected.js";

export const total = (values: number[]) => values.reduce((sum, x) => sum + x, 0);

/** Taken about the first value, so that equal values have exactly their own mean. */
export const mean = (values: number[]) => values[0] + total(values.map((x) => x - values[0])) / values.length;

export function deviations(values: number[]): number[] {
  const shifted = values.map((x) => x - values[0]);
  const centre = mean(shifted);
  return shifted.map((x) => x - centre);
}

export const sumOfSquares = (values: number[]) => total(deviations(values).map((d) => d * d));
export const populationVariance = (values: number[]) => sumOfSquares(values) / values.length;
export const sampleDeviation = (values: number[]) => Math.sqrt(sumOfSquares(values) / (values.length - 1));

/** How far rounding can move a running mean of these values, and so each distance from it. */
export const noise = (values: number[]) =>
  ROUNDING * values.reduce((most, x) => Math.max(most, Math.abs(x)), 0);

/** The same for a spread, which has to be exactly zero when the values are all equal. */
export const spreadNoise = (values: number[]) => (values.every((x) => x === values[0]) ? 0 : noise(values));

/** `distance / spread`, when rounding can have moved either by `error`. */
export function standardScore(distance: number, spread: number, error: number): Expected {
  const score = spread === 0 ? null : distance / spread;
  if (error > 0 && !(spread > 2 * error && spread < Infinity)) return unsettled(score);
  return score === null ? null : near(score, (2 * error * (1 + Math.abs(score))) / spread);
}

/** How many sample standard deviations the last value lies from the mean of them all. */
export const scoreOfLatest = (values: number[]) =>
  values.length < 2
    ? null
    : standardScore(deviations(values).at(-1)!, sampleDeviation(values), spreadNoise(values));
