import type { Format } from "../codec/frame.js";
import { Names } from "../codec/names.js";
import { type Reader, Shape } from "../codec/reader.js";
import { readValue, skipValue } from "../codec/tree.js";
import { FreshetError, quote, quoteAll } from "../core/errors.js";
import { Literal } from "../core/literal.js";
import { Value } from "../core/value.js";
import type { Field } from "./field.js";
import { generateMatcher, type Matcher } from "./matcher.js";

/** A place in an event, with a guess at the field that comes next and at the bytes before its value. */
class Place {
  next: FieldPlace | undefined = undefined;
  /** Such as `, "amount": `. */
  readonly lead = new Literal();
}

class FieldPlace extends Place {
  readonly field: Field;

  constructor(field: Field) {
    super();
    this.field = field;
  }
}

const LEAD_BYTES_MAX = 256;
/** How many events in a row must have one layout before it is first compiled. */
const STEADY_EVENTS_MIN = 64;
/** A matcher gains a point for each event that it decodes, loses more for each other, and goes at zero. */
const CREDIT_MAX = 256;
const MISS_COST = 2;

/**
 * Reads the fields of one event type in one format into their registers, in any order and spacing.
 *
 * A producer nearly always writes the same bytes between one value and the next. The decoder remembers them,
 * and one comparison then replaces scanning the punctuation, scanning the name and looking it up. When a whole
 * layout keeps coming, it is compiled. Neither changes a result: what does not match is read the general way.
 */
export class Decoder {
  private readonly event: string;
  private readonly format: Format;
  private readonly fields: Field[];
  private readonly start = new Place();
  private readonly places: Names<FieldPlace>;
  private readonly name = new Value();
  private matcher: Matcher | undefined = undefined;
  private credit = 0;
  private steadyEvents = 0;
  /** It doubles with each compilation, so that changing layouts cannot keep the compiler busy. */
  private steadyEventsNeeded = STEADY_EVENTS_MIN;

  constructor(event: string, format: Format, fields: Field[]) {
    this.event = event;
    this.format = format;
    this.fields = fields;
    this.places = new Names(fields.map((field) => [field.plan.name, new FieldPlace(field)]));
  }

  /** Decodes and checks the object at the reader's position. Of a repeated field the last wins. */
  decode(reader: Reader): void {
    const { at } = reader;
    if (this.matcher !== undefined) {
      try {
        if (this.matcher(reader)) {
          if (this.credit < CREDIT_MAX) this.credit++;
          return;
        }
      } catch {
        // The general way decides which fault comes first, or finds that a later field replaces this one.
      }
      if ((this.credit -= MISS_COST) <= 0) this.matcher = undefined;
      reader.at = at;
    }
    this.decodeAny(reader);
    if (this.matcher === undefined && ++this.steadyEvents >= this.steadyEventsNeeded)
      this.compileLayout(reader, at);
  }

  private decodeAny(reader: Reader): void {
    if (reader.shape() !== Shape.Map)
      throw new FreshetError("invalid_event", "an event's fields must be an object");
    const { fields } = this;
    for (let index = 0; index < fields.length; index++) fields[index].value.setNull();
    let place = this.start;
    for (let left = reader.open(); left !== 0; left--) {
      let { next } = place;
      if (next === undefined || !reader.skipLiteral(place.lead)) {
        const leadStart = reader.at;
        if (!reader.nextMember(left)) break;
        next = this.learn(reader, place, leadStart);
      }
      if (!reader.scalar(next.field.value)) readValue(reader, next.field.value);
      place = next;
    }
    for (let index = 0; index < fields.length; index++) fields[index].check();
  }

  /** Reads a field's name, and makes it the guess at `place`. */
  private learn(reader: Reader, place: Place, leadStart: number): FieldPlace {
    reader.key(this.name);
    const next = this.places.get(this.name) ?? this.refuseUnknown(this.name.string());
    this.steadyEvents = 0;
    if (reader.at - leadStart <= LEAD_BYTES_MAX) {
      place.next = next;
      place.lead.set(reader.view, leadStart, reader.at);
    }
    return next;
  }

  /** Compiles the layout of the good event that starts at `start` and has just been decoded. */
  private compileLayout(reader: Reader, start: number): void {
    const leads: Uint8Array[] = [];
    const present: Field[] = [];
    reader.at = start;
    reader.shape();
    for (let left = reader.open(); reader.nextMember(left); left--) {
      reader.key(this.name);
      leads.push(reader.bytes.subarray(start, reader.at));
      present.push(this.places.get(this.name)!.field);
      skipValue(reader);
      start = reader.at;
    }
    leads.push(reader.bytes.subarray(start, reader.at));
    this.steadyEvents = 0;
    this.steadyEventsNeeded *= 2;
    if (new Set(present).size < present.length || leads.some(({ length }) => length > LEAD_BYTES_MAX)) return;
    const absent = this.fields.filter((field) => !present.includes(field));
    this.matcher = generateMatcher(this.format, leads, present, absent);
    this.credit = CREDIT_MAX;
  }

  private refuseUnknown(name: string): never {
    const isTime = name === "event_time" || name === "event_time_ms";
    const known = quoteAll(this.fields.map((field) => field.plan.name));
    const advice = isTime ? "an event's time is when it arrives" : `its fields are ${known}`;
    const code = isTime ? "unknown_field_event_time_v0" : "unknown_field_v0";
    throw new FreshetError(code, `${this.event} has no field ${quote(name)}; ${advice}`, { path: name });
  }
}
