import type { FreshetError } from "../core/errors.js";
import { Histogram } from "../core/histogram.js";

/** Counts of what the server has answered. */
export class Traffic {
  /** From taking a request up until its reply may leave. */
  readonly readSeconds = new Histogram();
  readonly writeSeconds = new Histogram();
  readonly refusals = new Map<string, number>();
  events = 0;

  note({
    startedAt,
    readCount,
    writeCount,
  }: {
    startedAt: number;
    readCount: number;
    writeCount: number;
  }): void {
    const seconds = (performance.now() - startedAt) / 1000;
    this.readSeconds.observe(seconds, readCount);
    this.writeSeconds.observe(seconds, writeCount);
  }

  noteRefusal({ code }: FreshetError, times = 1): void {
    this.refusals.set(code, (this.refusals.get(code) ?? 0) + times);
  }
}
