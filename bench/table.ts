import type { ServerName } from "../scripts/servers.js";
import type { Result, Sample } from "./suite.js";

export interface Column<S extends Sample> {
  heading: string;
  value(sample: S): number;
  /** Which way is ahead. A column that says so is followed by the ratio. */
  better?: "higher" | "lower";
  /** The figure is the same for both servers, and is shown once. */
  isShared?: boolean;
}

const TITLES: Record<ServerName, string> = { freshet: "Freshet", beava: "beava" };

export const formatFigure = (value: number): string =>
  value.toLocaleString("en-US", { maximumSignificantDigits: 3 });

/** A table with a name on the left and figures to its right, or nothing if there is no row. */
export function markdownTable(headings: string[], rows: string[][]): string {
  if (rows.length === 0) return "";
  const widths = headings.map((heading, i) => Math.max(heading.length, ...rows.map((row) => row[i].length)));
  const rule = widths.map((width, i) => (i === 0 ? "-".repeat(width) : ":".padStart(width, "-")));
  const pad = (cell: string, i: number) => (i === 0 ? cell.padEnd(widths[i]) : cell.padStart(widths[i]));
  return [headings, rule, ...rows].map((cells) => `| ${cells.map(pad).join(" | ")} |`).join("\n");
}

/** Each column once for each server that was measured. */
export function comparisonTable<S extends Sample>(results: Result<S>[], columns: Column<S>[]): string {
  const servers = (Object.keys(TITLES) as ServerName[]).filter((server) => results[0]?.[server]);
  const hasRatio = (column: Column<S>) => column.better && servers.length === 2;
  const headings = columns.flatMap((column) =>
    column.isShared
      ? [column.heading]
      : [
          ...servers.map((server, i) => (i === 0 ? `${column.heading}: ${TITLES[server]}` : TITLES[server])),
          ...(hasRatio(column) ? ["Ratio"] : []),
        ],
  );
  const cells = (result: Result<S>, column: Column<S>) => {
    const values = servers.map((server) => column.value(result[server]!));
    if (column.isShared) return [formatFigure(values[0])];
    const [ahead, behind] = column.better === "higher" ? values : values.toReversed();
    const ratio = behind > 0 ? `**${(ahead / behind).toFixed(2)}**` : "";
    return [...values.map(formatFigure), ...(hasRatio(column) ? [ratio] : [])];
  };
  const rows = results.map((result) => [result.name, ...columns.flatMap((column) => cells(result, column))]);
  return markdownTable(["Workload", ...headings], rows);
}
