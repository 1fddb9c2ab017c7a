import type { Runtime } from "../operators/state.js";
import type { EventPlan } from "../pipeline/event.js";
import { type Expression, field } from "../pipeline/expression.js";
import { Decoder, Field } from "./decoder.js";
import { Dedupe } from "./dedupe.js";
import { generateGlue, type Glue } from "./glue.js";
import { Registers } from "./registers.js";
import type { Table } from "./table.js";

/** Text that is kept must be bounded. A field that is only tested or ignored may fill its request. */
export const KEY_BYTES_MAX = 4096;
export const VALUE_BYTES_MAX = 65_536;
const UNLIMITED = 2 ** 30;

/** Lowers the limit of each field whose text can come out of `expression` as it is. */
function limitText(limits: Map<string, number>, expression: Expression, bytesMax: number): void {
  while (
    expression.kind === "operation" &&
    (expression.operation === "fillna" || expression.operation === "str")
  ) {
    [expression] = expression.operands;
  }
  if (expression.kind === "field")
    limits.set(expression.name, Math.min(limits.get(expression.name) ?? UNLIMITED, bytesMax));
}

/** An event type, and all that happens when one is pushed. */
export class Source {
  plan!: EventPlan;
  readonly registers: Registers;
  tables: Table[] = [];
  decoder!: Decoder;
  glue!: Glue;
  dedupe: Dedupe | undefined = undefined;
  private readonly runtime: Runtime;
  private readonly seed: Int32Array;

  constructor(runtime: Runtime, seed: Int32Array) {
    this.runtime = runtime;
    this.seed = seed;
    this.registers = new Registers(seed);
  }

  define(plan: EventPlan, tables: Table[]): void {
    const { registers } = this;
    const limits = new Map<string, number>();
    for (const table of tables) {
      for (const { expression } of table.plan.key) limitText(limits, expression, KEY_BYTES_MAX);
      for (const { state } of table.plan.features.values()) {
        for (const input of state.inputs) limitText(limits, input, VALUE_BYTES_MAX);
      }
      // A global table's one row is exempt from eviction.
      table.entities.setLife(table.plan.key.length === 0 ? Infinity : plan.coldAfterMs);
    }
    if (plan.dedupeKey !== undefined) limits.set(plan.dedupeKey, KEY_BYTES_MAX);
    const fields = [...plan.fields.values()].map(
      (each) =>
        new Field(each, registers.value(field(each.name, each.type)), limits.get(each.name) ?? UNLIMITED),
    );
    const id = fields.find((each) => each.plan.name === plan.dedupeKey)?.value;
    if (id !== this.dedupe?.id) this.dedupe = id && new Dedupe(id, this.runtime, this.seed);
    // An id is a duplicate while it is younger than the window.
    this.dedupe?.entities.setLife(plan.dedupeWindowMs - 1);
    this.plan = plan;
    this.tables = tables;
    this.decoder = new Decoder(plan.name, fields);
    this.glue = generateGlue(tables, registers);
  }
}
