/** The key in a read: a scalar, a list with one for each key column, or those joined by `|`. */
import { type Reader, Shape } from "../codec/reader.js";
import { FreshetError, quoteAll } from "../core/errors.js";
import { Kind, Value } from "../core/value.js";
import type { Key } from "../memory/key.js";
import { invalidRequest } from "./request.js";
import type { Table } from "./table.js";

const PIPE = 0x7c;
const part = new Value();

export function wrongKeyShape({ plan }: Table): FreshetError {
  const columns = quoteAll(plan.key.map(({ name }) => name));
  const wanted =
    plan.key.length === 0 ? 'is global, so its key is ""' : `needs one key part for each of ${columns}`;
  return new FreshetError("key_parse_failure", `${plan.name} ${wanted}`, { status: 404, path: "key" });
}

export const notAKey = (): FreshetError =>
  invalidRequest("key", "a key is a string, a number, a boolean or a list of those");

/** Returns false if the scalar does not have `arity` parts. A key of one part is never split. */
export function keyFromScalar(key: Key, scalar: Value, arity: number): boolean {
  if (arity === 1) {
    key.set(scalar);
    return true;
  }
  if (scalar.kind !== Kind.Text) return false;
  const { bytes, start, end } = scalar;
  let parts = start === end ? 0 : 1;
  let partStart = start;
  key.begin();
  for (let at = start; at < end; at++) {
    if (bytes[at] !== PIPE) continue;
    key.addBytes(bytes, partStart, at);
    key.addSeparator();
    partStart = at + 1;
    parts++;
  }
  key.addBytes(bytes, partStart, end);
  key.finish();
  return parts === arity;
}

/** Reads the list at the reader's position. Returns false if it does not have `arity` parts. */
export function keyFromList(key: Key, reader: Reader, arity: number): boolean {
  if (reader.shape() !== Shape.List) throw notAKey();
  let parts = 0;
  key.begin();
  for (let left = reader.open(); reader.nextItem(left); left--) {
    if (!reader.scalar(part) || !(part.kind & Kind.Scalar)) throw notAKey();
    if (parts++ > 0) key.addSeparator();
    key.add(part);
  }
  key.finish();
  return parts === arity;
}
