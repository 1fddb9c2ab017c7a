import { expect, test } from "vitest";
import { seeds } from "../model/index.js";
import { simulate } from "./simulation.js";

const TROUBLE = [
  ...["push", "batch", "register", "erase", "reset"].map((kind) => `${kind} in a snapshot`),
  ...["write .log", "sync .log", "write .snapshot.tmp", "rename .snapshot", "remove .log", "rename .log"].map(
    (step) => `crash in serving: ${step}`,
  ),
  ...["read .snapshot", "read .log", "truncate .log", "sync .log"].map(
    (step) => `crash in recovery: ${step}`,
  ),
  "log.torn_tail",
  "log.failed",
  "snapshot.failed",
  "lost an unacknowledged command",
  "purged an erasure",
  ...["write .events", "sync .events", "rename .events", "remove .events"].map(
    (step) => `crash in serving: ${step}`,
  ),
  ...["push", "erase"].flatMap((kind) => [`${kind} while replaying`, `${kind} while following`]),
  "crash while replaying",
  "crash while following",
  "backfill done",
  "backfill backfill_cancelled",
  "backfill snapshot_failed",
];

// FRESHET_TEST_RUNS=50 makes it 10,000 seeds.
test(
  "whatever crashes, the state is the model's for a prefix with every acknowledged command",
  { timeout: 0 },
  async () => {
    const seen = new Set();
    for (const seed of seeds(200)) await simulate(seed, seen);
    // A snapshot that is published is whole, so a crash alone never causes a fallback.
    expect(seen).not.toContain("snapshot.damaged");
    expect(seen).not.toContain("events.lost");
    if (seeds(200).length >= 200) expect(TROUBLE.filter((kind) => !seen.has(kind))).toEqual([]);
  },
);

test.for(["sync", "syncDirectory"])(
  "the simulation catches a disk whose %s does nothing",
  async (operation) => {
    const run = async () => {
      for (let seed = 1; seed <= 20; seed++) await simulate(seed, new Set(), operation);
    };
    await expect(run()).rejects.toThrow(/were acknowledged, and \d+ recovered|is damaged/);
  },
);
