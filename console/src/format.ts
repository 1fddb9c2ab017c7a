const significant = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const decimal = new Intl.NumberFormat("en-US", {
  maximumFractionDigits: 2,
  maximumSignificantDigits: 4,
  roundingPriority: "morePrecision",
});
const percent = new Intl.NumberFormat("en-US", { style: "percent", maximumSignificantDigits: 3 });
const dateTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

export const formatCount = (count: number | bigint): string => count.toLocaleString("en-US");
export const formatCompact = (value: number): string => compact.format(value);
export const formatShare = (share: number): string => percent.format(share);
export const formatTime = (epochMs: number): string => dateTime.format(epochMs);
export const formatClock = (epochMs: number): string => clock.format(epochMs);

export const counted = (count: number, one: string, many = `${one}s`): string =>
  `${formatCount(count)} ${count === 1 ? one : many}`;

export function formatFloat(value: number): string {
  const size = Math.abs(value);
  return size >= 1e15 || (size > 0 && size < 1e-4) ? value.toExponential(3) : decimal.format(value);
}

export function formatBytes(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  const amount = bytes / 1024 ** power;
  const digits = amount >= 100 ? formatCount(Math.round(amount)) : significant.format(amount);
  return `${digits} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function formatLatency(ms: number): string {
  if (ms >= 1000) return `${significant.format(ms / 1000)} s`;
  return ms >= 1 || ms === 0 ? `${significant.format(ms)} ms` : `${Math.round(ms * 1000)} µs`;
}

const UNITS = Object.entries({ d: 86_400_000, h: 3_600_000, min: 60_000, s: 1000 });

/** In its largest unit and, unless `isRough`, the next. */
export function formatDuration(ms: number, isRough = false): string {
  const index = UNITS.findIndex(([, unitMs]) => ms >= unitMs);
  if (index < 0) return `${significant.format(ms)} ms`;
  const [[unit, unitMs], next] = [UNITS[index], UNITS.at(index + 1)];
  if (next === undefined && !isRough) return `${significant.format(ms / unitMs)} ${unit}`;
  const rest = isRough ? 0 : Math.floor((ms % unitMs) / next![1]);
  return `${formatCount(Math.floor(ms / unitMs))} ${unit}${rest > 0 ? ` ${rest} ${next![0]}` : ""}`;
}

export const formatAgo = (epochMs: number, now: number): string =>
  now - epochMs < 1000 ? "just now" : `${formatDuration(now - epochMs, true)} ago`;

/** The server's reasons are clauses. */
export const sentence = (clause: string): string => `${clause.charAt(0).toUpperCase()}${clause.slice(1)}.`;
