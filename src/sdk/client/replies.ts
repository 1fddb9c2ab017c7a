import { JsonReader } from "../../codec/json-reader.js";
import { readDocument } from "../../codec/tree.js";
import { FreshetError, quote } from "../../core/errors.js";
import { decodeText } from "../../core/text.js";
import type { Table } from "../authoring/table.js";

export type Row = Record<string, unknown>;

/** A value that starts with 16 digits may be an integer that `JSON.parse` would round. */
const MAYBE_LONG = /[:,[]-?\d{16}/;

export function parseReply<Reply>(bytes: Uint8Array, start = 0, end = bytes.length): Reply {
  const text = decodeText(bytes, start, end);
  if (MAYBE_LONG.test(text)) return readDocument(new JsonReader().reset(bytes, start, end)) as Reply;
  return JSON.parse(text) as Reply;
}

export interface ErrorReply {
  error: { code: string; reason?: string; message?: string; path?: string; status?: number };
}

export function errorOf({ error }: ErrorReply, httpStatus?: number): FreshetError {
  const { code, reason, message, path, status = httpStatus, ...extra } = error;
  return new FreshetError(code, reason ?? message ?? code, { path, status, extra });
}

/** Makes a row from the server true to its table's declared type, or says why it cannot be. */
export function typedRow(table: Table | string, row: Row, only?: readonly string[]): Row {
  if (typeof table === "string") return row;
  const { features } = table;
  const typed: Row = {};
  for (const name of only ?? Object.keys(features)) {
    if (!Object.hasOwn(row, name)) {
      const message = `the server's ${table.name} has no feature ${quote(name)}; register the table again`;
      throw new FreshetError("feature_not_found", message, { path: `${table.name}.${name}` });
    }
    const feature = features[name];
    const value = row[name];
    if (!feature?.echoes || feature.echoes === "json") typed[name] = value;
    else if (feature.echoes === "bigint") typed[name] = mapEchoed(value, widen);
    else typed[name] = mapEchoed(value, (item) => refuseLong(item, table, name));
  }
  return typed;
}

/** Maps the stored values in a result: a value, a list of them, or a list of `topK` entries. */
function mapEchoed(result: unknown, map: (value: unknown) => unknown): unknown {
  if (Array.isArray(result)) return result.map((item) => mapEchoed(item, map));
  if (typeof result !== "object" || result === null) return map(result);
  return { ...result, value: map((result as Row).value) };
}

const widen = (value: unknown): unknown => (Number.isInteger(value) ? BigInt(value as number) : value);

function refuseLong(value: unknown, table: Table, name: string): unknown {
  if (typeof value !== "bigint") return value;
  const path = `${table.name}.${name}`;
  const message = `${path} holds ${value}, which a number would round; declare its field with bv.bigint()`;
  throw new FreshetError("unsafe_integer", message, { path });
}
