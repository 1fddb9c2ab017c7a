import type { Convention } from "./convention.js";
import { CellError } from "./errors.js";
import type { DateOrder, TimeUnit } from "./types.js";

const enum Char {
  Space = 0x20,
  Point = 0x2e,
  Zero = 0x30,
  Colon = 0x3a,
  T = 0x54,
  Z = 0x5a,
}

const DAY_MS = 86_400_000;
const MONTHS = "january february march april may june july august september october november december".split(
  " ",
);

const WEEKDAY = /^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +/i;
const YEAR_FIRST = /^(?<year>\d{4})([-/.])(?<month>\d\d?)\2(?<day>\d\d?)(?!\d)/;
const COMPACT = /^(?<year>\d{4})(?<month>\d\d)(?<day>\d\d)(?=T)/;
const DOTTED = /^(?<day>\d\d?)\. ?(?<month>\d\d?)\. ?(?<year>\d{4}|\d\d)(?!\d)/;
const DAY_THEN_NAME =
  /^(?<day>\d\d?)(st|nd|rd|th|\.)?[ /-]?(?<month>[a-z]{3,9})[.,]?[ /-]?(?<year>\d{4}|\d\d)(?!\d)/i;
const NAME_THEN_DAY = /^(?<month>[a-z]{3,9})\.?[ -](?<day>\d\d?)(st|nd|rd|th)?,?[ -](?<year>\d{4})(?!\d)/i;
const EITHER_ORDER = /^(?<first>\d\d?)([/-])(?<second>\d\d?)\2(?<year>\d{4}|\d\d)(?!\d)/;
const DATE_FORMS = [YEAR_FIRST, EITHER_ORDER, DOTTED, DAY_THEN_NAME, NAME_THEN_DAY, COMPACT];

const CLOCK = new RegExp(
  String.raw`^(?:T|,?\s+|:)(?<hour>\d\d?)(?::|(?<=T\d\d))(?<minute>\d\d)(?::?(?<second>\d\d)(?:[.,](?<fraction>\d+))?)?` +
    String.raw`\s*(?<half>[ap]m)?\s*(?:Z|UTC|GMT)?(?:(?<sign>[+-])(?<zoneHour>[01]\d)(?::?(?<zoneMinute>[0-5]\d))?)?$`,
  "i",
);

export function orderShownBy(text: string): DateOrder | undefined {
  const parts = EITHER_ORDER.exec(text)?.groups;
  if (parts === undefined || Number(parts.first) > 12 === Number(parts.second) > 12) return undefined;
  return Number(parts.first) > 12 ? "dmy" : "mdy";
}

/** Reads one column's dates and times as epoch milliseconds. A time without an offset is in UTC. */
export class TimeReader {
  // Events come in runs of one day, so most cells need only their clock read.
  private lastDate = "";
  private lastDateMs = 0;

  constructor(private readonly order: Convention<DateOrder>) {}

  /** The time if it has the last one's date and a plain clock; else NaN. */
  readSameDay(text: string): number {
    const { lastDate } = this;
    if (lastDate === "" || text.slice(0, lastDate.length) !== lastDate) return NaN;
    return this.lastDateMs + readIsoClock(text, lastDate.length);
  }

  read(text: string): number {
    const dated = text.replace(WEEKDAY, "");
    for (const form of DATE_FORMS) {
      const match = form.exec(dated);
      if (match === null) continue;
      this.lastDateMs = this.readDate(match[0], match.groups!);
      this.lastDate = match[0];
      const clockMs = readIsoClock(dated, match[0].length);
      return this.lastDateMs + (clockMs >= 0 ? clockMs : readClock(dated.slice(match[0].length)));
    }
    throw new CellError("is not a date or time; write it like 2024-01-31T09:30:00Z");
  }

  private readDate(text: string, parts: Record<string, string | undefined>): number {
    let { day, month } = parts;
    let hint = "";
    if (parts.first !== undefined) {
      const isSymmetric = Number(parts.first) === Number(parts.second);
      const order = isSymmetric ? "dmy" : this.order.of(text);
      if (order === undefined) {
        throw new CellError(
          "could be day first or month first; say which with --date-order dmy or --date-order mdy",
        );
      }
      [day, month] = order === "dmy" ? [parts.first, parts.second] : [parts.second, parts.first];
      hint = ` in a file that puts the ${order === "dmy" ? "day" : "month"} first (see --date-order)`;
    }
    const monthIndex = /\d/.test(month!)
      ? Number(month) - 1
      : MONTHS.findIndex((name) => name.startsWith(month!.toLowerCase()));
    let year = Number(parts.year);
    // Two digits mean 1969 to 2068, as in POSIX.
    if (parts.year!.length === 2) year += year < 69 ? 2000 : 1900;
    const date = new Date(0);
    date.setUTCFullYear(year, monthIndex, Number(day));
    if (date.getUTCMonth() !== monthIndex) throw new CellError(`is not a real date${hint}`);
    return date.getTime();
  }
}

