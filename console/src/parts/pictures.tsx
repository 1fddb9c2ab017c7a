/** Pictures of features. They are made of elements and text, so they scale, take the theme and can be read aloud. */
import type { Json } from "../api.js";
import { formatCompact, formatCount } from "../format.js";
import { Meter } from "./layout.js";
import { Plain } from "./text.js";

const BARS_MAX = 12;
const COLUMN_LABELS_MAX = 8;
const DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
export const HOURS = Array.from({ length: 24 }, (_, hour) => String(hour).padStart(2, "0"));

export function More({ count }: { count: number }) {
  return count > 0 ? <p class="muted">and {formatCount(count)} more, in the JSON</p> : null;
}

export function Bars({ bars, format }: { bars: [Json, number][]; format: (amount: number) => string }) {
  return (
    <>
      <ol class="bars">
        {bars.slice(0, BARS_MAX).map(([label, amount], index) => (
          <li key={index}>
            <Plain value={label} />
            <Meter share={amount / bars[0][1]} />
            <span>{format(amount)}</span>
          </li>
        ))}
      </ol>
      <More count={bars.length - BARS_MAX} />
    </>
  );
}

export function Columns({ columns }: { columns: [string, number][] }) {
  const most = Math.max(1, ...columns.map(([, count]) => count));
  const stride = Math.ceil(columns.length / COLUMN_LABELS_MAX);
  return (
    <ol class="columns">
      {columns.map(([label, count], index) => (
        <li key={label} title={`${label}: ${formatCount(count)}`}>
          <span class="column" style={{ height: `${(100 * count) / most}%` }}>
            {(stride === 1 || count === most) && <span>{formatCompact(count)}</span>}
          </span>
          {index % stride === 0 && <span class="tick">{label}</span>}
        </li>
      ))}
    </ol>
  );
}

export function Week({ counts }: { counts: Record<string, number> }) {
  const [busiest, most] = Object.entries(counts).reduce((a, b) => (b[1] > a[1] ? b : a));
  // Logarithmic, so that one hot hour does not wash out the rest of the week.
  const heat = (count: number) => (count === 0 ? 0 : 15 + (85 * Math.log1p(count)) / Math.log1p(most));
  const summary = most === 0 ? "No events" : `Busiest: ${busiest.replace("-", " ")}:00, ${formatCount(most)}`;
  return (
    <div class="week" role="img" aria-label={summary}>
      {DAYS.map((day) => [
        <span class="tick">{day}</span>,
        HOURS.map((hour) => (
          <i
            key={hour}
            title={`${day} ${hour}:00 UTC: ${formatCount(counts[`${day}-${hour}`])}`}
            style={{ "--heat": `${heat(counts[`${day}-${hour}`])}%` }}
          />
        )),
      ])}
      <span />
      {HOURS.filter((_, hour) => hour % 3 === 0).map((hour) => (
        <span key={hour} class="tick hour">
          {hour}
        </span>
      ))}
    </div>
  );
}

const SPARK_POINTS_MAX = 512;

export function Spark({ values }: { values: number[] }) {
  const shown = values.slice(-SPARK_POINTS_MAX);
  const [low, high] = [Math.min(...shown), Math.max(...shown)];
  const points = shown.map(
    (value, index) => `${index},${high === low ? 0.5 : (high - value) / (high - low)}`,
  );
  return (
    <svg class="spark" viewBox={`0 0 ${shown.length - 1} 1`} preserveAspectRatio="none" aria-hidden="true">
      <polyline points={points.join(" ")} />
    </svg>
  );
}
