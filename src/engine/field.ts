import type { Reader } from "../codec/reader.js";
import { readValue } from "../codec/tree.js";
import { FreshetError, quote } from "../core/errors.js";
import { I64_MAX, I64_MIN, Kind, type Value } from "../core/value.js";
import type { FieldPlan } from "../pipeline/event.js";
import type { FieldType } from "../pipeline/expression.js";

const ANYTHING = Kind.Usable | Kind.NonFinite;
const UNTYPED = { accepts: ANYTHING, plain: ANYTHING & ~Kind.Float, expects: "a value" };

/** For each type: the kinds that it accepts, and those of them that need no further look. */
const TYPES: Record<FieldType, { accepts: number; plain: number; expects: string }> = {
  str: { accepts: Kind.Text, plain: Kind.Text, expects: "a string" },
  i64: { accepts: Kind.Number, plain: Kind.Int, expects: "a number" },
  f64: { accepts: Kind.Number, plain: Kind.Float, expects: "a number" },
  bool: { accepts: Kind.Bool, plain: Kind.Bool, expects: "true or false" },
  bytes: UNTYPED,
  datetime: UNTYPED,
  json: UNTYPED,
};

function describe({ kind }: Value): string {
  if (kind & Kind.Number) return "a number";
  if (kind === Kind.Json) return "a list or an object";
  return kind === Kind.Text ? "a string" : kind === Kind.Bool ? "a boolean" : "binary";
}

/** One field of an event: its register, and the rules for what it may hold. */
export class Field {
  readonly plan: FieldPlan;
  readonly value: Value;
  /** The longest text that it may hold. */
  readonly bytesMax: number;
  private readonly event: string;
  private readonly plainKinds: number;
  private readonly isFloat: boolean;

  constructor(event: string, plan: FieldPlan, value: Value, bytesMax: number) {
    this.event = event;
    this.plan = plan;
    this.value = value;
    this.bytesMax = bytesMax;
    this.plainKinds = TYPES[plan.type].plain | (plan.isOptional ? Kind.Null : 0);
    this.isFloat = plan.type === "f64";
  }

  /** Reads and checks the value at the reader's position. */
  read(reader: Reader): void {
    if (!reader.scalar(this.value)) readValue(reader, this.value);
    this.check();
  }

  /** Refuses the register's value, or brings a number to the declared kind. */
  check(): void {
    const { value } = this;
    if (value.kind & this.plainKinds && value.end - value.start <= this.bytesMax) return;
    if (this.isFloat && value.kind & Kind.Number) value.setFloat(value.num);
    else this.checkUnusual();
  }

  private checkUnusual(): void {
    const { value, plan, bytesMax } = this;
    if (value.kind === Kind.Null)
      return plan.isOptional ? undefined : this.refuse("is required, but absent or null");
    const { accepts, expects } = TYPES[plan.type];
    if (!(value.kind & accepts)) this.refuse(`must be ${expects}, not ${describe(value)}`);
    if (value.kind & Kind.Spanned && value.end - value.start > bytesMax) {
      this.refuse(
        `is longer than ${bytesMax} bytes, the limit for how the pipeline uses it`,
        "value_too_large",
      );
    }
    if (!(value.kind & (Kind.Long | Kind.Float)) || !Number.isInteger(value.num)) return;
    const fits = Math.abs(value.num) < 2 ** 63 || (value.bigInt() >= I64_MIN && value.bigInt() <= I64_MAX);
    if (!fits && plan.type === "i64") this.refuse("does not fit a signed 64-bit integer");
    if (!fits || value.kind === Kind.Long) return;
    if (Number.isSafeInteger(value.num)) value.setInt(value.num + 0);
    else value.setBigInt(value.bigInt());
  }

  private refuse(problem: string, code = "invalid_event"): never {
    throw new FreshetError(code, `${this.event}'s field ${quote(this.plan.name)} ${problem}`, {
      path: this.plan.name,
    });
  }
}
