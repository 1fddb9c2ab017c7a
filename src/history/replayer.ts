import { Opcode } from "../codec/frame.js";
import { encodeJson } from "../codec/tree.js";
import { type EventRow, Feeds } from "../engine/feeds.js";
import type { Source } from "../engine/source.js";
import { newEngine } from "../storage/recovery.js";
import { requestFrame } from "../engine/command.js";

/** A sweep visits every row, so one is worth it only after this many events for each. */
const EVENTS_PER_SWEPT_ROW = 4;

/** Takes an engine through history, by the steps that a push takes once it is decoded. */
export class Replayer {
  events = 0;
  duplicates = 0;
  /** Retained events with a text that is too long for how this pipeline uses it. */
  refused = 0;
  private readonly feeds: Feeds;
  private sweepAt = 0;

  /** Registers the pipeline on an empty engine. */
  constructor(
    nodes: readonly unknown[],
    readonly engine = newEngine(),
  ) {
    const frame = requestFrame(Opcode.Register, encodeJson({ nodes }));
    engine.apply(frame, 0, frame.length);
    this.feeds = new Feeds(engine.registry);
  }

  /**
   * Evaluates the event at its time, and returns its source for `glue.apply`; undefined if it is to be left out.
   * Retained events need no `dedupes`, since a server keeps no duplicate.
   */
  admit(time: number, row: EventRow, dedupes: boolean): Source | undefined {
    const { engine } = this;
    if (time !== engine.now) engine.moveTo(time);
    const source = this.feeds.load(row);
    if (source === undefined) this.refused++;
    else if (dedupes && source.dedupe !== undefined && source.dedupe.claim(engine.sequence + 1) !== 0)
      this.duplicates++;
    else {
      engine.sequence++;
      this.events++;
      source.glue.evaluate();
      return source;
    }
    return undefined;
  }

  /** Frees expired entities, ids and buckets now and then, so that memory follows what is live. */
  sweepIfDue(): void {
    if (this.events < this.sweepAt) return;
    const rows = this.sweep();
    this.sweepAt = this.events + EVENTS_PER_SWEPT_ROW * rows;
  }

  /** Returns how many rows are left. */
  sweep(): number {
    const { registry, now } = this.engine;
    registry.startSweeps(now);
    while (registry.sweep(now, Infinity));
    return registry.stores.reduce((sum, { size }) => sum + size, 0);
  }
}
