/** Pushes an event, and reads the rows that it reaches just before and just after. */
import { Format, Opcode } from "../../codec/frame.js";
import { JsonReader } from "../../codec/json-reader.js";
import { encodeJson } from "../../codec/tree.js";
import { Value } from "../../core/value.js";
import type { Engine } from "../../engine/engine.js";
import { Access } from "../access.js";
import { call } from "../call.js";
import type { Effect, Row, Tried } from "./api.js";
import type { Context } from "./context.js";
import { partsOf } from "./keys.js";

type Target = Omit<Effect, "before" | "after">;

interface Ack {
  idempotent_replay: boolean;
  features?: Record<string, Row> | null;
}

/** Keys may be computed, so the engine evaluates the event. That changes no state. */
function targetsOf({ registry }: Engine, event: string, data: unknown): Target[] {
  const source = registry.sources.get(event);
  if (source === undefined) return [];
  try {
    source.decoder(Format.Json).decode(new JsonReader().reset(encodeJson(data)));
  } catch {
    // The push refuses it too, and says why.
    return [];
  }
  source.glue.evaluate();
  const span = new Value();
  return source.tables.map(({ plan, key }) => {
    const isFilteredOut = plan.filter !== undefined && !source.registers.value(plan.filter).isTrue;
    key.span(span);
    return {
      table: plan.name,
      key: isFilteredOut || key.length < 0 ? null : partsOf(span, plan.key.length),
      isFilteredOut,
    };
  });
}

export async function tryEvent({ commands, access }: Context, event: string, data: unknown): Promise<Tried> {
  if (!(access & Access.Read)) {
    const ack = (await call(commands, Opcode.Push, { event, data }, access)) as unknown as Ack;
    return { isDuplicate: ack.idempotent_replay };
  }
  const targets = targetsOf(commands.engine, event, data);
  const requests = targets.filter(({ key }) => key !== null).map(({ table, key }) => ({ table, key }));
  const get = requests.map(({ table }) => table);
  // Both start before either is awaited, so on a single server no other event comes between them.
  const [before, ack] = (await Promise.all([
    // The push goes ahead even if the rows are too large to read.
    call(commands, Opcode.BatchGet, { requests, fill: true }, access).catch(() => undefined),
    call(commands, Opcode.Push, { event, data, get, fill: true }, access),
  ])) as unknown as [{ results: Row[] } | undefined, Ack];
  const { idempotent_replay: isDuplicate, features } = ack;
  if (before === undefined || features === null) return { isDuplicate };
  const effects = targets.map((target) =>
    target.key === null
      ? { ...target, before: {}, after: {} }
      : { ...target, before: before.results[get.indexOf(target.table)], after: features![target.table] },
  );
  return { isDuplicate, effects };
}
