import { Format } from "../codec/frame.js";
import { Names } from "../codec/names.js";
import { type Reader, Shape } from "../codec/reader.js";
import { readValue } from "../codec/tree.js";
import { FreshetError, quote, quoteAll } from "../core/errors.js";
import { Literal } from "../core/literal.js";
import { I64_MAX, I64_MIN, Kind, Value } from "../core/value.js";
import type { FieldPlan } from "../pipeline/event.js";
import type { FieldType } from "../pipeline/expression.js";

const ANYTHING = Kind.Usable | Kind.NonFinite;

/** For each type: the kinds that it accepts, and those of them that need no further look. */
const TYPES: Record<FieldType, { accepts: number; plain: number; expects: string }> = {
  str: { accepts: Kind.Text, plain: Kind.Text, expects: "a string" },
  i64: { accepts: Kind.Number, plain: Kind.Int, expects: "a number" },
  f64: { accepts: Kind.Number, plain: Kind.Float, expects: "a number" },
  bool: { accepts: Kind.Bool, plain: Kind.Bool, expects: "true or false" },
  bytes: { accepts: ANYTHING, plain: ANYTHING & ~Kind.Float, expects: "a value" },
  datetime: { accepts: ANYTHING, plain: ANYTHING & ~Kind.Float, expects: "a value" },
  json: { accepts: ANYTHING, plain: ANYTHING & ~Kind.Float, expects: "a value" },
};

function describe({ kind }: Value): string {
  if (kind & Kind.Number) return "a number";
  if (kind === Kind.Json) return "a list or an object";
  return kind === Kind.Text ? "a string" : kind === Kind.Bool ? "a boolean" : "binary";
}

/** A guess at the field that comes next, and at the bytes before its value, such as `, "amount": `. */
class Guess {
  field: Field | undefined = undefined;
  readonly lead = new Literal();
}

const LEAD_BYTES_MAX = 256;

export class Field {
  readonly plan: FieldPlan;
  readonly value: Value;
  readonly plainKinds: number;
  /** The longest text that it may hold. */
  readonly bytesMax: number;
  readonly afterInJson = new Guess();
  readonly afterInMsgpack = new Guess();

  constructor(plan: FieldPlan, value: Value, bytesMax: number) {
    this.plan = plan;
    this.value = value;
    this.plainKinds = TYPES[plan.type].plain | (plan.isOptional ? Kind.Null : 0);
    this.bytesMax = bytesMax;
  }
}

/**
 * Reads an event's fields into their registers, in any order and spacing.
 *
 * A producer nearly always writes the same bytes between one value and the next. The decoder remembers them,
 * and one comparison then replaces scanning the punctuation, scanning the name and looking it up.
 */
export class Decoder {
  private readonly event: string;
  private readonly fields: Field[];
  private readonly byName: Names<Field>;
  private readonly firstInJson = new Guess();
  private readonly firstInMsgpack = new Guess();
  private readonly name = new Value();

  constructor(event: string, fields: Field[]) {
    this.event = event;
    this.fields = fields;
    this.byName = new Names(fields.map((field) => [field.plan.name, field]));
  }

  /** Decodes and checks the object at the reader's position. Of a repeated field the last wins. */
  decode(reader: Reader): void {
    if (reader.shape() !== Shape.Map)
      throw new FreshetError("invalid_event", "an event's fields must be an object");
    const { fields } = this;
    for (let index = 0; index < fields.length; index++) fields[index].value.setNull();
    const isJson = reader.format === Format.Json;
    let guess = isJson ? this.firstInJson : this.firstInMsgpack;
    for (let left = reader.open(); left !== 0; left--) {
      let { field } = guess;
      if (field === undefined || !reader.skipLiteral(guess.lead)) {
        const start = reader.at;
        if (!reader.nextMember(left)) break;
        field = this.findField(reader, guess, start);
      }
      if (!reader.scalar(field.value)) readValue(reader, field.value);
      guess = isJson ? field.afterInJson : field.afterInMsgpack;
    }
    for (let index = 0; index < fields.length; index++) {
      const { value, plainKinds, bytesMax } = fields[index];
      if (!(value.kind & plainKinds) || value.end - value.start > bytesMax) this.check(fields[index]);
    }
  }

  private findField(reader: Reader, guess: Guess, leadStart: number): Field {
    reader.key(this.name);
    const field = this.byName.get(this.name) ?? this.refuseUnknown(this.name.string());
    if (reader.at - leadStart <= LEAD_BYTES_MAX) {
      guess.field = field;
      guess.lead.set(reader.bytes, leadStart, reader.at);
    }
    return field;
  }

  private refuseUnknown(name: string): never {
    const isTime = name === "event_time" || name === "event_time_ms";
    const known = quoteAll(this.fields.map((field) => field.plan.name));
    const advice = isTime ? "an event's time is when it arrives" : `its fields are ${known}`;
    const code = isTime ? "unknown_field_event_time_v0" : "unknown_field_v0";
    throw new FreshetError(code, `${this.event} has no field ${quote(name)}; ${advice}`, { path: name });
  }

  private refuse({ plan }: Field, problem: string, code = "invalid_event"): never {
    throw new FreshetError(code, `${this.event}'s field ${quote(plan.name)} ${problem}`, { path: plan.name });
  }

  /** Refuses the field's value, or brings a number to the field's declared kind. */
  private check(field: Field): void {
    const { value, plan, bytesMax } = field;
    if (plan.type === "f64" && value.kind & Kind.Number) return value.setFloat(value.num);
    if (value.kind === Kind.Null)
      return plan.isOptional ? undefined : this.refuse(field, "is required, but absent or null");
    const { accepts, expects } = TYPES[plan.type];
    if (!(value.kind & accepts)) this.refuse(field, `must be ${expects}, not ${describe(value)}`);
    if (value.kind & Kind.Spanned && value.end - value.start > bytesMax) {
      this.refuse(
        field,
        `is longer than ${bytesMax} bytes, the limit for how the pipeline uses it`,
        "value_too_large",
      );
    }
    if (!(value.kind & (Kind.Long | Kind.Float)) || !Number.isInteger(value.num)) return;
    const fits = Math.abs(value.num) < 2 ** 63 || (value.bigInt() >= I64_MIN && value.bigInt() <= I64_MAX);
    if (!fits && plan.type === "i64") this.refuse(field, "does not fit a signed 64-bit integer");
    if (!fits || value.kind === Kind.Long) return;
    if (Number.isSafeInteger(value.num)) value.setInt(value.num + 0);
    else value.setBigInt(value.bigInt());
  }
}
