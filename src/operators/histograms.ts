import { Label, type Output } from "../core/output.js";
import { plainDecimal } from "../core/text.js";
import { numbers, type Slot } from "../memory/layout.js";
import { Entry, SortedMap } from "../memory/sorted-map.js";
import { addMoment, Moment, standardScore } from "./moments.js";
import { State, type Wiring } from "./state.js";

const HOUR_MS = 3_600_000;
export const HOURS_PER_DAY = 24;
const DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
/** The epoch began on a Thursday. */
const EPOCH_HOUR_OF_WEEK = 3 * HOURS_PER_DAY;

const hourOfWeek = (now: number): number =>
  ((now / HOUR_MS + EPOCH_HOUR_OF_WEEK) >>> 0) % (7 * HOURS_PER_DAY);

/** Counters for a fixed row of cells. Only those above zero take memory. */
abstract class Cellwise extends State {
  readonly slots: Slot[] = [numbers(2)];
  private readonly tally: SortedMap;
  private readonly labels: Label[];
  private readonly counts: Float64Array;

  constructor(wiring: Wiring, labels: string[]) {
    super(wiring);
    this.tally = new SortedMap(wiring.runtime.heap, 2);
    this.labels = labels.map((label) => new Label(label));
    this.counts = new Float64Array(labels.length);
  }

  protected count(f64: Float64Array, at: number, cell: number): void {
    const { tally } = this;
    tally.key = cell;
    const entry = tally.upsert(f64, at, this.labels.length);
    tally.f64[entry + Entry.Count]++;
  }

  /** Every cell's count, with cells that are `period` apart added together. */
  gather(f64: Float64Array, at: number, period: number): Float64Array {
    const counts = this.counts.fill(0);
    const tally = this.tally.open(f64, at);
    for (let index = 0; index < tally.length; index++) {
      const entry = tally.entry(index);
      counts[(tally.f64[entry] | 0) % period] += tally.f64[entry + Entry.Count];
    }
    return counts;
  }

  writeCounts(f64: Float64Array, at: number, out: Output): void {
    const { labels } = this;
    const counts = this.gather(f64, at, labels.length);
    out.beginMap(labels.length);
    for (let cell = 0; cell < labels.length; cell++) {
      out.label(labels[cell]);
      out.int(counts[cell]);
    }
    out.endMap();
  }
}

export class Histogram extends Cellwise {
  static readonly id = "histogram";
  private readonly edges: Float64Array;

  constructor(wiring: Wiring, edges: number[]) {
    const texts = edges.map(plainDecimal);
    const ranges = texts.map((text, index) => (index === 0 ? `<${text}` : `${texts[index - 1]}-${text}`));
    super(wiring, [...ranges, `>=${texts.at(-1)}`]);
    this.edges = Float64Array.from(edges);
  }

  update(f64: Float64Array, at: number): void {
    let low = 0;
    for (let high = this.edges.length; low < high;) {
      const middle = (low + high) >> 1;
      if (this.edges[middle] <= this.input.num) low = middle + 1;
      else high = middle;
    }
    this.count(f64, at, low);
  }
}

export class WeekHours extends Cellwise {
  static readonly id = "week_hours";

  constructor(wiring: Wiring) {
    const hours = Array.from({ length: HOURS_PER_DAY }, (_, hour) => String(hour).padStart(2, "0"));
    super(
      wiring,
      DAYS.flatMap((day) => hours.map((hour) => `${day}-${hour}`)),
    );
  }

  update(f64: Float64Array, at: number): void {
    this.count(f64, at, hourOfWeek(this.clock.now));
  }
}

/** [moments by hour of the day, the latest value's hour, the latest value] */
export class HourlyMoments extends State {
  static readonly id = "hourly_moments";
  readonly slots: Slot[] = [numbers(1 + Moment.Slots), ...numbers(2)];
  private readonly hours: SortedMap;

  constructor(wiring: Wiring) {
    super(wiring);
    this.hours = new SortedMap(wiring.runtime.heap, 1 + Moment.Slots);
  }

  update(f64: Float64Array, at: number): void {
    const { hours } = this;
    hours.key = f64[at + 1] = hourOfWeek(this.clock.now) % HOURS_PER_DAY;
    f64[at + 2] = this.input.num;
    const entry = hours.upsert(f64, at, HOURS_PER_DAY);
    addMoment(hours.f64, entry + 1, this.input.num);
  }

  score(f64: Float64Array, at: number): number {
    const { hours } = this;
    hours.key = f64[at + 1];
    const entry = hours.upsert(f64, at, 0);
    return entry < 0 ? Number.NaN : standardScore(hours.f64, entry + 1, f64[at + 2]);
  }
}
