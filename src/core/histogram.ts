/** Durations counted in fixed buckets, as plain numbers that cost almost nothing to keep. */
export class Histogram {
  /** Upper bounds in seconds. One more bucket holds the rest. */
  static readonly bounds = [5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 1];
  readonly counts = new Float64Array(Histogram.bounds.length + 1);
  sum = 0;

  observe(seconds: number, times = 1): void {
    let bucket = 0;
    while (bucket < Histogram.bounds.length && seconds > Histogram.bounds[bucket]) bucket++;
    this.counts[bucket] += times;
    this.sum += seconds * times;
  }
}
