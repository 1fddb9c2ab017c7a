import assert from "node:assert/strict";
import { Harness } from "../support/harness.js";
import { differingNames, show, type ExpectedRow } from "./expected.js";
import type { Scenario, Step } from "./generate/scenario.js";
import { Model } from "./model.js";
import type { KeyPart, Node } from "./nodes.js";

const isWrite = ({ kind }: Step) => kind === "register" || kind === "push" || kind === "batch";

/** Plays one scenario on the model and on the engine, and throws at their first disagreement. */
class Comparison {
  private readonly model = new Model();
  private readonly engine: Harness;
  /** Gets the same writes, but no read, sweep or restart between them. It must end up bit for bit the same. */
  private readonly undisturbed: Harness;
  private nodes: Node[] = [];

  constructor(format: Scenario["format"]) {
    this.engine = new Harness({ format });
    this.undisturbed = new Harness({ format });
  }

  play(step: Step, writesAreOver: boolean): void {
    for (const clocked of [this.model, this.engine, this.undisturbed]) clocked.at(step.at);
    switch (step.kind) {
      case "register":
        return this.register(step.nodes);
      case "push":
        return this.push(step);
      case "batch":
        for (const fields of step.bodies) this.model.push(step.event, fields);
        for (const engine of [this.engine, this.undisturbed]) engine.pushBatch(step.event, step.bodies);
        return;
      case "read":
        return this.readEverything(writesAreOver);
      case "sweep":
        this.engine.sweep();
        return assert.equal(
          this.engine.stats().entities,
          this.model.entityCount(),
          "rows left after a sweep",
        );
      case "restart":
        this.engine.restart();
    }
  }

  /** Dropping every table must give back every byte that their states took. */
  checkForLeaks(): void {
    const unused = { kind: "event", name: "Unused", schema: { fields: { x: "str" } } };
    this.engine.register({ nodes: [unused], force: true });
    this.engine.sweep();
    const { entities, heapBytes } = this.engine.stats();
    assert.deepEqual(
      { entities, heapBytes },
      { entities: 0, heapBytes: 0 },
      "left after dropping every table",
    );
  }

  private register(nodes: Node[]): void {
    this.nodes = nodes;
    const { reset } = this.model.register({ nodes });
    const force = reset.length > 0;
    if (force)
      assert.throws(
        () => this.engine.register({ nodes }),
        { code: "force_required" },
        `loses ${show(reset)}`,
      );
    const reply = this.engine.register({ nodes, force });
    assert.deepEqual(((reply.reset ?? []) as string[]).toSorted(), reset, "features named as reset");
    this.undisturbed.register({ nodes, force });
  }

  private push({ event, fields, get, read }: Step & { kind: "push" }): void {
    const expected = this.model.push(event, fields, { get, read });
    const ack = this.engine.push(event, fields, { get, read });
    this.undisturbed.push(event, fields);
    assert.equal(ack.idempotent_replay, expected.idempotent_replay, "idempotent_replay");
    for (const [table, row] of Object.entries(expected.features))
      this.compare(table, row, ack.features[table]);
  }

  private readEverything(writesAreOver: boolean): void {
    for (const [name, table] of this.model.tables) {
      for (const parts of table.keys()) {
        const key = parts.length > 1 ? parts : (parts[0] ?? "");
        const row = this.engine.get(name, key);
        this.compare(name, this.model.get(name, parts), row, parts);
        if (writesAreOver)
          assert.deepEqual(row, this.undisturbed.get(name, key), "a read, sweep or restart left a mark");
      }
    }
  }

  private compare(
    name: string,
    expected: ExpectedRow,
    actual: Record<string, unknown>,
    key?: KeyPart[],
  ): void {
    const [feature, ...others] = differingNames(expected, actual);
    if (feature === undefined) return;
    const table = this.model.tables.get(name)!;
    const chain = this.nodes.flatMap((node) =>
      node.kind === "derivation" ? node.ops!.filter((op) => op.op !== "group_by") : [],
    );
    assert.fail(
      [
        `${name}.${feature} of ${show(key ?? "the pushed key")}: ${show(table.features.get(feature)?.node)}`,
        `expected ${show(expected[feature])}`,
        `got      ${show(actual[feature])}`,
        `latest events: ${show(key && table.samplesOf(key, feature).slice(-12))}`,
        `chain ops: ${show(chain)}`,
        `also wrong: ${show(others)}`,
      ].join("\n"),
    );
  }
}

/** Fails, naming the seed and the step, unless the engine agrees with the model all through a scenario. */
export function checkScenario(seed: number, { format, steps }: Scenario): void {
  const comparison = new Comparison(format);
  const lastWrite = steps.findLastIndex(isWrite);
  let place = "";
  try {
    for (const [index, step] of steps.entries()) {
      place = `step ${index}, ${step.kind} at ${step.at}`;
      comparison.play(step, index > lastWrite);
    }
    place = "the end";
    comparison.checkForLeaks();
  } catch (error) {
    (error as Error).message = `FRESHET_TEST_SEED=${seed} (${format}), ${place}: ${(error as Error).message}`;
    throw error;
  }
}
