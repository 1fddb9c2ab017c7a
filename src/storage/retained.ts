import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Plan } from "../pipeline/plan.js";
import { rawNodesOf } from "../pipeline/registration.js";
import { DataDirectory, type DataPaths, Series } from "./directory.js";
import { localDisk } from "./disk.js";
import { EventCursor } from "./event-cursor.js";
import { pin } from "./pinned.js";
import { pinningDisk } from "./reclaim.js";
import { recover } from "./recovery.js";
import { silent } from "./reporter.js";

export interface Retained {
  /** The registered pipeline. */
  nodes: unknown[];
  plan: Plan;
  /** The latest arrival time, as of which events have expired. */
  now: number;
  /** For each retained type: at most how many events it has, and from when none is missing (0 if none ever was). */
  events: Map<string, { count: number; completeFrom: number }>;
  /** The events of these types, or of all, in their original order. */
  cursor(names?: string[]): EventCursor;
  close(): Promise<void>;
}

/**
 * Opens the retained events of a data directory, whether or not a server is using it, and changes nothing there.
 * The latest events are only in the log, so it recovers in memory, and keeps those in a temporary directory.
 */
export async function openRetained(paths: DataPaths): Promise<Retained> {
  const pinned = await pin(new DataDirectory(pinningDisk, paths));
  let scratch: string | undefined;
  const close = async () => {
    await pinned.close();
    if (scratch !== undefined) await rm(scratch, { recursive: true, force: true });
  };
  try {
    scratch = await mkdtemp(join(tmpdir(), "freshet-events-"));
    const newFiles = new Series(localDisk, scratch, ".events");
    const { engine, events } = await recover(pinned.directory, silent, { newFiles });
    await events.flush();
    const { changedAt: now, registry } = engine;
    const { plan } = registry;
    const streams = [...events.streams.values()];
    return {
      nodes: rawNodesOf(plan),
      plan,
      now,
      events: new Map(
        streams.map((stream) => [
          stream.event,
          { count: stream.count, completeFrom: stream.completeFrom(now) },
        ]),
      ),
      cursor: (names) =>
        new EventCursor(
          streams.filter(({ event }) => names?.includes(event) ?? true),
          { now, through: events.ordinal },
        ),
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}
