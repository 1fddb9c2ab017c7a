import { setImmediate } from "node:timers/promises";
import { Value } from "../core/value.js";
import { Grid, newSlab } from "../files/out/grid.js";
import type { RowWriter } from "../files/out/writer.js";
import type { Progress, TrainingSetOptions } from "./options.js";
import type { Cursor } from "./past.js";
import type { Replayer } from "./replayer.js";
import type { RowMaker } from "./row-maker.js";
import type { Sorter } from "./sorter.js";
import type { Timeline } from "./timeline.js";

/** Between slices of this many rows, a job reports, sweeps and lets the rest of the process run. */
export const SLICE_ROWS = 1 << 15;

export interface Events {
  cursor: Cursor;
  /** At most this many. */
  count: number;
  mayRepeat: boolean;
}

/** Replays events, and writes a row for each of them or for each label. */
export class TrainingJob {
  rows = 0;
  engineMs = 0;
  private readonly readsAfter: boolean;

  constructor(
    private readonly replayer: Replayer,
    private readonly events: Events,
    private readonly maker: RowMaker,
    private readonly writer: RowWriter,
    private readonly options: TrainingSetOptions,
  ) {
    this.readsAfter = options.read === "after";
  }

  async writeEvents(): Promise<void> {
    while (await this.events.cursor.fill()) while (await this.replaySlice(() => this.takeEvents()));
  }

  /** `results` puts the rows, which are made in the order of time, back in the order of the labels. */
  async writeLabels(labels: Timeline, results: Sorter): Promise<void> {
    const { replayer, maker, writer } = this;
    const { cursor, mayRepeat } = this.events;
    const values = maker.columns.map(() => new Value());
    const grid = new Grid(newSlab(values.length));
    let hasLabel = labels.next();
    /** Whether the cursor is on an event that is still to be applied. */
    let hasEvent = false;
    let isPastEnd = false;
    const take = (): boolean => {
      for (let left = SLICE_ROWS; left > 0 && hasLabel; left--) {
        if (!isPastEnd && !(hasEvent ||= cursor.next())) return false;
        if (hasEvent && (this.readsAfter ? cursor.time <= labels.time : cursor.time < labels.time)) {
          replayer.admit(cursor.time, cursor.row, mayRepeat)?.glue.apply();
          hasEvent = false;
          continue;
        }
        replayer.engine.moveTo(labels.time);
        maker.write(labels.time, labels.row, undefined, grid);
        grid.moveTo(values);
        results.add(labels.row.values.at(-1)!.num, 0, values);
        hasLabel = labels.next();
      }
      return hasLabel;
    };
    const hasWork = () => hasLabel;
    while (hasWork()) {
      isPastEnd = !(await cursor.fill());
      while (await this.replaySlice(take));
    }

    results.finish();
    while (results.next()) {
      results.decode(values);
      for (const value of values) writer.grid.value(value);
      this.rows++;
      if (writer.grid.isFull) await this.pause("writing", this.rows, results.count);
    }
  }

  /** Returns whether the cursor may have more at hand. */
  private takeEvents(): boolean {
    const { replayer, maker, readsAfter } = this;
    const { cursor, mayRepeat } = this.events;
    const { grid } = this.writer;
    for (let left = SLICE_ROWS; left > 0 && !grid.isFull; left--) {
      if (!cursor.next()) return false;
      const { time, row } = cursor;
      const source = replayer.admit(time, row, mayRepeat);
      if (source === undefined) continue;
      if (readsAfter) source.glue.apply();
      maker.write(time, row, source, grid);
      if (!readsAfter) source.glue.apply();
      this.rows++;
    }
    return true;
  }

  private async replaySlice(take: () => boolean): Promise<boolean> {
    const { replayer } = this;
    const startedMs = performance.now();
    const hasMore = take();
    replayer.sweepIfDue();
    this.engineMs += performance.now() - startedMs;
    await this.pause("replaying", replayer.events + replayer.duplicates, this.events.count);
    return hasMore;
  }

  private async pause(phase: Progress["phase"], rows: number, total: number): Promise<void> {
    this.options.onProgress?.({ phase, rows, fraction: rows / Math.max(1, total) });
    await (this.writer.grid.isFull ? this.writer.flush() : setImmediate());
    this.options.signal?.throwIfAborted();
  }
}
