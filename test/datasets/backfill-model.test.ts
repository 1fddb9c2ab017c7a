import assert from "node:assert/strict";
import { setImmediate } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { Absorption } from "../../src/engine/absorption.js";
import { Random, randomScenario, rowDifferences, seeds } from "../model/index.js";
import { Player, wireKey, withRetention } from "../storage/player.js";
import { Harness } from "../support/harness.js";

/** Explains a random entity at a random time, and compares that with the model over the same events. */
async function compareExplanation({ client, history, random, seen }, now) {
  const { model, past, nodes } = history;
  const [name, table] = random.pick([...model.tables]);
  const [key, event] = [random.pick(table.keys()), table.source.name];
  if (key === undefined) return;
  const at = random.pick([undefined, random.pick(past.records)?.at]);
  const explaining = client.explain(name, wireKey(key), { at, limit: 5 });
  if (!past.streams.has(event) || at < past.horizon(event, now))
    return assert.rejects(explaining, { code: "not_retained" });
  const reply = await explaining;
  const rowFrom = (horizon, features?) => {
    const replayed = past.replay(nodes, new Map([[event, horizon]]), { until: at });
    return replayed.at(at ?? now).get(name, key, { fill: true, features });
  };
  assert.deepEqual(rowDifferences(rowFrom(past.horizon(event, now)), reply.features), [], "explained");
  // What it calls complete must not depend on the events that have expired.
  const complete = Object.keys(reply.features).filter((feature) => !reply.incomplete.includes(feature));
  const claimed = Object.fromEntries(complete.map((feature) => [feature, reply.features[feature]]));
  assert.deepEqual(rowDifferences(rowFrom(0, complete), claimed), [], "called complete");
  assert.equal(reply.events.length, Math.min(5, reply.event_count));
  if (reply.retained_from !== null && complete.length > 0) seen.add("complete despite a gap");
  if (!reply.complete) seen.add("incomplete");
}

async function play(seed, options, seen) {
  const random = new Random(seed);
  const { format, steps } = randomScenario(seed, { coldAfter: true, dedupe: true, changes: 8, ...options });
  const client = new Harness({ format, retains: {} });
  const player = new Player(client, random, seen);
  const turn = () => setImmediate().then(() => player.watchBackfill());
  for (const step of withRetention(random, steps)) {
    client.at(step.at);
    player.play(step);
    // The model erases by a column's own name only.
    if (!options.chainLengthMax && random.chance(0.08)) player.erase(step.at);
    if (player.backfill === undefined && random.chance(0.05)) await compareExplanation(player, step.at);
    if (player.backfill !== undefined && random.chance(0.4)) await turn();
  }
  while (player.backfill !== undefined) await turn();
  player.compare(steps.at(-1).at);
  await player.compareRetained(steps.at(-1).at);

  client.register({
    nodes: [{ kind: "event", name: "Unused", schema: { fields: { x: "str" } } }],
    force: true,
  });
  client.sweep();
  assert.equal(client.engine.registry.usedBytes, 0, "bytes left after dropping every table");
}

test.for([
  ["every operator", 30, { tables: 2, featuresPerTable: 20, steps: 120 }],
  ["chains and computed keys", 30, { tables: 3, featuresPerTable: 4, chainLengthMax: 3, steps: 120 }],
])("backfills and explanations equal the model's, with %s", { timeout: 0 }, async ([, count, options]) => {
  // Each reading is a millisecond on, which ends any slice, so commands land in every phase.
  let elapsedMs = 0;
  performance.now = () => ++elapsedMs;
  const step = Reflect.get(Absorption.prototype, "step");
  const slow = vi.spyOn(Absorption.prototype, "step").mockImplementation(function () {
    return step.call(this, 1);
  });
  onTestFinished(() => {
    delete performance.now;
    slow.mockRestore();
  });
  const seen = new Set();
  for (const seed of seeds(count)) {
    await play(seed, options, seen).catch((error) => {
      throw new Error(`FRESHET_TEST_SEED=${seed}: ${error.message}`, { cause: error });
    });
  }
  const wanted = ["backfill done", "push while replaying", "push while moving", "incomplete"];
  if (seeds(count).length >= count) expect(wanted.filter((kind) => !seen.has(kind))).toEqual([]);
});
