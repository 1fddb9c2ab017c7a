import Papa from "papaparse";
import { findCandidates } from "./names.js";
import type { Column } from "./types.js";

const SEPARATORS = [",", ";", "\t", "|"];
/** How far down a file the header may be, below titles, comments and empty rows. */
export const HEADER_ROWS_MAX = 100;

export interface Header {
  separator: string;
  /** How many rows come before it. */
  rowIndex: number;
  names: string[];
  /** Whether it has every column that is required. */
  isComplete: boolean;
}

/** Splits text whose line ends are all "\n". Unless it `isFinal`, an unfinished last row is left in `rest`. */
export function splitRows(text: string, separator: string, isFinal: boolean, rowsMax = 0) {
  const input = dropSpaceBeforeQuotes(text, separator);
  // Its "fast mode" splits strings, which is the slower of its two ways in the push benchmark.
  const parser = new Papa.Parser({ delimiter: separator, newline: "\n", preview: rowsMax, fastMode: false });
  const { data, errors, meta } = parser.parse(input, 0, !isFinal) as Papa.ParseResult<string[]>;
  return { rows: data, quoteError: errors[0], rest: input.slice(meta.cursor) };
}

/** People type `a, "b, c"`, but a quote opens a cell only as its first character. */
function dropSpaceBeforeQuotes(text: string, separator: string): string {
  if (!text.includes('"') || !text.includes(' "')) return text;
  // Matching whole quoted cells keeps the search out of their contents.
  const quotedCell = new RegExp(`(^|[${separator}\n]) *("[^"]*(?:""[^"]*)*)`, "g");
  return text.replace(quotedCell, "$1$2");
}

/**
 * The header is the row, under any separator, that names the most wanted columns. Knowing the names is
 * surer than counting separators, and it passes over whatever stands above the table.
 */
export function findHeader(text: string, wanted: readonly Column[]): Header | undefined {
  let best: Header | undefined;
  let bestScore = 0;
  for (const separator of SEPARATORS) {
    for (const [rowIndex, row] of splitRows(text, separator, true, HEADER_ROWS_MAX).rows.entries()) {
      const names = row.map((name) => name.trim());
      const found = findCandidates(wanted, names).map((positions) => positions.length > 0);
      const foundCount = found.filter(Boolean).length;
      // Among equals the widest row wins: it is the likeliest header, and the best one to show in an error.
      const score = foundCount + 1 - 1 / (1 + names.filter(Boolean).length);
      if (score <= bestScore || (best?.isComplete && rowIndex > best.rowIndex + 1)) continue;
      const isComplete = foundCount > 0 && wanted.every((column, index) => found[index] || column.optional);
      best = { separator, rowIndex, names, isComplete };
      bestScore = score;
    }
  }
  return best;
}
