import type { Engine } from "../../engine/engine.js";
import type { Table } from "../../engine/table.js";
import type { DerivationNode } from "../../pipeline/payload.js";
import { type Declared, definitionText } from "../../pipeline/plan.js";
import type { FeatureInfo, NodeInfo } from "./api.js";
import { describeFeature, describeSettings, describeStep } from "./words.js";

/** A state can have thousands of readers, and a list for each of them would be their square. */
const NAMED_SHARERS_MAX = 8;

function featuresOf({ plan, blocks }: Table, node: DerivationNode): FeatureInfo[] {
  const specs = node.agg ?? node.ops.find((op) => op.op === "group_by")!.agg;
  const states = blocks.flatMap((block) => block.states);
  const readers = new Map(states.flatMap(({ features }) => features.map((name) => [name, features])));
  return [...plan.features].map(([name, feature]) => ({
    name,
    op: feature.operator.name,
    type: feature.type,
    words: describeFeature(feature, specs.get(name)!),
    sharesWith: readers
      .get(name)!
      .slice(0, NAMED_SHARERS_MAX)
      .filter((other) => other !== name),
  }));
}

/** The pipeline as the console shows it, upstreams first. */
export function* describeNodes({ registry: { plan, tables } }: Engine): Generator<NodeInfo> {
  const chains = new Map<string, string[]>();
  const describe = (name: string, { node }: Declared): NodeInfo => {
    if (node.kind === "event") {
      const event = plan.events.get(name)!;
      const [fields, isRetained] = [[...event.fields.values()], event.keepEventsForMs > 0];
      return { kind: "event", name, fields, isRetained, settings: describeSettings(event) };
    }
    const [upstream] = node.upstreams!;
    // The Python client's nodes repeat their upstream's ops, which run only once.
    const [earlier, own] = [chains.get(upstream) ?? [], node.ops.map(definitionText)];
    const repeated = earlier.every((op, index) => op === own[index]) ? earlier.length : 0;
    chains.set(name, [...earlier, ...own.slice(repeated)]);
    const steps = node.ops.slice(repeated).flatMap((op) => (op.op === "group_by" ? [] : [describeStep(op)]));
    const derived = { name, upstream, steps };
    const table = tables.get(name);
    if (table === undefined) return { kind: "derived", ...derived };
    const key = table.plan.key.map((column) => ({ name: column.name, type: column.expression.type }));
    return { kind: "table", ...derived, event: table.plan.event, key, features: featuresOf(table, node) };
  };
  for (const [name, declared] of plan.nodes) yield describe(name, declared);
}
