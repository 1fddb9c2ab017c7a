const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** A duration in ms. No duration and "forever" both mean an entity's whole lifetime. */
export function durationMs(text: string | null | undefined): number {
  if (text == null || text === "forever") return Infinity;
  const [, digits, unit] = /^(\d+)(ms|s|m|h|d)$/.exec(text)!;
  return Number(digits) * UNIT_MS[unit];
}

/** Where the bucket that holds time `t` starts. A lifetime is one bucket. */
export function bucketStart(t: number, windowMs: number): number {
  if (windowMs === Infinity) return 0;
  const width = Math.ceil(windowMs / 64);
  return Math.floor(t / width) * width;
}

export const isLive = (t: number, now: number, windowMs: number) => now - bucketStart(t, windowMs) < windowMs;

/** The oldest instant that a window still covers. */
export const oldestCovered = (now: number, windowMs: number) =>
  windowMs === Infinity ? -Infinity : bucketStart(now - windowMs, windowMs) + Math.ceil(windowMs / 64);
