import { copySlots } from "../memory/heap.js";
import { numbers } from "../memory/layout.js";
import { addMoment, mergeMoments, Moment } from "./moments.js";
import { State } from "./state.js";

/** The moments of time come first. Times count from the origin: epoch times would cancel their own digits. */
const enum Line {
  Origin = Moment.Slots,
  MeanValue,
  Covariance,
  LastTime,
  Last,
  Slots,
}

/** The least-squares line through (arrival time, value). */
export class Regression extends State {
  static readonly id = "regression";
  readonly slots = numbers(Line.Slots);
  private readonly shifted = new Float64Array(Moment.Slots);

  update(f64: Float64Array, at: number): void {
    if (f64[at + Moment.Count] === 0) f64[at + Line.Origin] = this.clock.now;
    const time = this.clock.now - f64[at + Line.Origin];
    const value = this.input.num;
    const timeDeviation = time - f64[at + Moment.Mean];
    addMoment(f64, at, time);
    f64[at + Line.MeanValue] += (value - f64[at + Line.MeanValue]) / f64[at + Moment.Count];
    f64[at + Line.Covariance] += timeDeviation * (value - f64[at + Line.MeanValue]);
    f64[at + Line.LastTime] = time;
    f64[at + Line.Last] = value;
  }

  override merge(to: Float64Array, toAt: number, from: Float64Array, fromAt: number): void {
    const countA = to[toAt + Moment.Count];
    const countB = from[fromAt + Moment.Count];
    if (countB === 0) return;
    if (countA === 0) return copySlots(to, toAt, from, fromAt, Line.Slots);
    const { shifted } = this;
    const shift = from[fromAt + Line.Origin] - to[toAt + Line.Origin];
    copySlots(shifted, 0, from, fromAt, Moment.Slots);
    shifted[Moment.Mean] += shift;
    const share = countB / (countA + countB);
    const timeGap = shifted[Moment.Mean] - to[toAt + Moment.Mean];
    const valueGap = from[fromAt + Line.MeanValue] - to[toAt + Line.MeanValue];
    mergeMoments(to, toAt, shifted, 0);
    to[toAt + Line.MeanValue] += valueGap * share;
    to[toAt + Line.Covariance] += from[fromAt + Line.Covariance] + timeGap * valueGap * countA * share;
    to[toAt + Line.LastTime] = from[fromAt + Line.LastTime] + shift;
    to[toAt + Line.Last] = from[fromAt + Line.Last];
  }
}

/** Not finite until the points span two milliseconds. */
export const slope = (f64: Float64Array, at: number): number =>
  f64[at + Line.Covariance] / f64[at + Moment.Squares];

export const residual = (f64: Float64Array, at: number): number =>
  f64[at + Line.Last] -
  f64[at + Line.MeanValue] -
  slope(f64, at) * (f64[at + Line.LastTime] - f64[at + Moment.Mean]);
