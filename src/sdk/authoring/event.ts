import { quote } from "../../core/errors.js";
import { Field, type Pushed } from "./field.js";
import { type Declaration, type EventNode, NODES } from "./nodes.js";
import { checkOptions, describe, type Duration, durationMs, mapValues } from "./options.js";
import { type Plain, Stream, typeOfField } from "./stream.js";

type Fields = Record<string, Field>;
type SchemaOf<F extends Fields> = { [Name in keyof F]: F[Name]["type"] } & {};

type Body<F extends Fields> = Plain<
  { [Name in keyof F as F[Name]["isOptional"] extends false ? Name : never]: Pushed[F[Name]["type"]] } & {
    [Name in keyof F as F[Name]["isOptional"] extends false ? never : Name]?:
      | Pushed[F[Name]["type"]]
      | null
      | undefined;
  }
>;

export interface EventOptions<FieldName extends string = string> {
  /** A push that repeats this field's value changes nothing, which also lets the client retry it. */
  dedupeKey?: FieldName;
  /** How long a `dedupeKey` value is remembered; a day unless given. */
  dedupeWindow?: Duration;
  /** An entity that has had no event for this long is forgotten. */
  coldAfter?: Duration;
  /**
   * How long the events themselves are retained, for backfill, explain and training sets. Leaving it out keeps what
   * is registered; 0 ends retention. That, or a shorter time, needs `force`.
   */
  keepEventsFor?: Duration | "forever" | 0;
}

/** A kind of event that can be pushed. Made by {@link event}. */
export class EventType<Name extends string, F extends Fields>
  extends Stream<Name, SchemaOf<F>>
  implements Declaration
{
  readonly name: Name;
  readonly fields: F;
  readonly [NODES]: readonly EventNode[];

  constructor(node: EventNode<Name>, fields: F) {
    super(node, mapValues(fields, (field) => field.type) as SchemaOf<F>);
    this.name = node.name;
    this.fields = fields;
    this[NODES] = [node];
  }
}

/** Any event made by {@link event}. */
export interface AnyEvent extends Declaration {
  readonly fields: Fields;
  readonly source: EventNode;
}

/**
 * What a push of this event takes.
 * @example function record(payment: bv.BodyOf<typeof Payment>) {}
 */
export type BodyOf<Event extends AnyEvent | string> = Event extends AnyEvent
  ? Body<Event["fields"]>
  : Record<string, unknown>;

/**
 * Declares a kind of event.
 * @example
 * const Payment = bv.event(
 *   "Payment",
 *   { payment_id: bv.str(), user_id: bv.str(), amount: bv.f64(), coupon: bv.str().optional() },
 *   { dedupeKey: "payment_id", coldAfter: "90d" },
 * );
 */
export function event<Name extends string, F extends Fields>(
  name: Name,
  fields: F,
  options: EventOptions<keyof F & string> = {},
): EventType<Name, F> {
  checkOptions(name, options, ["dedupeKey", "dedupeWindow", "coldAfter", "keepEventsFor"]);
  const types = mapValues(fields, (field, fieldName) => {
    if (field instanceof Field) return field.type === "bigint" ? "i64" : field.type;
    throw new TypeError(
      `${name} needs a type such as bv.str() for ${quote(fieldName)}; got ${describe(field)}`,
    );
  });
  const ms = (option: Exclude<keyof EventOptions, "dedupeKey">) =>
    options[option] === undefined ? undefined : durationMs(`${option} of ${name}`, options[option]);
  const node: EventNode<Name> = {
    kind: "event",
    name,
    schema: { fields: types, optional_fields: Object.keys(fields).filter((key) => fields[key].isOptional) },
    dedupe_key: options.dedupeKey,
    dedupe_window_ms: ms("dedupeWindow"),
    cold_after_ms: ms("coldAfter"),
    ...(options.keepEventsFor === "forever"
      ? { keep_events_for: "forever" }
      : { keep_events_for_ms: options.keepEventsFor === 0 ? 0 : ms("keepEventsFor") }),
  };
  const declared = new EventType(node, fields);
  if (options.dedupeKey !== undefined) typeOfField(declared, options.dedupeKey);
  else if (options.dedupeWindow !== undefined)
    throw new TypeError(`dedupeWindow of ${name} needs a dedupeKey`);
  return declared;
}
