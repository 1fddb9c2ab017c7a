/**
 * Checked expressions. Every column, at every step of a chain, is an expression over the pushed fields, so
 * selecting and renaming cost nothing at run time. Equal expressions have equal ids: the engine computes each
 * once an event, and a registration compares ids to tell a change of meaning from a change of spelling.
 */
import { createHash } from "node:crypto";
import { quote, quoteAll } from "../core/errors.js";
import { ExpressionError } from "./lexer.js";
import { type Constant, EXPRESSION_DEPTH_MAX, parseExpression, type Syntax, tooDeep } from "./parser.js";

export const FIELD_TYPES = ["str", "i64", "f64", "bool", "bytes", "datetime", "json"] as const;
export type FieldType = (typeof FIELD_TYPES)[number];
/** The type of the literal `null` fits anywhere. */
export type ValueType = FieldType | "null";

const CASTS = { str: "str", int: "i64", float: "f64", bool: "bool" } as const;
const ARITHMETIC = ["+", "-", "*", "/"] as const;
type Comparison = "<" | "<=" | ">" | ">=" | "==" | "!=";
export type Operation =
  | (typeof ARITHMETIC)[number]
  | Comparison
  | keyof typeof CASTS
  | "and"
  | "or"
  | "not"
  | "isnull"
  | "fillna"
  | "quadkey";

export type Expression = { id: string; type: ValueType; depth: number } & (
  | { kind: "field"; name: string }
  | { kind: "constant"; value: Constant }
  | { kind: "operation"; operation: Operation; operands: Expression[] }
);

export type Columns = ReadonlyMap<string, Expression>;

export class UnknownColumnError extends ExpressionError {
  readonly column: string;

  constructor(name: string, columns: Columns) {
    super(`unknown column ${quote(name)}; the columns here are ${quoteAll(columns.keys())}`);
    this.column = name;
  }
}

/** Columns built on columns nest further than any one expression may. The engine recurses this deep, on the stack. */
export const CHAIN_DEPTH_MAX = 768;
const ID_CHARS_MAX = 200;

/** Long ids are digested, or `x = x + x` repeated would double one at each step. */
const shortId = (text: string): string =>
  text.length > ID_CHARS_MAX ? createHash("sha256").update(text).digest("base64") : text;

export const field = (name: string, type: FieldType): Expression => ({
  kind: "field",
  name,
  type,
  id: shortId(`${JSON.stringify(name)}:${type}`),
  depth: 0,
});

const CONSTANT_TYPES: Record<string, ValueType> = {
  bigint: "i64",
  number: "f64",
  string: "str",
  boolean: "bool",
};

export function constant(value: Constant): Expression {
  const type = CONSTANT_TYPES[typeof value] ?? "null";
  const text = Object.is(value, -0) ? "-0" : String(value);
  return { kind: "constant", value, type, id: shortId(`${type} ${JSON.stringify(text)}`), depth: 0 };
}

export function operation(name: Operation, type: ValueType, ...operands: Expression[]): Expression {
  const depth = 1 + Math.max(...operands.map((operand) => operand.depth));
  if (depth > CHAIN_DEPTH_MAX)
    throw new ExpressionError(`the chain exceeds the depth limit of ${CHAIN_DEPTH_MAX} levels`);
  const id = shortId(`${name}(${operands.map((operand) => operand.id).join(",")})`);
  return { kind: "operation", operation: name, operands, type, id, depth };
}

/** The pushed field whose text comes out of an expression as it is, if there is one. */
export function sourceField(expression: Expression): string | undefined {
  if (expression.kind !== "operation") return expression.kind === "field" ? expression.name : undefined;
  return ["fillna", "str", "int"].includes(expression.operation)
    ? sourceField(expression.operands[0])
    : undefined;
}

export function column(columns: Columns, name: string): Expression {
  const found = columns.get(name);
  if (found !== undefined) return found;
  throw new UnknownColumnError(name, columns);
}

