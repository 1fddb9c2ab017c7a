import { Format } from "../codec/frame.js";
import { FreshetError } from "../core/errors.js";
import { Kind } from "../core/value.js";
import { BUCKETS_PER_WINDOW } from "../operators/clock.js";
import type { Runtime } from "../operators/state.js";
import type { EventPlan } from "../pipeline/event.js";
import { type Expression, field, sourceField } from "../pipeline/expression.js";
import { compile, js } from "./codegen.js";
import { Decoder } from "./decoder.js";
import { Dedupe } from "./dedupe.js";
import type { EventRow } from "./feeds.js";
import { Field } from "./field.js";
import { generateGlue, type Glue } from "./glue.js";
import type { Keeper } from "./keeper.js";
import { Registers } from "./registers.js";
import type { Table } from "./table.js";

/** Text that is kept must be bounded. A field that is only tested or ignored may fill its request. */
export const KEY_BYTES_MAX = 4096;
export const VALUE_BYTES_MAX = 65_536;
/** A state that stores many values gets a lower limit for each, so that together they stay within this. */
export const STATE_VALUE_BYTES_MAX = 256 << 20;
const UNLIMITED = 2 ** 30;

function limitText(limits: Map<string, number>, expression: Expression, bytesMax: number): void {
  const name = sourceField(expression);
  if (name !== undefined) limits.set(name, Math.min(limits.get(name) ?? UNLIMITED, bytesMax));
}

/** An event type, and all that happens when one is pushed. */
export class Source {
  plan!: EventPlan;
  readonly registers: Registers;
  /** In the order of the plan. */
  fields: Field[] = [];
  tables: Table[] = [];
  glue!: Glue;
  dedupe: Dedupe | undefined = undefined;
  private tablesGlue!: Glue;
  private recorder: (() => void) | undefined = undefined;
  private json!: Decoder;
  private msgpack!: Decoder;
  private readonly runtime: Runtime;
  private readonly seed: Int32Array;

  constructor(runtime: Runtime, seed: Int32Array) {
    this.runtime = runtime;
    this.seed = seed;
    this.registers = new Registers(seed);
  }

  /** The registers of its fields. */
  row(): EventRow {
    const { plan, fields } = this;
    return {
      event: plan.name,
      fields: fields.map((each) => each.plan),
      values: fields.map(({ value }) => value),
    };
  }

  decoder(format: Format): Decoder {
    return format === Format.Json ? this.json : this.msgpack;
  }

  /** While memory is at its limit, refuses the event that has just been decoded if it could need more. */
  admit(): void {
    if (!this.runtime.heap.isScarce) return;
    const { dedupe } = this;
    const hasId = dedupe !== undefined && (dedupe.id.kind & Kind.Usable) !== 0;
    if (hasId && dedupe.find() >= 0) return;
    this.glue.evaluate();
    if ((!hasId || dedupe.entities.mayAdd) && !this.tables.some((table) => table.mayGrow())) return;
    throw new FreshetError("memory_limit", "the server is at its memory limit, and this event needs more", {
      status: 507,
    });
  }

  define(plan: EventPlan, tables: Table[], keeper?: Keeper): void {
    const { registers } = this;
    registers.forgetUses();
    const limits = new Map<string, number>();
    for (const table of tables) {
      for (const { expression } of table.plan.key) limitText(limits, expression, KEY_BYTES_MAX);
      for (const {
        state,
        plan: { inputs },
      } of table.blocks.flatMap((block) => block.states)) {
        const count = state.valuesMax * (state.scope.span === undefined ? 1 : BUCKETS_PER_WINDOW);
        const bytesMax = Math.min(VALUE_BYTES_MAX, Math.floor(STATE_VALUE_BYTES_MAX / count));
        for (const input of inputs) limitText(limits, input, bytesMax);
      }
    }
    const idField = plan.fields.get(plan.dedupeKey!);
    if (idField !== undefined) limitText(limits, field(idField.name, idField.type), KEY_BYTES_MAX);
    const fields = [...plan.fields.values()].map(
      (each) =>
        new Field(
          plan.name,
          each,
          registers.value(field(each.name, each.type)),
          limits.get(each.name) ?? UNLIMITED,
        ),
    );
    const id = fields.find((each) => each.plan.name === plan.dedupeKey)?.value;
    if (id !== this.dedupe?.id) this.dedupe = id && new Dedupe(id, this.runtime, this.seed);
    // An id is a duplicate while it is younger than the window.
    this.dedupe?.entities.setLife(plan.dedupeWindowMs - 1);
    this.plan = plan;
    this.fields = fields;
    this.tables = tables;
    this.setColdAfter(plan.coldAfterMs);
    this.json = new Decoder(plan.name, Format.Json, fields);
    this.msgpack = new Decoder(plan.name, Format.Msgpack, fields);
    this.tablesGlue = generateGlue(tables, registers, this.runtime.heap);
    this.recorder = keeper?.recorder(this.row(), this.runtime.clock);
    this.setFollower(undefined);
    registers.dropUnused();
  }

  setColdAfter(coldAfterMs: number): void {
    // A global table's one row is exempt from eviction.
    for (const { plan, entities } of this.tables)
      entities.setLife(plan.key.length === 0 ? Infinity : coldAfterMs);
  }

  /** `follower` runs after each event is applied. With neither it nor retention, the glue has nothing extra. */
  setFollower(follower: (() => void) | undefined): void {
    const { tablesGlue } = this;
    const calls = [tablesGlue.apply, this.recorder, follower].flatMap((step) => (step ? js`${step}();` : []));
    this.glue =
      calls.length === 1 ? tablesGlue : { ...tablesGlue, apply: compile(js`function apply() {\n${calls}}`) };
  }
}
