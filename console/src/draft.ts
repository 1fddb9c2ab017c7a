/** An event as it is being typed: the text of each field, and the value that the text stands for. */
import {
  type FieldInfo,
  type Json,
  parseJson,
  parseNumber,
  type KeyParts,
  type Row,
  type TableInfo,
} from "./api.js";

export type Draft = ReadonlyMap<string, string>;

/** What was typed for each event. It outlasts a visit to another view. */
export const drafts = new Map<string, Draft>();

/** Fills in the fields that are the table's key columns. */
export function aimDraftAt({ event, key }: TableInfo, parts: KeyParts): void {
  const aimed = key.map(({ name }, index) => [name, parts[index]] as const);
  drafts.set(event, new Map([...(drafts.get(event) ?? []), ...aimed]));
}

const NUMBER = /^[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?$/i;

export const HINTS: Record<string, string> = {
  i64: "a whole number",
  f64: "a number",
  datetime: "epoch milliseconds, or text",
  json: 'JSON, such as {"a": 1} or "text"',
};

/** Undefined if the text is not a value of the type. The server has the last word on the rest. */
function valueOf(type: string, text: string): Json | undefined {
  const trimmed = text.trim();
  const number = NUMBER.test(trimmed) ? parseNumber(trimmed.replace(/^\+/, "")) : undefined;
  if (type === "i64" || type === "f64") return Number.isFinite(Number(number)) ? number : undefined;
  if (type === "bool") return text === "true";
  if (type === "datetime") return number ?? text;
  if (type !== "json") return text;
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

export const textOf = (draft: Draft, { name, type, isOptional }: FieldInfo): string =>
  draft.get(name) ??
  (isOptional ? "" : type === "bool" ? "false" : type === "i64" || type === "f64" ? "0" : "");

/** An optional field that is blank is left out. */
export function readDraft(fields: FieldInfo[], draft: Draft): { data: Row; invalid: string[] } {
  const values = fields
    .filter((field) => !field.isOptional || textOf(draft, field) !== "")
    .map((field) => [field.name, valueOf(field.type, textOf(draft, field))] as const);
  return {
    data: Object.fromEntries(values.map(([name, value]) => [name, value ?? null])),
    invalid: values.filter(([, value]) => value === undefined).map(([name]) => name),
  };
}
