import type { Value } from "./values.js";

/** Operators are calls too: `a + b` is a call of "+", and `cast(x, int)` is a call of "cast int". */
export type Expression = { literal: Value } | { column: string } | { call: string; args: Expression[] };

const TOKEN =
  /\d+(?:\.\d+)?(?:[eE][+-]?\d+)?|[A-Za-z_][\w.]*|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[<>=!]=|\S/gsu;
const KEYWORD_VALUES = new Map<string, Value>([
  ["true", true],
  ["false", false],
  ["null", null],
]);
const ESCAPES: Record<string, string> = { n: "\n", t: "\t", r: "\r", "\\": "\\", "'": "'", '"': '"' };

const unescape = (body: string) =>
  body.replace(/\\(x[\da-f]{2}|u[\da-f]{4}|U[\da-f]{8}|.)/gs, (pair, escape: string) =>
    escape.length > 1 ? String.fromCodePoint(parseInt(escape.slice(1), 16)) : (ESCAPES[escape] ?? pair),
  );

const number = (text: string) => ({ literal: /^-?\d+$/.test(text) ? BigInt(text) : Number(text) });
const isNullLiteral = (e: Expression) => "literal" in e && e.literal === null;

function binary(operator: string, left: Expression, right: Expression): Expression {
  const testsForNull = (operator === "==" || operator === "!=") && [left, right].some(isNullLiteral);
  if (!testsForNull) return { call: operator, args: [left, right] };
  const test = { call: "isnull", args: [isNullLiteral(right) ? left : right] };
  return operator === "==" ? test : { call: "not", args: [test] };
}

/** Parses an expression that is known to be valid. */
export function parse(text: string): Expression {
  const tokens = [...text.matchAll(TOKEN)].map(([token]) => token);
  const take = (token: string) => tokens[0] === token && tokens.shift() !== undefined;

  const level = (operators: string[], operand: () => Expression) => (): Expression => {
    let left = operand();
    while (operators.includes(tokens[0])) left = binary(tokens.shift()!, left, operand());
    return left;
  };
  const product = level(["*", "/"], atom);
  const sum = level(["+", "-"], product);
  const comparison = level([">", ">=", "<", "<=", "==", "!="], sum);
  const negation = (): Expression => (take("not") ? { call: "not", args: [negation()] } : comparison());
  const disjunction = level(["or"], level(["and"], negation));

  function list(): Expression[] {
    const items = [disjunction()];
    while (take(",")) items.push(disjunction());
    if (!take(")")) throw new Error(`The model cannot parse ${text}`);
    return items;
  }

  function atom(): Expression {
    const token = tokens.shift()!;
    if (token === "(") return list()[0];
    if (token === "-") return number(`-${tokens.shift()}`);
    if (/^\d/.test(token)) return number(token);
    if (/^['"]/.test(token)) return { literal: unescape(token.slice(1, -1)) };
    if (KEYWORD_VALUES.has(token)) return { literal: KEYWORD_VALUES.get(token) as Value };
    if (!take("(")) return { column: token };
    const args = list();
    if (token !== "cast") return { call: token, args };
    const target = args[1] as { column?: string; literal?: string };
    return { call: `cast ${target.column ?? target.literal}`, args: [args[0]] };
  }

  const expression = disjunction();
  if (tokens.length > 0) throw new Error(`The model cannot parse ${text}`);
  return expression;
}

export const columnsOf = (e: Expression): string[] =>
  "column" in e ? [e.column] : "call" in e ? e.args.flatMap(columnsOf) : [];
