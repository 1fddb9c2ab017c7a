/** The reply that describes the pipeline. A large one takes long, so it is made in slices, once for each plan. */
import { JsonWriter } from "../../codec/json-writer.js";
import { Sink } from "../../codec/sink.js";
import { writeTree } from "../../codec/tree.js";
import { Label } from "../../core/output.js";
import type { Plan } from "../../pipeline/plan.js";
import { Pacer } from "../../storage/pacer.js";
import type { Commands } from "../commands.js";
import { describeNodes } from "./nodes.js";

const replies = new WeakMap<Plan, Promise<Uint8Array>>();

async function encode(commands: Commands, plan: Plan): Promise<Uint8Array> {
  const out = new JsonWriter(new Sink());
  const pacer = new Pacer();
  out.beginMap();
  out.label(new Label("nodes"));
  out.beginList();
  for (const node of describeNodes(commands.engine)) {
    writeTree(out, node);
    if (pacer.isDue) await pacer.rest();
    // A registration changes tables in place, so the rest would not match what is written.
    if (commands.engine.registry.plan !== plan) return encodedPipeline(commands);
  }
  out.endList();
  out.endMap();
  return out.sink.written();
}

export function encodedPipeline(commands: Commands): Promise<Uint8Array> {
  const { plan } = commands.engine.registry;
  if (!replies.has(plan)) replies.set(plan, encode(commands, plan));
  return replies.get(plan)!;
}
