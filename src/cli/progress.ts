import { countOf, formatSeconds, paint } from "./terminal.js";

const REDRAW_MS = 100;
const BAR_CELLS_MAX = 30;
const CLEAR_LINE = "\r\x1b[2K";

const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });

export const formatRate = (rows: number, seconds: number): string =>
  `${compact.format(rows / seconds)} rows/s`;

/**
 * One line on standard error that shows how far a job is; nothing unless that is a terminal.
 * It never touches standard input, which may be the job's data, nor Ctrl-C, which the job handles.
 */
export class ProgressBar {
  private readonly startedMs = performance.now();
  private readonly timer: NodeJS.Timeout | undefined;

  /** `fraction` is undefined when the size of the job is unknown. */
  constructor(private readonly measure: () => { rows: number; fraction: number | undefined }) {
    const isShown = process.stderr.isTTY && process.env.TERM !== "dumb";
    this.timer = isShown ? setInterval(() => this.draw(), REDRAW_MS).unref() : undefined;
  }

  get seconds(): number {
    return (performance.now() - this.startedMs) / 1000;
  }

  close(): void {
    if (this.timer === undefined) return;
    clearInterval(this.timer);
    process.stderr.write(CLEAR_LINE);
  }

  private draw(): void {
    const { rows, fraction } = this.measure();
    const { seconds } = this;
    // A line that wraps could not be drawn over.
    const width = (process.stderr.columns || 80) - 1;
    const facts = [countOf(rows, "row"), formatRate(rows, seconds)];
    let bar = "";
    let cells = 0;
    if (fraction === undefined) facts.push(formatSeconds(seconds));
    else {
      facts.unshift(`${Math.floor(fraction * 100)}%`.padStart(4));
      if (fraction > 0 && seconds > 1)
        facts.push(`${formatSeconds(Math.max(1, seconds / fraction - seconds))} left`);
      cells = Math.max(0, Math.min(BAR_CELLS_MAX, width - 54));
      const filled = Math.round(fraction * cells);
      bar =
        paint("cyan", "█".repeat(filled), process.stderr) +
        paint("dim", "░".repeat(cells - filled), process.stderr);
    }
    process.stderr.write(CLEAR_LINE + bar + facts.join("  ").slice(0, width - cells));
  }
}
