import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import type { Sample } from "../api.js";
import { formatClock } from "../format.js";
import { Card } from "./layout.js";

export interface Series {
  label: string;
  field: keyof Sample;
  /** The name of a colour in base.css. */
  color: string;
}

interface ChartProps {
  title: string;
  /** The first is the headline, and is filled. */
  series: Series[];
  format: (value: number) => string;
  /** The least that the axis shows, so that an idle server draws a calm line. */
  top: number;
  isBytes?: boolean;
  samples: Sample[];
  range: [fromMs: number, toMs: number];
  note: ComponentChildren;
}

const HEIGHT = 132;
const VALUES_WIDTH = 56;
/** Samples further apart than this have an outage between them. */
const GAP_MS = 5000;
const POWERS_OF_TWO = Array.from({ length: 50 }, (_, power) => 2 ** power);
const TICK_STEPS_MS = [5, 10, 15, 30, 60, 120, 300, 600].map((seconds) => seconds * 1000);

const cssValue = (name: string) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

function dataOf({ samples, series }: ChartProps): uPlot.AlignedData {
  const points = samples.flatMap((sample, index): Partial<Sample>[] =>
    sample.at - samples[index - 1]?.at > GAP_MS ? [{ at: sample.at - 1 }, sample] : [sample],
  );
  const lines = series.map(({ field }) => points.map((point) => point[field] ?? null));
  return [points.map(({ at }) => at!), ...lines];
}

/** A lone value between gaps has no line, so it gets a dot. */
function loneValues({ data }: uPlot, series: number): number[] {
  const values = data[series];
  return [...values.keys()].filter(
    (at) => values[at] != null && values[at - 1] == null && values[at + 1] == null,
  );
}

function optionsOf(
  latest: { current: ChartProps },
  onHover: (at: number | undefined) => void,
): uPlot.Options {
  const { series, format, top, isBytes } = latest.current;
  const axis = { stroke: () => cssValue("muted"), font: `11px ${cssValue("sans")}`, ticks: { show: false } };
  return {
    width: 0,
    height: HEIGHT,
    ms: 1,
    padding: [8, 4, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: false }, sync: { key: "overview" } },
    hooks: { setCursor: [({ cursor, data }) => onHover(data[0][cursor.idx ?? -1])] },
    scales: {
      x: { range: () => latest.current.range },
      y: { range: (_plot, _min, max) => [0, Math.max(top, 1.15 * max)] },
    },
    axes: [
      {
        ...axis,
        size: 22,
        space: 80,
        incrs: TICK_STEPS_MS,
        grid: { show: false },
        // A label at the very end would be cut in half.
        values: (chart, ticks) =>
          ticks.map((tick) =>
            chart.valToPos(tick, "x") > chart.width - VALUES_WIDTH - 28 ? "" : formatClock(tick),
          ),
      },
      {
        ...axis,
        size: VALUES_WIDTH,
        space: 22,
        ...(isBytes && { incrs: POWERS_OF_TWO }),
        grid: { stroke: () => cssValue("line"), width: 1 },
        values: (_, ticks) => ticks.map((tick) => (tick === 0 ? "0" : format(tick))),
      },
    ],
    series: [
      {},
      ...series.map(({ color }, index) => ({
        stroke: () => cssValue(color),
        fill: index === 0 ? () => `${cssValue(color)}1f` : undefined,
        width: 1.5,
        points: { show: false, filter: loneValues, size: 4, fill: () => cssValue(color) },
      })),
    ],
  };
}

export function Chart(props: ChartProps) {
  const { title, series, format, samples, note } = props;
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | null>(null);
  const latest = useRef(props);
  const [hoveredAt, setHoveredAt] = useState<number>();
  latest.current = props;

  useLayoutEffect(() => {
    const made = (plot.current = new uPlot(optionsOf(latest, setHoveredAt), dataOf(props), box.current!));
    const observer = new ResizeObserver(([{ contentRect }]) =>
      made.setSize({ width: contentRect.width, height: HEIGHT }),
    );
    observer.observe(box.current!);
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, []);
  // The page's theme is among what changes the props, and the colours are read again at each drawing.
  useLayoutEffect(() => plot.current!.setData(dataOf(props)), [props.range]);

  const shown = samples.find(({ at }) => at === hoveredAt) ?? samples.at(-1);
  return (
    <Card title={title} aside={<span class="muted">{hoveredAt ? formatClock(hoveredAt) : note}</span>}>
      <dl class="readings">
        {series.map(({ label, field, color }) => (
          <div key={label} style={{ "--color": `var(--${color})` }}>
            <dt>{label}</dt>
            <dd>{shown?.[field] == null ? "–" : format(shown[field])}</dd>
          </div>
        ))}
      </dl>
      <div class="plot" ref={box} role="img" aria-label={`${title} over time`} />
    </Card>
  );
}
