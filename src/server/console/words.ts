/** Definitions as sentences. */
import { encodeJson } from "../../codec/tree.js";
import { decodeText } from "../../core/text.js";
import type { EventPlan } from "../../pipeline/event.js";
import type { FeaturePlan } from "../../pipeline/feature.js";
import type { ChainOp, FeatureSpec } from "../../pipeline/payload.js";
import type { Words } from "./api.js";

const code = (text: unknown): Words => [{ code: String(text) }];

/** Clients wrap each expression in brackets, which say nothing here. */
function expression(source: unknown): Words {
  const text = String(source).trim();
  let depth = 0;
  const tokens = [...text.matchAll(/'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[()]/g)];
  const closing = tokens.find(([token]) => (depth += Number(token === "(") - Number(token === ")")) === 0);
  return code(text.startsWith("(") && closing?.index === text.length - 1 ? text.slice(1, -1) : text);
}

/** A tag for sentences. What is interpolated is more of the sentence. */
const say = (texts: TemplateStringsArray, ...parts: (Words | string)[]): Words =>
  texts.flatMap((text, index) => [text, parts[index] ?? []].flat()).filter((part) => part !== "");

const listed = (items: Words[]): Words =>
  items.flatMap((item, index) => (index > 0 ? [", ", ...item] : item));

const UNITS = Object.entries({
  day: 86_400_000,
  hour: 3_600_000,
  minute: 60_000,
  second: 1000,
  millisecond: 1,
});

function spell(ms: number): string {
  const [unit, unitMs] = UNITS.find(([name, each]) => ms % each === 0 && (name !== "day" || ms > each))!;
  return `${(ms / unitMs).toLocaleString("en-US")} ${unit}${ms === unitMs ? "" : "s"}`;
}

const ORDINALS = new Intl.PluralRules("en-US", { type: "ordinal" });
const ENDINGS: Partial<Record<Intl.LDMLPluralRule, string>> = { one: "st", two: "nd", few: "rd" };

function percentile(q: number): string {
  const rank = Number((100 * q).toPrecision(12));
  return q === 0.5 ? "Median" : `${rank}${ENDINGS[ORDINALS.select(rank)] ?? "th"} percentile`;
}

interface Terms {
  /** The input. */
  x: Words;
  /** " where …" and " in the last …", or nothing. */
  where: Words;
  window: string;
  /** A param as it is, and one that is a duration. */
  p: (name: string) => string;
  time: (name: string) => string;
}

const decaying = (what: string) => (t: Terms) =>
  say`${what} ${t.x}${t.where}, with a half-life of ${t.time("half_life")}`;
const of =
  (what: string, rest = "") =>
  ({ x, where, window }: Terms) =>
    say`${what}${x.length > 0 ? say` ${x}` : ""}${where}${window}${rest}`;

export const PHRASES: Record<string, (terms: Terms) => Words> = {
  count: of("Number of events"),
  sum: of("Sum of"),
  mean: of("Mean of"),
  min: of("Smallest"),
  max: of("Largest"),
  var: of("Variance of"),
  std: of("Standard deviation of"),
  ratio: of("Share of events"),
  n_unique: of("Number of distinct values of"),
  quantile: (t) => of(`${percentile(Number(t.p("q")))} of`)(t),
  top_k: (t) => of(`The ${t.p("k")} most frequent values of`)(t),
  bloom_member: of("Whether the latest", " had been seen before"),
  entropy: of("Entropy, in bits, of"),
  first: of("First"),
  last: of("Latest"),
  first_n: (t) => of(`The first ${t.p("n")} values of`)(t),
  last_n: (t) => of(`The latest ${t.p("n")} values of`)(t),
  lag: (t) => of("Value of", `, ${t.p("n")} before the latest`)(t),
  first_seen: of("Time of the first event"),
  last_seen: of("Time of the latest event"),
  age: of("Time since the first event"),
  has_seen: of("Whether there was ever an event"),
  time_since: of("Time since the latest event"),
  time_since_last_n: (t) => of(`Time since the oldest of the latest ${t.p("n")} events`)(t),
  first_seen_in_window: of("Whether there was an event"),
  streak: of("Current run of events"),
  max_streak: of("Longest run of events"),
  negative_streak: of("Current run without an event"),
  ewma: decaying("Moving average of"),
  ewvar: decaying("Moving variance of"),
  ew_zscore: decaying("Moving z-score of the latest"),
  decayed_sum: decaying("Decaying sum of"),
  decayed_count: (t) => decaying("Decaying count of")({ ...t, x: ["events"] }),
  twa: of("Time-weighted average of"),
  rate_of_change: of("Latest change per millisecond in"),
  inter_arrival_stats: of("Mean gap between events"),
  burst_count: (t) => of("Most events", `, in any slice of ${t.time("sub_window")}`)(t),
  delta_from_prev: of("Latest change in"),
  trend: of("Slope per millisecond of"),
  trend_residual: of("Distance above the trend line of the latest"),
  outlier_count: (t) => of(`Number of outliers, beyond ${t.p("sigma")} standard deviations, of`)(t),
  value_change_count: of("Number of changes in"),
  z_score: of("Z-score of the latest"),
  histogram: of("Counts by range of"),
  hour_of_day_histogram: of("Events", " by UTC hour of the day"),
  dow_hour_histogram: of("Events", " by UTC hour of the week"),
  seasonal_deviation: of("Z-score of the latest", " among those of its UTC hour of the day"),
  event_type_mix: of("Share of each value of"),
  most_recent_n: (t) => of(`The latest ${t.p("n")} values of`)(t),
  reservoir_sample: (t) => of(`A uniform sample of ${t.p("samples")} values of`)(t),
  geo_velocity: of("Highest speed, in km/h, between points"),
  geo_distance: of("Distance, in km, along the points"),
  geo_spread: of("Spread, in km, of the points"),
  distance_from_home: (t) => of(`Distance, in km, from the centre of the latest ${t.p("samples")} points`)(t),
};

export function describeFeature({ operator, params }: FeaturePlan, { params: written }: FeatureSpec): Words {
  const axis = (name: string) => code(written?.get(`${name}_field`) ?? written?.get(name) ?? name);
  const input = () =>
    operator.input === "point"
      ? listed([axis("lat"), axis("lon")])
      : written?.has("field")
        ? code(written.get("field"))
        : expression(written?.get("expr"));
  const { windowMs } = params;
  return PHRASES[operator.name]({
    x: operator.input === undefined ? [] : input(),
    where: written?.has("where") ? say` where ${expression(written.get("where"))}` : [],
    window: windowMs === Infinity ? "" : ` in the last ${spell(windowMs).replace(/^1 /, "")}`,
    p: (name) => String(params[name]),
    time: (name) => spell(params[name] as number),
  });
}

function pairs<T>(map: Map<string, T>, word: string, show: (value: T) => Words = code): Words {
  return listed([...map].map(([name, value]) => say`${code(name)} ${word} ${show(value)}`));
}

export function describeStep(op: Exclude<ChainOp, { op: "group_by" }>): Words {
  switch (op.op) {
    case "filter":
      return say`Keep events where ${expression(op.expr)}`;
    case "select":
      return say`Keep only ${listed(op.fields.map(code))}`;
    case "drop":
      return say`Drop ${listed(op.fields.map(code))}`;
    case "rename":
      return say`Rename ${pairs(op.mapping, "to")}`;
    case "cast":
      return say`Convert ${pairs(op.type_map, "to")}`;
    case "fillna":
      return say`Replace a missing ${pairs(op.defaults, "with", (value) => code(decodeText(encodeJson(value))))}`;
    default:
      return say`Compute ${pairs(op.exprs, "as", expression)}`;
  }
}

export function describeSettings({
  dedupeKey,
  dedupeWindowMs,
  coldAfterMs,
  keepEventsForMs,
}: EventPlan): Words[] {
  const kept = keepEventsForMs === Infinity ? "forever" : `for ${spell(keepEventsForMs)}`;
  return [
    dedupeKey === undefined
      ? say`Every push counts; there is no dedupe key`
      : say`A push that repeats ${code(dedupeKey)} within ${spell(dedupeWindowMs)} is ignored`,
    coldAfterMs === Infinity
      ? say`Idle entities are kept`
      : say`An entity is forgotten after ${spell(coldAfterMs)} without an event`,
    keepEventsForMs === 0 ? say`Events are not retained` : say`Events are retained ${kept}`,
  ];
}