export function cast(operand: Expression, target: string): Expression {
  if (!Object.hasOwn(CASTS, target)) {
    throw new ExpressionError(`cannot cast to ${quote(target)}; the types are str, int, float and bool`);
  }
  return operation(target as keyof typeof CASTS, CASTS[target as keyof typeof CASTS], operand);
}

function need(what: string, operands: Expression[], ...types: ValueType[]): void {
  const wrong = operands.find(({ type }) => type !== "null" && !types.includes(type));
  if (wrong !== undefined)
    throw new ExpressionError(`${what} needs ${types.join(" or ")}, not ${wrong.type}`);
}

const isNumeric = ({ type }: Expression): boolean => type === "i64" || type === "f64";

function checkComparison(operator: Comparison, left: Expression, right: Expression): Expression {
  if (
    left.type !== right.type &&
    !(isNumeric(left) && isNumeric(right)) &&
    left.type !== "null" &&
    right.type !== "null"
  ) {
    throw new ExpressionError(
      `'${operator}' cannot compare ${left.type} with ${right.type}; cast one of them`,
    );
  }
  return operation(operator, "bool", left, right);
}

function checkOperation(operator: string, syntax: Syntax[], operands: Expression[]): Expression {
  if (operator === "and" || operator === "or" || operator === "not") {
    need(`'${operator}'`, operands, "bool");
    return operation(operator, "bool", ...operands);
  }
  const arithmetic = ARITHMETIC.find((symbol) => symbol === operator);
  if (arithmetic !== undefined) {
    need(`'${operator}'`, operands, "i64", "f64");
    const type = (["f64", "i64"] as const).find((wanted) =>
      operands.some((operand) => operand.type === wanted),
    );
    return operation(arithmetic, type ?? "null", ...operands);
  }
  const nullSide = syntax.findIndex((side) => side.kind === "literal" && side.value === null);
  if (nullSide < 0 || (operator !== "==" && operator !== "!=")) {
    return checkComparison(operator as Comparison, operands[0], operands[1]);
  }
  const isNull = operation("isnull", "bool", operands[1 - nullSide]);
  return operator === "==" ? isNull : operation("not", "bool", isNull);
}

const ARITIES = new Map([
  ["isnull", 1],
  ["cast", 2],
  ["quadkey", 3],
]);

function check(syntax: Syntax, columns: Columns, depth: number): Expression {
  if (syntax.kind === "literal") return constant(syntax.value);
  if (syntax.kind === "name") return column(columns, syntax.name);
  if (depth > EXPRESSION_DEPTH_MAX) throw tooDeep();
  const checkAll = (operands: Syntax[]) => operands.map((operand) => check(operand, columns, depth + 1));
  if (syntax.kind === "operation")
    return checkOperation(syntax.operator, syntax.operands, checkAll(syntax.operands));

  const { name, operands } = syntax;
  const arity = ARITIES.get(name);
  if (arity === undefined) {
    throw new ExpressionError(
      `unknown function ${quote(name)}; the functions are ${quoteAll(ARITIES.keys())}`,
    );
  }
  if (operands.length !== arity)
    throw new ExpressionError(`${name} takes ${arity} argument(s), not ${operands.length}`);
  if (name === "cast") {
    const [operand, target] = operands;
    const typeName =
      target.kind === "name" ? target.name : target.kind === "literal" ? String(target.value) : "";
    return cast(checkAll([operand])[0], typeName);
  }
  const checked = checkAll(operands);
  if (name === "isnull") return operation("isnull", "bool", ...checked);
  need("quadkey", checked, "i64", "f64");
  need("quadkey's zoom", checked.slice(2), "i64");
  return operation("quadkey", "i64", ...checked);
}

export function checkExpression(source: string, columns: Columns): Expression {
  return check(
    parseExpression(source, (name) => columns.has(name)),
    columns,
    1,
  );
}

export function checkCondition(source: string, columns: Columns): Expression {
  const condition = checkExpression(source, columns);
  need("a condition", [condition], "bool");
  return condition;
}
