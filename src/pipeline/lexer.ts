import { encodeText } from "../core/text.js";

/** A fault in an expression. The planner adds the code and the path. */
export class ExpressionError extends Error {}

export interface Token {
  kind: "name" | "int" | "float" | "string" | "symbol" | "end";
  /** For a string, its content with escapes resolved. */
  text: string;
  start: number;
}

const SPACE = /[ \t\r\n]*/y;
const FORMS = [
  ["name", /[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*/y],
  ["float", /\d+(?:\.\d+(?:[eE][+-]?\d+)?|[eE][+-]?\d+)/y],
  ["int", /\d+/y],
  ["string", /'(?:[^'\\]|\\[^])*'|"(?:[^"\\]|\\[^])*"/y],
  ["symbol", /[<>=!]=|[-+*/<>(),]/y],
] as const;

const ESCAPE = /\\(?:x([\da-fA-F]{2})|u([\da-fA-F]{4})|U(000[\da-fA-F]{5}|0010[\da-fA-F]{4})|([^]))/g;
const ESCAPED: Record<string, string> = { "\\": "\\", "'": "'", '"': '"', n: "\n", t: "\t", r: "\r" };

/** The escapes that Python's `repr` writes. Any other backslash stays, with the character after it. */
function unescape(body: string): string {
  return body.replace(ESCAPE, (whole, byte?: string, unit?: string, point?: string, other?: string) =>
    other === undefined
      ? String.fromCodePoint(Number.parseInt((byte ?? unit ?? point)!, 16))
      : (ESCAPED[other] ?? whole),
  );
}

export function syntaxError(source: string, start: number, problem: string): ExpressionError {
  return new ExpressionError(`${problem} at column ${encodeText(source.slice(0, start)).length + 1}`);
}

function matchAt(form: RegExp, source: string, start: number): string | undefined {
  form.lastIndex = start;
  return form.exec(source)?.[0];
}

function strayCharacter(source: string, start: number): ExpressionError {
  const character = String.fromCodePoint(source.codePointAt(start)!);
  if (character === "'" || character === '"') return syntaxError(source, start, "unclosed string");
  const hint = /\p{L}/u.test(character)
    ? " (a column in an expression needs an ASCII name; rename it first)"
    : "";
  return syntaxError(source, start, `unexpected ${JSON.stringify(character)}${hint}`);
}

export function tokenize(source: string): Token[] {
  const tokens: Token[] = [];
  for (let start = 0; ;) {
    start += matchAt(SPACE, source, start)!.length;
    if (start === source.length) return [...tokens, { kind: "end", text: "", start }];
    const found = FORMS.find(([, form]) => matchAt(form, source, start) !== undefined);
    if (found === undefined) throw strayCharacter(source, start);
    const [kind, form] = found;
    const text = matchAt(form, source, start)!;
    tokens.push({ kind, text: kind === "string" ? unescape(text.slice(1, -1)) : text, start });
    start += text.length;
  }
}
