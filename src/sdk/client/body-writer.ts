import { Marker } from "../../codec/msgpack-reader.js";
import { FIX_STRING_BYTES_MAX, MsgpackWriter, writeShortAscii } from "../../codec/msgpack-writer.js";
import { Sink } from "../../codec/sink.js";
import { NESTING_MAX } from "../../codec/tree.js";
import { FreshetError } from "../../core/errors.js";
import { Literal } from "../../core/literal.js";
import { I64_MAX, I64_MIN, Value } from "../../core/value.js";
import type { AnyEvent } from "../authoring/event.js";
import type { FieldType } from "../authoring/field.js";
import { describe, isPlainObject } from "../authoring/options.js";

const FIELDS_MAX = 0xffff;
const LONE_SURROGATE = /\p{Surrogate}/u;

/** A field as the previous body had it at some position. */
interface Slot {
  name: string;
  encoded: Literal;
  type: FieldType | undefined;
  isFloat: boolean;
}

/** MessagePack that is written once and copied from then on. */
export function prewritten(write: (out: MsgpackWriter) => void): Literal {
  const sink = new Sink(64);
  write(new MsgpackWriter(sink));
  return Literal.of(sink.written());
}

/**
 * Writes one event's bodies as MessagePack. The server checks fields against the schema; this refuses
 * only values that would not reach it unchanged.
 *
 * Bodies tend to repeat their field order, so each position remembers its encoded name. V8 reads
 * `body[name]` in a `for...in` loop by offset, which makes this about as fast as generated code, and
 * it runs where `new Function` is forbidden.
 */
export class BodyWriter {
  private readonly fields: AnyEvent["fields"] | undefined;
  private readonly slots: Slot[] = [];

  constructor(fields: AnyEvent["fields"] | undefined) {
    this.fields = fields;
  }

  /** `index` is the body's place in a batch, or -1. */
  write(out: MsgpackWriter, body: Record<string, unknown>, index: number): void {
    if (typeof body !== "object" || body === null || Array.isArray(body)) {
      throw refusal(index, undefined, `must be an object of fields; got ${describe(body)}`);
    }
    const { sink } = out;
    const { slots } = this;
    const start = sink.reserve(3);
    sink.at += 3;
    let count = 0;
    for (const name in body) {
      const value = body[name];
      if (value === undefined) continue;
      let slot = count < slots.length ? slots[count] : undefined;
      if (slot === undefined || slot.name !== name) slot = this.learn(count, name, index);
      count++;
      // Room for the name and for any value that is written here, so that each field checks once.
      sink.reserve(slot.encoded.length + 1 + FIX_STRING_BYTES_MAX);
      const at = (sink.at = slot.encoded.writeAt(sink.view, sink.at));
      if (typeof value === "string") {
        if (writeShortAscii(sink.bytes, at, value)) {
          sink.at = at + 1 + value.length;
          continue;
        }
      } else if (typeof value === "number") {
        if (slot.isFloat && value - value === 0) {
          sink.bytes[at] = Marker.Float64;
          sink.view.setFloat64(at + 1, value);
          sink.at = at + 9;
          continue;
        } else if (Number.isSafeInteger(value)) {
          out.int(value);
          continue;
        }
      }
      const problem = integerProblem(value, slot.type) ?? writeValue(out, value, 0);
      if (problem !== undefined) throw refusal(index, name, problem);
    }
    sink.bytes[start] = Marker.Map16;
    sink.view.setUint16(start + 1, count);
  }

  private learn(position: number, name: string, index: number): Slot {
    if (position === FIELDS_MAX) throw refusal(index, undefined, `has more than ${FIELDS_MAX} fields`);
    const encoded = prewritten((out) => out.string(name));
    const type = this.fields?.[name]?.type;
    return (this.slots[position] = { name, encoded, type, isFloat: type === "f64" });
  }
}

function refusal(index: number, field: string | undefined, problem: string): FreshetError {
  const path = index < 0 ? field : `bodies[${index}]${field === undefined ? "" : `.${field}`}`;
  return new FreshetError("invalid_event", `${path ?? "the event"} ${problem}`, { path });
}

/** What is wrong with a value, other than a safe integer, for a field that is declared an integer. */
function integerProblem(value: unknown, type: FieldType | undefined): string | undefined {
  if (type !== "i64" && type !== "bigint") return undefined;
  if (typeof value === "number" && !Number.isInteger(value)) return `must be an integer; got ${value}`;
  const isUnsafe =
    typeof value === "bigint" ? !Number.isSafeInteger(Number(value)) : typeof value === "number";
  if (!isUnsafe || (type === "bigint" && typeof value === "bigint")) return undefined;
  return "is beyond 2^53, where a number loses digits; pass a bigint to a field declared bv.bigint()";
}

/** Writes a value, or returns what is wrong with it. */
export function writeValue(out: MsgpackWriter, value: unknown, depth: number): string | undefined {
  if (value === null || value === undefined) out.null();
  else if (typeof value === "boolean") out.bool(value);
  else if (typeof value === "number") {
    if (!Number.isFinite(value)) return `must be finite; got ${value}`;
    if (Number.isSafeInteger(value)) out.int(value);
    else out.float(value);
  } else if (typeof value === "string") {
    if (LONE_SURROGATE.test(value)) return "holds half of a surrogate pair, which is not text";
    out.string(value);
  } else if (typeof value === "bigint") {
    if (value < I64_MIN || value > I64_MAX) return `does not fit in 64 bits; got ${value}`;
    out.value(Value.of(value));
  } else if (value instanceof Date) {
    if (Number.isNaN(value.getTime())) return "is an invalid Date";
    out.int(value.getTime());
  } else if (value instanceof Uint8Array && depth === 0) {
    const { sink } = out;
    sink.byte(Marker.Bytes32);
    const at = sink.reserve(4);
    sink.view.setUint32(at, value.length);
    sink.at += 4;
    sink.append(value);
  } else return writeContainer(out, value, depth);
  return undefined;
}

function writeContainer(out: MsgpackWriter, value: unknown, depth: number): string | undefined {
  if (depth === NESTING_MAX) return `is nested deeper than ${NESTING_MAX} levels`;
  let items: unknown[];
  if (Array.isArray(value)) {
    items = value;
    out.beginList(items.length);
  } else if (isPlainObject(value)) {
    items = Object.entries(value).flatMap((member) => (member[1] === undefined ? [] : member));
    out.beginMap(items.length / 2);
  } else return `cannot hold ${describe(value)}`;
  for (const item of items) {
    const problem = writeValue(out, item, depth + 1);
    if (problem !== undefined) return problem;
  }
  return undefined;
}
