import { Estimate, matches, near } from "../expected.js";
import { groupBy, identity, plainDecimal } from "../values.js";
import { xs, type Family } from "./history.js";
import { scoreOfLatest } from "./statistics.js";

const HOURS = Array.from({ length: 24 }, (_, hour) => hour);
const DAYS = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];

const hourOf = ({ t }: { t: number }) => new Date(t).getUTCHours();
const weekLabel = (day: number, hour: number) => `${DAYS[day]}-${String(hour).padStart(2, "0")}`;

export const buffer: Family = {
  histogram(h) {
    const edges = h.params.buckets!;
    const texts = edges.map(plainDecimal);
    const labels = [
      ...texts.map((text, i) => (i === 0 ? `<${text}` : `${texts[i - 1]}-${text}`)),
      `>=${texts.at(-1)}`,
    ];
    const cells = groupBy(xs(h.numbers), (x) => edges.filter((edge) => edge <= x).length);
    return Object.fromEntries(labels.map((label, i) => [label, cells.get(i)?.length ?? 0]));
  },

  hour_of_day_histogram(h) {
    const cells = groupBy(h.matches, hourOf);
    return HOURS.map((hour) => cells.get(hour)?.length ?? 0);
  },

  dow_hour_histogram(h) {
    const cells = groupBy(h.matches, (event) => weekLabel(new Date(event.t).getUTCDay(), hourOf(event)));
    const labels = DAYS.flatMap((_, day) => HOURS.map((hour) => weekLabel(day, hour)));
    return Object.fromEntries(labels.map((label) => [label, cells.get(label)?.length ?? 0]));
  },

  seasonal_deviation: (h) =>
    scoreOfLatest(xs(h.numbers.filter((sample, _, all) => hourOf(sample) === hourOf(all.at(-1)!)))),

  event_type_mix(h) {
    const { categories, max_categories = 256 } = h.params;
    const usable = xs(h.scalars).filter((x) => typeof x !== "number" || Number.isInteger(x));
    const seen = [...groupBy(usable, (x) => (typeof x === "string" ? x : identity(x)))];
    const tracked = categories
      ? seen.filter(([text]) => categories.includes(text))
      : seen.slice(0, max_categories);
    return Object.fromEntries(tracked.map(([text, same]) => [text, near(same.length / usable.length)]));
  },

  most_recent_n: (h) => xs(h.values).slice(-h.params.n!),

  /** Each slot holds the value that filled it or a later one, and no event fills two slots. */
  reservoir_sample(h) {
    const [values, size] = [xs(h.values), h.params.samples!];
    if (values.length <= size) return values;
    return new Estimate(values.slice(0, size), "or later values in their place", (actual) => {
      if (!Array.isArray(actual) || actual.length !== size) return false;
      const later = values.slice(size);
      return actual.every((item, slot) => {
        if (matches(values[slot], item)) return true;
        const index = later.findIndex((x) => matches(x, item));
        return index >= 0 && later.splice(index, 1).length === 1;
      });
    });
  },
};
