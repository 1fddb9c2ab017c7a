/** Whole documents as plain JavaScript values, for everything off the hot path. */
import type { Output } from "../core/output.js";
import { Kind, Value } from "../core/value.js";
import { JsonWriter } from "./json-writer.js";
import { type Reader, Shape } from "./reader.js";
import { Sink } from "./sink.js";

/** Integers beyond 2^53 are bigints; every other number is a number. */
export type Tree = null | boolean | number | bigint | string | Uint8Array | Tree[] | { [key: string]: Tree };

export const NESTING_MAX = 64;

const scratch = new Value();

export function plainValue(value: Value): Tree {
  if (value.kind === Kind.Text) return value.string();
  if (value.kind === Kind.Long) return value.bigInt();
  if (value.kind === Kind.Bool) return value.num === 1;
  if (value.kind === Kind.Bytes) return value.bytes.slice(value.start, value.end);
  return value.kind & Kind.Number ? value.num : null;
}

/** Reads the next value. Of repeated keys the last wins. */
export function readTree(reader: Reader, depth = 0): Tree {
  if (reader.scalar(scratch)) return plainValue(scratch);
  if (depth === NESTING_MAX) reader.fail(`nesting is deeper than ${NESTING_MAX} levels`);
  if (reader.shape() === Shape.List) {
    const items: Tree[] = [];
    for (let left = reader.open(); reader.nextItem(left); left--) items.push(readTree(reader, depth + 1));
    return items;
  }
  const members: [string, Tree][] = [];
  for (let left = reader.open(); reader.nextMember(left); left--) {
    reader.key(scratch);
    members.push([scratch.string(), readTree(reader, depth + 1)]);
  }
  return Object.fromEntries(members);
}

/** Reads a document that holds one value and nothing more. */
export function readDocument(reader: Reader): Tree {
  const tree = readTree(reader);
  reader.finish();
  return tree;
}

/** Steps over the next value, checking it as `readTree` would. */
export function skipValue(reader: Reader, depth = 0): void {
  if (reader.scalar(scratch)) return;
  if (depth === NESTING_MAX) reader.fail(`nesting is deeper than ${NESTING_MAX} levels`);
  const isMap = reader.shape() === Shape.Map;
  for (let left = reader.open(); isMap ? reader.nextMember(left) : reader.nextItem(left); left--) {
    if (isMap) reader.key(scratch);
    skipValue(reader, depth + 1);
  }
}

/** Writes a value, leaving out members that are undefined. */
export function writeTree(out: Output, tree: unknown, sortKeys = false): void {
  if (typeof tree === "string") out.string(tree);
  else if (typeof tree === "boolean") out.bool(tree);
  else if (typeof tree === "bigint") out.value(Value.of(tree));
  else if (Number.isSafeInteger(tree)) out.int(tree as number);
  else if (typeof tree === "number") out.float(tree);
  else if (tree === null || typeof tree !== "object" || tree instanceof Uint8Array) out.null();
  else if (Array.isArray(tree)) {
    out.beginList(tree.length);
    for (const item of tree) writeTree(out, item, sortKeys);
    out.endList();
  } else {
    const members = Object.entries(tree).filter(([, member]) => member !== undefined);
    if (sortKeys) members.sort(([a], [b]) => (a < b ? -1 : 1));
    out.beginMap(members.length);
    for (const [key, member] of members) {
      scratch.setString(key);
      out.key(scratch);
      writeTree(out, member, sortKeys);
    }
    out.endMap();
  }
}

/** A value as JSON bytes, with every digit of its bigints. */
export function encodeJson(tree: unknown, sortKeys = false): Uint8Array {
  const sink = new Sink(64);
  writeTree(new JsonWriter(sink), tree, sortKeys);
  return sink.written();
}

/** Reads the next value into a register. Equal lists and maps get equal bytes, whatever their spelling. */
export function readValue(reader: Reader, into: Value): void {
  if (reader.scalar(into)) return;
  const json = encodeJson(readTree(reader), true);
  into.setSpan(Kind.Json, json, 0, json.length);
}
