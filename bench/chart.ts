/** The ratios as an SVG bar chart. It has its own background, and follows the reader's light or dark scheme. */
export interface Bars {
  label: string;
  goal?: number;
  /** One for each series; undefined where it was not measured. */
  ratios: (number | undefined)[];
}

const [WIDTH, LEFT, RIGHT, TOP, BOTTOM] = [860, 330, 810, 78, 34];
const [BAR, GAP] = [11, 9];
const TICKS = [0.25, 0.5, 1, 2, 4, 8, 16, 32];

const STYLE = `
  svg { font: 12px system-ui, sans-serif; --page: #fff; --ink: #1f2328; --grid: #d8dee4; --s0: #0969da; --s1: #d4760a }
  @media (prefers-color-scheme: dark) {
    svg { --page: #0d1117; --ink: #e6edf3; --grid: #30363d; --s0: #58a6ff; --s1: #f0a64a }
  }
  text { fill: var(--ink) }
  .page { fill: var(--page) } .s0 { fill: var(--s0) } .s1 { fill: var(--s1) }
  .grid { stroke: var(--grid) } .level { stroke: var(--ink) } .goal { stroke: var(--ink); stroke-width: 2.5 }
  .figure { font-size: 10px }`;

const escaped = (text: string) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
const text = (x: number, y: number, content: string, attributes = "") =>
  `<text x="${x}" y="${y}" ${attributes}>${escaped(content)}</text>`;
const upright = (kind: string, x: number, y: number, height: number) =>
  `<path class="${kind}" d="M${x} ${y}v${height}"/>`;

/** The scale is logarithmic. A ratio beyond it is drawn to its end, and printed as it is. */
function xOf(ratio: number): number {
  const share = Math.log(ratio / TICKS[0]) / Math.log(TICKS.at(-1)! / TICKS[0]);
  return Math.round(LEFT + Math.min(1, Math.max(0, share)) * (RIGHT - LEFT));
}

function drawBars({ label, goal, ratios }: Bars, top: number): string[] {
  const height = ratios.length * BAR;
  const bars = ratios.flatMap((ratio, series) => {
    if (ratio === undefined) return [];
    const [from, to] = [xOf(1), xOf(ratio)].toSorted((a, b) => a - b);
    const y = top + series * BAR;
    return [
      `<rect class="s${series}" x="${from}" y="${y}" width="${Math.max(1, to - from)}" height="${BAR - 1}"/>`,
      text(WIDTH - 10, y + BAR - 2, `${ratio.toFixed(2)}×`, 'class="figure" text-anchor="end"'),
    ];
  });
  const mark = goal === undefined ? [] : [upright("goal", xOf(goal), top - 2, height + 3)];
  return [text(LEFT - 12, top + height / 2 + 4, label, 'text-anchor="end"'), ...bars, ...mark];
}

export function chart(title: string, series: string[], rows: Bars[]): string {
  const pitch = series.length * BAR + GAP;
  const bottom = TOP + rows.length * pitch;
  const legendX = (index: number) => LEFT + index * 120;
  const parts = [
    `<title>${escaped(title)}</title>`,
    `<style>${STYLE}\n</style>`,
    '<rect class="page" width="100%" height="100%"/>',
    text(16, 24, title, 'font-size="14" font-weight="600"'),
    ...series.flatMap((name, index) => [
      `<rect class="s${index}" x="${legendX(index)}" y="36" width="12" height="10"/>`,
      text(legendX(index) + 18, 45, name),
    ]),
    upright("goal", legendX(series.length), 34, 14),
    text(legendX(series.length) + 10, 45, "Target"),
    ...TICKS.flatMap((tick) => [
      upright(tick === 1 ? "level" : "grid", xOf(tick), TOP - 6, bottom - TOP + 6),
      ...[TOP - 11, bottom + 16].map((y) => text(xOf(tick), y, `${tick}×`, 'text-anchor="middle"')),
    ]),
    ...rows.flatMap((row, index) => drawBars(row, TOP + index * pitch)),
  ];
  const size = `width="${WIDTH}" height="${bottom + BOTTOM}" viewBox="0 0 ${WIDTH} ${bottom + BOTTOM}"`;
  return `<svg xmlns="http://www.w3.org/2000/svg" role="img" ${size}>\n${parts.join("\n")}\n</svg>\n`;
}
