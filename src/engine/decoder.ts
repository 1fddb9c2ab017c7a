import { Format } from "../codec/frame.js";
import { Names } from "../codec/names.js";
import { type Reader, Shape } from "../codec/reader.js";
import { readValue, skipValue } from "../codec/tree.js";
import { FreshetError, quote, quoteAll } from "../core/errors.js";
import { Literal } from "../core/literal.js";
import { Value } from "../core/value.js";
import type { Field } from "./field.js";
import { generateMatcher, type Layout, type Matcher } from "./matcher.js";

/** The bytes that last came before a field's value, such as `, "amount": `, and the lead that followed. */
class Lead {
  readonly literal = new Literal();
  readonly field: Field;
  next: Lead | undefined = undefined;

  constructor(field: Field) {
    this.field = field;
  }
}

/** The leads of an event's first field, or of its later ones. */
class Leads {
  readonly byName: Names<Lead>;
  /** By four bytes from near their start, for when fields come in no steady order. */
  readonly byWord: (Lead | undefined)[];

  constructor(fields: Field[]) {
    this.byName = new Names(fields.map((field) => [field.plan.name, new Lead(field)]));
    this.byWord = Array.from({ length: 8 << (32 - Math.clz32(fields.length)) }, () => undefined);
  }

  slotOf({ view, at, end, format }: Reader): number {
    // JSON's first two bytes are punctuation.
    const wordAt = format === Format.Json ? at + 2 : at;
    if (wordAt + 4 > end) return 0;
    return Math.imul(view.getInt32(wordAt, true), 0x9e3779b1) >>> Math.clz32(this.byWord.length - 1);
  }
}

const LEAD_BYTES_MAX = 256;
/** How many events in a row must have one layout before it is first compiled. */
const STEADY_EVENTS_MIN = 64;
/** So many events without a matcher cost more than compiling does, and the doubling starts afresh. */
const FORGIVING_EVENTS = 1 << 16;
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
  private readonly firstLeads: Leads;
  private readonly laterLeads: Leads;
  private firstLead: Lead | undefined = undefined;
  private readonly name = new Value();
  private matcher: Matcher | undefined = undefined;
  private layout: Layout | undefined = undefined;
  private startMatcher: Matcher | undefined = undefined;
  private credit = 0;
  private steadyEvents = 0;
  private unmatchedEvents = 0;
  /** It doubles with each compilation, so that changing layouts cannot keep the compiler busy. */
  private steadyEventsNeeded = STEADY_EVENTS_MIN;

  constructor(event: string, format: Format, fields: Field[]) {
    this.event = event;
    this.format = format;
    this.fields = fields;
    this.firstLeads = new Leads(fields);
    this.laterLeads = new Leads(fields);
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
    if (this.matcher !== undefined) return;
    if (++this.unmatchedEvents === FORGIVING_EVENTS) this.steadyEventsNeeded = STEADY_EVENTS_MIN;
    if (++this.steadyEvents >= this.steadyEventsNeeded) this.compileLayout(reader, at);
  }

  /**
   * Decodes an event only as far as the last of the `wanted` registers, which must be the same in every call.
   * Returns false if it is not in the compiled layout, and may throw if it is bad.
   */
  decodeStart(reader: Reader, wanted: Value[]): boolean {
    if (this.matcher === undefined) return false;
    if (this.startMatcher === undefined) {
      const { leads, present } = this.layout!;
      const count = 1 + present.findLastIndex(({ value }) => wanted.includes(value));
      const start = {
        leads: [...leads.slice(0, count), new Uint8Array(0)],
        present: present.slice(0, count),
        absent: [],
      };
      this.startMatcher = generateMatcher(this.format, start);
    }
    return this.startMatcher(reader);
  }

  private decodeAny(reader: Reader): void {
    if (reader.shape() !== Shape.Map)
      throw new FreshetError("invalid_event", "an event's fields must be an object");
    const { fields } = this;
    for (let index = 0; index < fields.length; index++) fields[index].value.setNull();
    let previous: Lead | undefined;
    for (let left = reader.open(); left !== 0; left--) {
      let lead = previous === undefined ? this.firstLead : previous.next;
      if (lead === undefined || !reader.skipLiteral(lead.literal)) {
        lead = this.readLead(reader, previous === undefined ? this.firstLeads : this.laterLeads, left);
        if (lead === undefined) break;
        this.steadyEvents = 0;
        if (previous === undefined) this.firstLead = lead;
        else previous.next = lead;
      }
      if (!reader.scalar(lead.field.value)) readValue(reader, lead.field.value);
      previous = lead;
    }
    for (let index = 0; index < fields.length; index++) fields[index].check();
  }

  /** Steps to the next field's value; or past the end of the event, and gives undefined. */
  private readLead(reader: Reader, leads: Leads, left: number): Lead | undefined {
    const { at } = reader;
    const slot = leads.slotOf(reader);
    const known = leads.byWord[slot];
    if (known !== undefined && reader.skipLiteral(known.literal)) return known;
    if (!reader.nextMember(left)) return undefined;
    reader.key(this.name);
    const lead = leads.byName.get(this.name) ?? this.refuseUnknown(this.name.string());
    if (reader.at - at > LEAD_BYTES_MAX) return lead;
    lead.literal.set(reader.view, at, reader.at);
    return (leads.byWord[slot] = lead);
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
      present.push(this.firstLeads.byName.get(this.name)!.field);
      skipValue(reader);
      start = reader.at;
    }
    leads.push(reader.bytes.subarray(start, reader.at));
    this.steadyEvents = this.unmatchedEvents = 0;
    this.steadyEventsNeeded *= 2;
    if (new Set(present).size < present.length || leads.some(({ length }) => length > LEAD_BYTES_MAX)) return;
    const absent = this.fields.filter((field) => !present.includes(field));
    this.layout = { leads: leads.map((lead) => lead.slice()), present, absent };
    this.matcher = generateMatcher(this.format, this.layout);
    this.startMatcher = undefined;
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
