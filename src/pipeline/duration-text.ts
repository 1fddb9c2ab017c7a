const UNITS = Object.entries({ d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000 });

/** Milliseconds as a pipeline would spell them, in the largest unit that is exact. */
export function durationText(ms: number): string {
  if (ms === Infinity) return "forever";
  const [unit, size] = UNITS.find(([, unitMs]) => ms % unitMs === 0) ?? ["ms", 1];
  return `${ms / size}${unit}`;
}
