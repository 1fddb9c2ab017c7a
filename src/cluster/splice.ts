/** Takes encoded documents apart and puts them together without decoding their values, so that every digit stays. */
import { Format } from "../codec/frame.js";
import { JsonReader } from "../codec/json-reader.js";
import { MsgpackReader } from "../codec/msgpack-reader.js";
import type { Reader } from "../codec/reader.js";
import { Sink } from "../codec/sink.js";
import { skipValue, writeTree } from "../codec/tree.js";
import { JsonWriter } from "../codec/json-writer.js";
import { MsgpackWriter } from "../codec/msgpack-writer.js";
import { Value } from "../core/value.js";

const name = new Value();
const json = new JsonReader();
const msgpack = new MsgpackReader();

/** A reply may nest a stored value inside rows and lists, deeper than a request may. */
const DEPTH = -8;

export const readerOf = (bytes: Uint8Array, format: Format): Reader =>
  (format === Format.Json ? json : msgpack).reset(bytes);

function nextValue(reader: Reader): Uint8Array {
  const start = reader.at;
  skipValue(reader, DEPTH);
  return reader.bytes.subarray(start, reader.at);
}

/** The members of a map. Of repeated names the last wins. */
export function membersOf(map: Uint8Array, format = Format.Json): Map<string, Uint8Array> {
  const reader = readerOf(map, format);
  const members = new Map<string, Uint8Array>();
  reader.shape();
  for (let left = reader.open(); reader.nextMember(left); left--) {
    reader.key(name);
    members.set(name.string(), nextValue(reader));
  }
  return members;
}

export function itemsOf(list: Uint8Array, format = Format.Json): Uint8Array[] {
  const reader = readerOf(list, format);
  const items: Uint8Array[] = [];
  reader.shape();
  for (let left = reader.open(); reader.nextItem(left); left--) items.push(nextValue(reader));
  return items;
}

export const writerTo = (sink: Sink, format: Format) =>
  (format === Format.Json ? new JsonWriter(sink) : new MsgpackWriter(sink)).begin();

export const COMMA = 0x2c;
const COLON = 0x3a;

export function listOf(items: Uint8Array[], format = Format.Json): Uint8Array {
  const sink = new Sink();
  const out = writerTo(sink, format);
  out.beginList(items.length);
  for (const [index, item] of items.entries()) {
    if (index > 0 && format === Format.Json) sink.byte(COMMA);
    sink.append(item);
  }
  out.endList();
  return sink.written();
}

export function mapOf(members: [string, Uint8Array][], format = Format.Json): Uint8Array {
  const sink = new Sink();
  const out = writerTo(sink, format);
  out.beginMap(members.length);
  for (const [index, [key, value]] of members.entries()) {
    if (index > 0 && format === Format.Json) sink.byte(COMMA);
    writeTree(writerTo(sink, format), key);
    if (format === Format.Json) sink.byte(COLON);
    sink.append(value);
  }
  out.endMap();
  return sink.written();
}
