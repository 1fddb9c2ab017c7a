export const BUCKETS_PER_WINDOW = 64;

/** Which buckets of one window length are live. Buckets are numbered from 1, so 0 can mean none. */
export class Span {
  readonly windowMs: number;
  readonly bucketMs: number;
  current = Number.NaN;
  oldest = Number.NaN;

  constructor(windowMs: number, now: number) {
    this.windowMs = windowMs;
    this.bucketMs = Math.ceil(windowMs / BUCKETS_PER_WINDOW);
    this.moveTo(now);
  }

  moveTo(now: number): void {
    this.current = Math.floor(now / this.bucketMs) + 1;
    this.oldest = this.oldestAt(now);
  }

  oldestAt(now: number): number {
    return Math.max(1, Math.floor((now - this.windowMs) / this.bucketMs) + 2);
  }

  /** The earliest instant that is still live. */
  get startMs(): number {
    return (this.oldest - 1) * this.bucketMs;
  }
}

/** The time that the engine was last given, in epoch milliseconds, and the spans that follow it. */
export class Clock {
  now = Number.NaN;
  private spans: Span[] = [];

  constructor() {
    this.now = 0;
  }

  moveTo(now: number): void {
    if (now === this.now) return;
    this.now = now;
    for (const span of this.spans) span.moveTo(now);
  }

  /** Stops moving every other span. */
  keepOnly(spans: Set<Span | undefined>): void {
    this.spans = this.spans.filter((span) => spans.has(span));
  }

  span(windowMs: number): Span {
    const known = this.spans.find((span) => span.windowMs === windowMs);
    return known ?? this.spans[this.spans.push(new Span(windowMs, this.now)) - 1];
  }
}
