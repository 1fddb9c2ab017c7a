import { FreshetError } from "../core/errors.js";
import { Feeds } from "../engine/feeds.js";
import type { Registry } from "../engine/registry.js";
import type { Source } from "../engine/source.js";
import type { EventCursor } from "./event-cursor.js";
import type { EventStream, Life } from "./event-stream.js";

export const notRetained = (reason: string): FreshetError =>
  new FreshetError("not_retained", reason, { status: 409 });

/** Takes a registry of its own through the past: the events, their times, and each change of `cold_after`. */
export class Replay {
  private readonly registry: Registry;
  private readonly feeds: Feeds;
  /** Those still to come, latest first. */
  private readonly lives: (Life & { source: Source })[];

  constructor(registry: Registry, streams: EventStream[]) {
    this.registry = registry;
    this.feeds = new Feeds(registry);
    this.lives = streams
      .flatMap(({ event, lives }) => lives.map((life) => ({ ...life, source: registry.sources.get(event)! })))
      .sort((a, b) => b.ordinal - a.ordinal);
  }

  /** Evaluates the cursor's event at its time, ready to apply. Undefined if this pipeline would refuse it. */
  evaluate({ row, time, ordinal }: EventCursor): Source | undefined {
    this.moveTo(time, ordinal);
    const source = this.feeds.load(row);
    source?.glue.evaluate();
    return source;
  }

  moveTo(time: number, ordinal = Infinity): void {
    const { lives } = this;
    const { clock } = this.registry.runtime;
    while (lives.length > 0 && lives.at(-1)!.ordinal < ordinal && lives.at(-1)!.time <= time) {
      const life = lives.pop()!;
      clock.moveTo(life.time);
      life.source.setColdAfter(life.coldAfterMs ?? Infinity);
    }
    clock.moveTo(time);
  }
}

/** `cursor.fill`, with a failure of the disk as an error for the client. */
export function fillOrRefuse(cursor: EventCursor, mebibytes?: number): Promise<boolean> {
  return cursor.fill(mebibytes).catch((error: Error) => {
    if (error instanceof FreshetError) throw error;
    throw new FreshetError("read_failed", `reading retained events failed: ${error.message}`, {
      status: 503,
    });
  });
}
