/**
 * Generates the decoder for one exact layout of an event: these fields, in this order, with these bytes
 * between them. It halves the cost of decoding in the push benchmark. The bytes enter the source as numbers.
 */
import { Format } from "../codec/frame.js";
import { plainStringEnd } from "../codec/json-reader.js";
import { plainFixStringEnd } from "../codec/msgpack-reader.js";
import type { Reader } from "../codec/reader.js";
import { Kind } from "../core/value.js";
import { type Code, compile, js } from "./codegen.js";
import type { Field } from "./field.js";

/** Decodes the event at the reader's position. Returns false, anywhere in it, if it has another layout. */
export type Matcher = (reader: Reader) => boolean;

/** Each step takes `at` and gives the position after it, or -1. */
const FIELDS_PER_FUNCTION = 6;

function expectBytes(bytes: Uint8Array): Code {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const size = bytes.length >= 4 ? 4 : 1;
  let differs = js`at + ${bytes.length} > end`;
  for (let next = 0; next < bytes.length; next += size) {
    const offset = Math.min(next, bytes.length - size);
    differs =
      size === 4
        ? js`${differs} || view.getInt32(at + ${offset}, true) !== ${view.getInt32(offset, true)}`
        : js`${differs} || view.getUint8(at + ${offset}) !== ${bytes[offset]}`;
  }
  return js`if (${differs}) return -1;\nat += ${bytes.length};`;
}

function readValue(field: Field, format: Format): Code {
  const general = js`{ reader.at = at; ${field}.read(reader); at = reader.at; }`;
  if (field.plan.type !== "str") return general;
  const [textEnd, closingBytes] = format === Format.Json ? [plainStringEnd, 1] : [plainFixStringEnd, 0];
  return js`stop = ${textEnd}(view, bytes.length, at, end);
if (stop > at && stop - at <= ${field.bytesMax}) {
  ${field.value}.setSpan(${Kind.Text}, bytes, at + 1, stop);
  at = stop + ${closingBytes};
} else ${general}`;
}

export interface Layout {
  /** `leads[i]` comes before `present[i]`, and the last lead, which may be empty, closes the event. */
  leads: Uint8Array[];
  present: Field[];
  absent: Field[];
}

export function generateMatcher(format: Format, { leads, present, absent }: Layout): Matcher {
  const steps = present.map((field, index) => js`${expectBytes(leads[index])}\n${readValue(field, format)}`);
  const calls: Code[] = [];
  for (let first = 0; first < steps.length; first += FIELDS_PER_FUNCTION) {
    const part = compile(js`function match(reader, bytes, view, at, end) {
let stop;
${steps.slice(first, first + FIELDS_PER_FUNCTION)}return at;
}`);
    calls.push(js`if ((at = ${part}(reader, bytes, view, at, end)) < 0) return false;`);
  }
  const close = compile(
    js`function close(view, at, end) {\n${expectBytes(leads[present.length])}\nreturn at;\n}`,
  );
  return compile(js`function matcher(reader) {
const { bytes, view, end } = reader;
let { at } = reader;
${calls}${absent.map(({ value }) => js`${value}.setNull();`)}return (reader.at = ${close}(view, at, end)) >= 0;
}`);
}