/** "T09:30:00" or " 09:30:00", then perhaps ".123", then perhaps "Z", without a regular expression; else NaN. */
function readIsoClock(text: string, at: number): number {
  const end = text.charCodeAt(text.length - 1) === Char.Z ? text.length - 1 : text.length;
  const hasMillis = end === at + 13 && text.charCodeAt(at + 9) === Char.Point;
  if (end !== at + 9 && !hasMillis) return NaN;
  const lead = text.charCodeAt(at);
  if (lead !== Char.T && lead !== Char.Space) return NaN;
  if (text.charCodeAt(at + 3) !== Char.Colon || text.charCodeAt(at + 6) !== Char.Colon) return NaN;
  const hour = twoDigitsAt(text, at + 1);
  const minute = twoDigitsAt(text, at + 4);
  const second = twoDigitsAt(text, at + 7);
  const millis = hasMillis ? twoDigitsAt(text, at + 10) * 10 + (twoDigitsAt(text, at + 11) % 10) : 0;
  return hour < 24 && minute < 60 && second < 60 ? ((hour * 60 + minute) * 60 + second) * 1000 + millis : NaN;
}

function twoDigitsAt(text: string, at: number): number {
  const tens = text.charCodeAt(at) - Char.Zero;
  const ones = text.charCodeAt(at + 1) - Char.Zero;
  return tens >= 0 && tens <= 9 && ones >= 0 && ones <= 9 ? tens * 10 + ones : NaN;
}

/** What follows a date, as milliseconds from that date's midnight in UTC. */
function readClock(text: string): number {
  if (text === "") return 0;
  const parts = CLOCK.exec(text)?.groups;
  if (parts === undefined) {
    const zone = /\d\s*(?:[ap]m\s+)?([a-z][a-z_/]{2,})$/i.exec(text.slice(-40))?.[1];
    throw new CellError(
      zone === undefined
        ? "has a time of day that cannot be read; write it like 09:30:00"
        : `names the time zone ${zone}; write an offset such as +01:00, or use UTC`,
    );
  }
  const { half, fraction = "", second = 0, sign, zoneHour = 0, zoneMinute = 0 } = parts;
  let hour = Number(parts.hour);
  // A leap second is written :60.
  if (hour > (half === undefined ? 23 : 12) || Number(parts.minute) > 59 || Number(second) > 60) {
    throw new CellError("is not a real time of day");
  }
  if (half !== undefined) hour = (hour % 12) + (half.toLowerCase() === "pm" ? 12 : 0);
  const offsetMinutes = (sign === "-" ? -1 : 1) * (Number(zoneHour) * 60 + Number(zoneMinute));
  const minutes = hour * 60 + Number(parts.minute) - offsetMinutes;
  return (minutes * 60 + Number(second)) * 1000 + Number(fraction.padEnd(3, "0").slice(0, 3));
}

/** In only one unit does a count fall between these, so its size shows its unit. */
const LIKELY_MS = { from: Date.UTC(1980, 0), to: Date.UTC(2100, 0) };
const UNITS_PER_SECOND = { s: 1, ms: 1e3, us: 1e6, ns: 1e9 };
const EXCEL_EPOCH_MS = Date.UTC(1899, 11, 30);
const DATE_MS_MAX = 8.64e15;

/** A time given as a count since the epoch, in epoch milliseconds. */
export function readEpoch(count: number | bigint, unit: TimeUnit | undefined): number {
  if (unit !== undefined) {
    const ms = epochIn(count, unit);
    if (Math.abs(ms) <= DATE_MS_MAX) return ms;
    throw new CellError(`is out of range for --time-unit ${unit}`);
  }
  for (const guess of ["ms", "s", "us", "ns"] as const) {
    const ms = epochIn(count, guess);
    if (ms >= LIKELY_MS.from && ms < LIKELY_MS.to) return ms;
  }
  throw new CellError("is a time in an unknown unit; name it with --time-unit s, ms, us, ns or excel");
}

function epochIn(count: number | bigint, unit: TimeUnit): number {
  if (unit === "excel") return EXCEL_EPOCH_MS + Math.round(Number(count) * DAY_MS);
  // 1700000000.123 is a hair below what it says, so seconds go through whole microseconds.
  if (unit === "s") return Math.floor(Math.round(Number(count) * 1e6) / 1e3);
  const perMs = UNITS_PER_SECOND[unit] / 1e3;
  return typeof count === "bigint" ? Number(count / BigInt(perMs)) : Math.floor(count / perMs);
}
