import { JsonWriter } from "../../codec/json-writer.js";
import { Sink } from "../../codec/sink.js";
import { Kind, type Value } from "../../core/value.js";

const json = new JsonWriter(new Sink());

/** Turns bytes into text, as base64. */
export function spellBytes(value: Value): Value {
  if (value.kind === Kind.Bytes)
    value.setString(Buffer.from(value.bytes.subarray(value.start, value.end)).toString("base64"));
  return value;
}

/** Turns a value into its JSON, which lasts until the next call. */
export function spellJson(value: Value): Value {
  json.sink.at = 0;
  json.begin().value(spellBytes(value));
  value.setSpan(Kind.Text, json.sink.bytes, 0, json.sink.at);
  return value;
}

/** Turns a value into text: its own if it has any, else its JSON. */
export const spellText = (value: Value): Value =>
  value.kind & Kind.Spanned ? spellBytes(value) : spellJson(value);
