/** A file's cells as values, and the types of the columns that no event declares. */
import { encodeJson } from "../codec/tree.js";
import { Kind, type Value } from "../core/value.js";
import type { ColumnType, OtherColumn } from "../files/index.js";
import { isNoValue, toTree } from "../files/values.js";

/** As a program writes them. A leading zero or a plus marks a code, such as a postcode or a phone number. */
const INTEGER = /^(0|-?[1-9]\d*)$/;
const FLOAT = /^-?(0|[1-9]\d*)(\.\d+(e[+-]?\d+)?|e[+-]\d+)$/i;
const BOOLEAN = /^(true|false)$/i;

export function setCell(value: Value, cell: unknown): void {
  if (typeof cell === "number") {
    if (Number.isSafeInteger(cell)) value.setInt(cell);
    else value.setFloat(cell);
  } else if (typeof cell === "string") value.setString(cell);
  else if (cell === null || cell === undefined) value.setNull();
  else if (typeof cell === "boolean") value.setBool(cell);
  else if (typeof cell === "bigint") value.setBigInt(cell);
  else if (cell instanceof Date) value.setInt(cell.getTime());
  else if (cell instanceof Uint8Array) value.setSpan(Kind.Bytes, cell, 0, cell.length);
  else {
    const json = encodeJson(toTree(cell), true);
    value.setSpan(Kind.Json, json, 0, json.length);
  }
}

/** A type that holds the values of both. */
export function commonType(a: ColumnType | undefined, b: ColumnType): ColumnType {
  if (a === undefined || a === b) return b;
  if (a === "json" || b === "json") return "json";
  return (a === "i64" && b === "f64") || (a === "f64" && b === "i64") ? "f64" : "str";
}

const typeOfInteger = (integer: bigint): ColumnType =>
  BigInt.asIntN(64, integer) === integer ? "i64" : "str";

function typeOfSpelling(text: string): ColumnType | undefined {
  if (INTEGER.test(text)) return text.length < 19 ? "i64" : typeOfInteger(BigInt(text));
  if (FLOAT.test(text)) return Number.isFinite(Number(text)) ? "f64" : "str";
  if (BOOLEAN.test(text)) return "bool";
  return isNoValue(text) ? undefined : "str";
}

function typeOfCell(cell: unknown, holds: OtherColumn["holds"]): ColumnType | undefined {
  if (cell === null || cell === undefined) return undefined;
  if (typeof cell === "string") return holds === "spellings" ? typeOfSpelling(cell) : "str";
  if (typeof cell === "number") return holds !== "floats" && Number.isSafeInteger(cell) ? "i64" : "f64";
  if (typeof cell === "bigint") return typeOfInteger(cell);
  if (typeof cell === "boolean") return "bool";
  return cell instanceof Date ? "datetime" : cell instanceof Uint8Array ? "bytes" : "json";
}

/** The type that holds what `type` does and the first `length` cells too; undefined while all are empty. */
export function widenType(
  type: ColumnType | undefined,
  { cells, holds }: OtherColumn,
  length: number,
): ColumnType | undefined {
  for (let index = 0; index < length && !(type === "str" && holds === "spellings"); index++) {
    const own = typeOfCell(cells[index], holds);
    if (own !== undefined) type = commonType(type, own);
  }
  return type;
}

/** Reads the text of a CSV cell whose whole column has turned out to be numbers or booleans. */
export function readSpelling(value: Value): void {
  if (value.kind !== Kind.Text) return;
  const text = value.string();
  const type = typeOfSpelling(text);
  if (type === "bool") value.setBool(text.length === "true".length);
  else if (type === "f64") value.setFloat(Number(text));
  else if (type === undefined) value.setNull();
  else setCell(value, text.length < 16 ? Number(text) : BigInt(text));
}
