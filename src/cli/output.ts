import stringWidth from "fast-string-width";
import { encodeJson } from "../codec/tree.js";
import { decodeText } from "../core/text.js";
import { printable } from "./terminal.js";

/** One line of JSON that keeps every digit and is safe to show on a terminal. */
export const toJson = (tree: unknown): string => printable(decodeText(encodeJson(tree)));

/** Pads cells into columns. Cells may be coloured and may hold wide characters. */
export function alignColumns(rows: string[][]): string[] {
  const widths: number[] = [];
  for (const row of rows) {
    row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, stringWidth(cell))));
  }
  const pad = (cell: string, column: number) => cell + " ".repeat(widths[column] - stringWidth(cell));
  return rows.map((row) => row.map(pad).join("  ").trimEnd());
}

export function cutToWidth(text: string, width: number): string {
  if (stringWidth(text) <= width) return text;
  let cut = "";
  for (const character of text) {
    if (stringWidth(cut + character) >= width) break;
    cut += character;
  }
  return `${cut}…`;
}
