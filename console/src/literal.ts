import type { Json } from "../../src/server/console/api.js";

export type Language = "json" | "typescript" | "python";

const PYTHON_WORDS: Record<string, string> = { true: "True", false: "False", null: "None" };

/** A value as source text on one line, with every digit of its integers. */
export function toLiteral(value: Json, language: Language = "json"): string {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "bigint") return language === "typescript" ? `${value}n` : String(value);
  if (value === null || typeof value !== "object")
    return (language === "python" && PYTHON_WORDS[String(value)]) || JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map((item) => toLiteral(item, language)).join(", ")}]`;
  return `{${membersOf(value, language).join(", ")}}`;
}

export function membersOf(record: Record<string, Json>, language: Language): string[] {
  return Object.entries(record).map(
    ([key, value]) => `${keyOf(key, language)}: ${toLiteral(value, language)}`,
  );
}

function keyOf(key: string, language: Language): string {
  if (language !== "typescript") return JSON.stringify(key);
  // Written plainly, this one would set the object's prototype.
  if (key === "__proto__") return '["__proto__"]';
  return /^[A-Za-z_]\w*$/.test(key) ? key : JSON.stringify(key);
}
