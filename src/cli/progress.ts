import { countOf, formatSeconds, paint } from "./terminal.js";

const REDRAW_MS = 100;
const LOG_MS = 10_000;
const BAR_CELLS_MAX = 30;
const CLEAR_LINE = "\r\x1b[2K";

const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });

export const formatRate = (rows: number, seconds: number): string =>
  `${compact.format(rows / seconds)} rows/s`;

interface Measure {
  rows: number;
  fraction: number | undefined;
}

const canRedraw = (): boolean => process.stderr.isTTY && process.env.TERM !== "dumb";

/**
 * One line on standard error that shows how far a job is; nothing unless that is a terminal.
 * It never touches standard input, which may be the job's data, nor Ctrl-C, which the job handles.
 */
export class ProgressBar {
  private readonly startedMs = performance.now();
  private readonly timer: NodeJS.Timeout | undefined;

  /** `fraction` is undefined when the size of the job is unknown. */
  constructor(
    private readonly measure: () => Measure,
    private readonly title = "",
  ) {
    this.timer = canRedraw() ? setInterval(() => this.draw(), REDRAW_MS).unref() : undefined;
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
    const width = Math.max(0, (process.stderr.columns || 80) - 1 - this.title.length);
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
    process.stderr.write(CLEAR_LINE + this.title + bar + facts.join("  ").slice(0, width - cells));
  }
}

/** A bar for each phase of a job. Where none can be drawn, as in a scheduler's log, a line now and then. */
export class PhasedProgress {
  private state: (Measure & { phase: string }) | undefined;
  private bar: ProgressBar | undefined;
  private loggedMs = performance.now();

  update(state: Measure & { phase: string }): void {
    const { phase, rows, fraction } = state;
    if (phase !== this.state?.phase || rows < this.state.rows) {
      this.close();
      this.bar = new ProgressBar(() => this.state!, `${phase} `);
    }
    this.state = state;
    if (canRedraw() || performance.now() - this.loggedMs < LOG_MS) return;
    this.loggedMs = performance.now();
    const share = fraction === undefined ? "" : `, ${Math.floor(fraction * 100)}%`;
    console.error(`${phase}: ${countOf(rows, "row")}${share}`);
  }

  close(): void {
    this.bar?.close();
  }
}
