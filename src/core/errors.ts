export interface ErrorDetails {
  /** Where in the request the fault lies, such as `nodes[1].ops[0].expr` or `amount`. */
  path?: string;
  /** The HTTP status; 400 unless given. */
  status?: number;
  /** Further members of the reply's `error` object. */
  extra?: Record<string, unknown>;
}

/** An expected failure, with a stable code for programs and a message for people. */
export class FreshetError extends Error {
  override readonly name: string = "FreshetError";
  readonly code: string;
  readonly path: string | undefined;
  readonly status: number;
  readonly extra: Record<string, unknown> | undefined;

  constructor(code: string, message: string, details: ErrorDetails = {}) {
    super(message);
    this.code = code;
    this.path = details.path;
    this.status = details.status ?? 400;
    this.extra = details.extra;
  }
}

const QUOTED_CHARS_MAX = 80;
const LISTED_NAMES_MAX = 20;

/** A user's text as it appears in a message: quoted, escaped and short. */
export function quote(text: string): string {
  return JSON.stringify(text.length > QUOTED_CHARS_MAX ? `${text.slice(0, QUOTED_CHARS_MAX)}…` : text);
}

/** The names that would have been right, for a message about a wrong one. */
export function quoteAll(names: Iterable<string>): string {
  const all = [...names];
  const rest = all.length > LISTED_NAMES_MAX ? ` and ${all.length - LISTED_NAMES_MAX} more` : "";
  return all.length === 0 ? "none" : all.slice(0, LISTED_NAMES_MAX).map(quote).join(", ") + rest;
}
