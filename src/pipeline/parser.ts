import { quote } from "../core/errors.js";
import { I64_MAX, I64_MIN } from "../core/value.js";
import { ExpressionError, syntaxError, type Token, tokenize } from "./lexer.js";

/** An integer literal is a bigint, and a float literal a number. */
export type Constant = null | boolean | bigint | number | string;

export type Syntax =
  | { kind: "literal"; value: Constant }
  | { kind: "name"; name: string }
  | { kind: "operation"; operator: string; operands: Syntax[] }
  | { kind: "call"; name: string; operands: Syntax[] };

export const EXPRESSION_CHARS_MAX = 65_536;
export const EXPRESSION_DEPTH_MAX = 511;

const enum Binding {
  Or = 1,
  And,
  Not,
  Comparison,
  Sum,
  Product,
}

const BINARY = new Map<string, Binding>([
  ["or", Binding.Or],
  ["and", Binding.And],
  ...["<", "<=", ">", ">=", "==", "!="].map((symbol) => [symbol, Binding.Comparison] as const),
  ...["+", "-"].map((symbol) => [symbol, Binding.Sum] as const),
  ...["*", "/"].map((symbol) => [symbol, Binding.Product] as const),
]);

const KEYWORD_VALUES = new Map<string, Constant>([
  ["true", true],
  ["false", false],
  ["null", null],
]);
const isKeyword = (name: string): boolean => KEYWORD_VALUES.has(name) || BINARY.has(name) || name === "not";

export const tooDeep = (): ExpressionError =>
  new ExpressionError(`the expression exceeds the depth limit of ${EXPRESSION_DEPTH_MAX} levels`);

class Parser {
  private readonly source: string;
  private readonly tokens: Token[];
  private next = 0;

  constructor(source: string, tokens: Token[]) {
    this.source = source;
    this.tokens = tokens;
  }

  /** The next token's text if it is an operator, punctuation or a name. */
  private get word(): string {
    const { kind, text } = this.tokens[this.next];
    return kind === "symbol" || kind === "name" ? text : "";
  }

  private accept(word: string): boolean {
    if (this.word !== word) return false;
    this.next++;
    return true;
  }

  private fail(wanted: string): never {
    const { kind, text, start } = this.tokens[this.next];
    const hint =
      kind === "name" && !isKeyword(text) ? " (a column in an expression cannot hold a space)" : "";
    throw syntaxError(
      this.source,
      start,
      `expected ${wanted}, found ${kind === "end" ? "the end" : quote(text)}${hint}`,
    );
  }

  whole(): Syntax {
    const syntax = this.expression(Binding.Or, 0);
    if (this.tokens[this.next].kind !== "end") this.fail("an operator or the end");
    return syntax;
  }

  /** Precedence climbing. `depth` counts the parentheses around this point. */
  private expression(weakest: Binding, depth: number): Syntax {
    if (depth > EXPRESSION_DEPTH_MAX) throw tooDeep();
    let left = weakest <= Binding.Not && this.word === "not" ? this.negation(depth) : this.atom(depth);
    for (let binding; (binding = BINARY.get(this.word) ?? 0) >= weakest;) {
      const operator = this.tokens[this.next++].text;
      left = { kind: "operation", operator, operands: [left, this.expression(binding + 1, depth)] };
      if (binding === Binding.Comparison && BINARY.get(this.word) === binding) {
        this.fail("'and' or 'or', as comparisons do not chain");
      }
    }
    return left;
  }

  private negation(depth: number): Syntax {
    let count = 0;
    while (this.accept("not")) count++;
    let syntax = this.expression(Binding.Comparison, depth);
    while (count-- > 0) syntax = { kind: "operation", operator: "not", operands: [syntax] };
    return syntax;
  }

  private atom(depth: number): Syntax {
    if (this.accept("(")) return this.closed(this.expression(Binding.Or, depth + 1));
    const sign = this.accept("-") ? "-" : "";
    const { kind, text, start } = this.tokens[this.next];
    if (kind === "int" || kind === "float") {
      const value = kind === "int" ? BigInt(sign + text) : Number(sign + text);
      if (kind === "int" && (value < I64_MIN || value > I64_MAX)) {
        throw syntaxError(this.source, start, "the integer does not fit 64 bits");
      }
      this.next++;
      return { kind: "literal", value };
    }
    if (sign !== "") this.fail("a number after '-'");
    if (kind !== "string" && (kind !== "name" || (isKeyword(text) && !KEYWORD_VALUES.has(text))))
      this.fail("a value");
    this.next++;
    if (kind === "string") return { kind: "literal", value: text };
    if (isKeyword(text)) return { kind: "literal", value: KEYWORD_VALUES.get(text)! };
    if (!this.accept("(")) return { kind: "name", name: text };
    const operands: Syntax[] = [];
    if (this.word !== ")") {
      do operands.push(this.expression(Binding.Or, depth + 1));
      while (this.accept(","));
    }
    return this.closed({ kind: "call", name: text, operands });
  }

  private closed(syntax: Syntax): Syntax {
    return this.accept(")") ? syntax : this.fail("an operator or ')'");
  }
}

/** `isColumn` lets it refuse a keyword that the writer may have meant as a column. */
export function parseExpression(source: string, isColumn: (name: string) => boolean = () => false): Syntax {
  if (source.length > EXPRESSION_CHARS_MAX) {
    throw new ExpressionError(`the expression is longer than ${EXPRESSION_CHARS_MAX} characters`);
  }
  const tokens = tokenize(source);
  const clash = tokens.find(({ kind, text }) => kind === "name" && isKeyword(text) && isColumn(text));
  if (clash !== undefined) {
    throw syntaxError(
      source,
      clash.start,
      `${quote(clash.text)} is both a keyword and a column; rename the column`,
    );
  }
  return new Parser(source, tokens).whole();
}
