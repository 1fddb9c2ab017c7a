/** How each kind of feature is shown. */
import type { FeatureInfo, Json } from "../api.js";
import { formatCount, formatDuration, formatFloat, formatShare, formatTime } from "../format.js";
import { toLiteral } from "../literal.js";
import { Bars, Columns, HOURS, More, Spark, Week } from "./pictures.js";
import { Ago, Plain } from "./text.js";

const ITEMS_MAX = 40;
const ELAPSED = ["age", "time_since", "time_since_last_n"];
const DURATIONS = new Set([...ELAPSED, "inter_arrival_stats"]);
const MOVING = new Set([...ELAPSED, "decayed_sum", "decayed_count", "twa"]);
/** The range of times that a `Date` holds. */
const EPOCH_MS_MAX = 8.64e15;

export const isPicture = ({ type }: FeatureInfo): boolean => type.includes("<");

/** Whether its value changes from one millisecond to the next, with no event. */
export const movesWithTime = ({ op }: FeatureInfo): boolean => MOVING.has(op);

/** Whether a difference between two readings, a moment apart, is more than that moment's doing. */
export function differs(feature: FeatureInfo, before: Json, after: Json): boolean {
  if (!movesWithTime(feature) || typeof before !== "number" || typeof after !== "number")
    return toLiteral(before) !== toLiteral(after);
  return ELAPSED.includes(feature.op) ? after < before : formatFloat(before) !== formatFloat(after);
}

type Counts = Record<string, number>;

/** The labelled amounts in a value, if it is made of such. */
export function amountsOf({ op, type }: FeatureInfo, value: Json): [Json, number][] | undefined {
  if (op === "top_k") return (value as { value: Json; count: number }[]).map((top) => [top.value, top.count]);
  if (op === "hour_of_day_histogram") return (value as number[]).map((count, hour) => [HOURS[hour], count]);
  return type.startsWith("map<") ? Object.entries(value as Counts) : undefined;
}

export function Scalar({ feature: { op, type }, value }: { feature: FeatureInfo; value: Json }) {
  if (typeof value !== "number") return <Plain value={value} />;
  if (/timestamp|datetime/.test(type) && Math.abs(value) <= EPOCH_MS_MAX) {
    return (
      <span title={String(value)}>
        <Ago at={value} /> <small>{formatTime(value)}</small>
      </span>
    );
  }
  let text = String(value);
  if (DURATIONS.has(op)) text = formatDuration(value);
  else if (op === "ratio" || op === "event_type_mix") text = formatShare(value);
  else if (type.includes("f64")) text = formatFloat(value);
  // Only counts are never null. An integer that came from an event may be an id, and keeps its spelling.
  else if (type === "i64") text = formatCount(value);
  return <span title={toLiteral(value)}>{text}</span>;
}

function List({ feature, items }: { feature: FeatureInfo; items: Json[] }) {
  const isSeries = feature.op !== "reservoir_sample" && items.length > 2;
  const shown = feature.op === "first_n" ? items.slice(0, ITEMS_MAX) : items.slice(-ITEMS_MAX);
  return (
    <>
      {isSeries && items.every((item) => typeof item === "number") && <Spark values={items} />}
      <ol class="chips">
        {shown.map((item, index) => (
          <li key={index}>
            <Scalar feature={feature} value={item} />
          </li>
        ))}
      </ol>
      <More count={items.length - ITEMS_MAX} />
    </>
  );
}

export function FeatureValue({ feature, value }: { feature: FeatureInfo; value: Json }) {
  const { op } = feature;
  if (!isPicture(feature) || value === null || typeof value !== "object")
    return <Scalar feature={feature} value={value} />;
  if (Object.keys(value).length === 0) return <p class="muted">No values yet</p>;
  if (op === "dow_hour_histogram") return <Week counts={value as Counts} />;
  const amounts = amountsOf(feature, value);
  if (amounts === undefined) return <List feature={feature} items={value as Json[]} />;
  if (op === "top_k") return <Bars bars={amounts} format={formatCount} />;
  if (op === "event_type_mix")
    return <Bars bars={amounts.toSorted((a, b) => b[1] - a[1])} format={formatShare} />;
  return <Columns columns={amounts as [string, number][]} />;
}
