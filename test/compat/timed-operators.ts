/**
 * The operators whose result depends on when events arrived. No two servers see the same times, so
 * each server's row is compared with these formulas, worked out from the times that it reports.
 */
import { float } from "./requests.js";

interface Reading {
  ms: number;
  x: number;
  lat: number;
}

const HALF_LIFE_MS = 1000;
const SLICE_MS = 50;
const HOUR_MS = 3_600_000;
const KM_PER_DEGREE = (6371 * Math.PI) / 180;
const DAYS = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];

const sum = (values: number[]) => values.reduce((a, b) => a + b, 0);
const mean = (values: number[]) => sum(values) / values.length;
const fade = (ms: number) => 0.5 ** (ms / HALF_LIFE_MS);
const hourOf = (reading: Reading) => new Date(reading.ms).getUTCHours();

export function timedResults(readings: Reading[], nowMs: number) {
  const [first, last] = [readings[0], readings.at(-1)!];
  const steps = readings.slice(1).map((to, i) => ({ from: readings[i], to, ms: to.ms - readings[i].ms }));
  const countOf = (matches: (reading: Reading) => boolean) => readings.filter(matches).length;

  let [ewma, ewvar] = [first.x, 0];
  for (const { to, ms } of steps) {
    const [weight, deviation] = [1 - fade(ms), to.x - ewma];
    ewma += weight * deviation;
    ewvar = (1 - weight) * (ewvar + weight * deviation ** 2);
  }

  const meanMs = mean(readings.map(({ ms }) => ms - first.ms));
  const meanX = mean(readings.map(({ x }) => x));
  const offsetMs = ({ ms }: Reading) => ms - first.ms - meanMs;
  const slope =
    sum(readings.map((r) => offsetMs(r) * (r.x - meanX))) / sum(readings.map((r) => offsetMs(r) ** 2));

  const season = readings.filter((reading) => hourOf(reading) === hourOf(last)).map(({ x }) => x);
  const seasonStd = Math.sqrt(sum(season.map((x) => (x - mean(season)) ** 2)) / (season.length - 1));

  const sliceOf = ({ ms }: Reading) => Math.floor(ms / SLICE_MS);
  const hours = Array.from({ length: 24 }, (_, hour) => hour);
  const week = DAYS.flatMap((day, weekday) =>
    hours.map((hour) => [
      `${day}-${String(hour).padStart(2, "0")}`,
      countOf((reading) => new Date(reading.ms).getUTCDay() === weekday && hourOf(reading) === hour),
    ]),
  );
  const heldArea = sum(steps.map(({ from, ms }) => from.x * ms)) + last.x * (nowMs - last.ms);
  // The readings lie on one meridian.
  const speeds = steps.map(
    ({ from, to, ms }) => (Math.abs(to.lat - from.lat) * KM_PER_DEGREE * HOUR_MS) / ms,
  );

  return {
    first_seen: first.ms,
    last_seen: last.ms,
    age: nowMs - first.ms,
    time_since: nowMs - last.ms,
    time_since_last_n: nowMs - readings.at(-3)!.ms,
    ewma: float(ewma),
    ewvar: float(ewvar),
    ew_zscore: float((last.x - ewma) / Math.sqrt(ewvar)),
    decayed_sum: float(sum(readings.map(({ ms, x }) => x * fade(nowMs - ms)))),
    decayed_count: float(sum(readings.map(({ ms }) => fade(nowMs - ms)))),
    twa: float(heldArea / (nowMs - first.ms)),
    rate_of_change: float((last.x - steps.at(-1)!.from.x) / steps.at(-1)!.ms),
    inter_arrival_stats: float((last.ms - first.ms) / steps.length),
    burst_count: Math.max(...readings.map((a) => countOf((b) => sliceOf(a) === sliceOf(b)))),
    trend: float(slope),
    trend_residual: float(last.x - meanX - slope * offsetMs(last)),
    hour_of_day_histogram: hours.map((hour) => countOf((reading) => hourOf(reading) === hour)),
    dow_hour_histogram: Object.fromEntries(week),
    seasonal_deviation: season.length < 2 ? null : float((last.x - mean(season)) / seasonStd),
    geo_velocity: float(Math.max(...speeds)),
  };
}
