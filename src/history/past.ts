/** The two places that events come from, behind one interface. */
import { FreshetError, quoteAll } from "../core/errors.js";
import type { EventRow } from "../engine/feeds.js";
import type { Retained } from "../storage/retained.js";
import type { Timeline } from "./timeline.js";

/** Events in order: `while (await fill()) while (next())`. */
export interface Cursor {
  readonly time: number;
  readonly row: EventRow;
  fill(): Promise<boolean>;
  next(): boolean;
}

/** The retained types that the pipeline has too, and notes on what is missing from them. */
export function retainedEvents(retained: Retained, declared: string[]): { names: string[]; notes: string[] } {
  const names = declared.filter((name) => retained.events.has(name));
  if (names.length === 0) {
    const reason = `the data directory retains none of ${quoteAll(declared)}; an event needs keep_events_for`;
    throw new FreshetError("not_retained", reason);
  }
  const notes = names.flatMap((name) => {
    const { completeFrom } = retained.events.get(name)!;
    const from = new Date(completeFrom).toISOString();
    return completeFrom > 0
      ? `${name} is retained from ${from}; features that reach further back differ from those served`
      : [];
  });
  return { names, notes };
}

export class TimelineCursor implements Cursor {
  private isFresh = true;

  constructor(private readonly timeline: Timeline) {}

  get time(): number {
    return this.timeline.time;
  }

  get row(): EventRow {
    return this.timeline.row;
  }

  async fill(): Promise<boolean> {
    const { isFresh } = this;
    this.isFresh = false;
    return isFresh;
  }

  next(): boolean {
    return this.timeline.next();
  }
}
