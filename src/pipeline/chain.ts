import { quote } from "../core/errors.js";
import { encodeText } from "../core/text.js";
import { I64_MAX, I64_MIN } from "../core/value.js";
import {
  cast,
  checkCondition,
  checkExpression,
  column,
  type Columns,
  constant,
  type Expression,
  operation,
} from "./expression.js";
import type { Constant } from "./parser.js";
import { type ChainOp, PIPELINE_LIMITS } from "./payload.js";
import { located, refuse, refuseShape } from "./refusal.js";

/** The events of one source after some chain ops: which of them remain, and with what columns. */
export interface Stream {
  event: string;
  /** Undefined if all remain. */
  filter: Expression | undefined;
  columns: Columns;
}

export type StreamOp = Exclude<ChainOp, { op: "group_by" }>;

const CODE = "invalid_expression";

function addColumns(before: Columns, exprs: [string, string][], path: string): Columns {
  const columns = new Map(before);
  for (const [name, source] of exprs) {
    const expression = located(CODE, `${path}.exprs.${name}`, () => checkExpression(source, columns));
    columns.set(name, expression.type === "null" ? { ...expression, type: "str" } : expression);
  }
  return columns;
}

/** beava computes columns in the byte order of their names. Where only the written order works, that is used. */
function withColumns(columns: Columns, exprs: Map<string, string>, path: string): Columns {
  const sorted = [...exprs].sort(([a], [b]) => Buffer.compare(encodeText(a), encodeText(b)));
  try {
    return addColumns(columns, sorted, path);
  } catch {
    return addColumns(columns, [...exprs], path);
  }
}

function renamed(before: Columns, mapping: Map<string, string>, path: string): Columns {
  for (const name of mapping.keys()) located(CODE, `${path}.mapping`, () => column(before, name));
  const columns = new Map<string, Expression>();
  for (const [name, expression] of before) {
    const newName = mapping.get(name) ?? name;
    if (columns.has(newName)) refuse(CODE, `${path}.mapping`, `two columns would be named ${quote(newName)}`);
    columns.set(newName, expression);
  }
  return columns;
}

function defaultFor({ type }: Expression, value: unknown): Constant {
  if (typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value !== "number" && typeof value !== "bigint") return null;
  const isInteger = Number.isInteger(Number(value)) && value >= I64_MIN && value <= I64_MAX;
  return isInteger && type !== "f64" ? BigInt(value) : Number(value);
}

function replaced<T>(
  before: Columns,
  changes: Map<string, T>,
  path: string,
  replace: (expression: Expression, change: T, path: string) => Expression,
): Columns {
  const columns = new Map(before);
  for (const [name, change] of changes) {
    const place = `${path}.${name}`;
    columns.set(
      name,
      located(CODE, place, () => replace(column(before, name), change, place)),
    );
  }
  return columns;
}

function columnsAfter(columns: Columns, op: Exclude<StreamOp, { op: "filter" }>, path: string): Columns {
  switch (op.op) {
    case "select":
    case "drop": {
      op.fields.forEach((name, index) =>
        located(CODE, `${path}.fields[${index}]`, () => column(columns, name)),
      );
      const listed = new Set(op.fields);
      return new Map([...columns].filter(([name]) => listed.has(name) === (op.op === "select")));
    }
    case "rename":
      return renamed(columns, op.mapping, path);
    case "with_columns":
    case "map":
      return withColumns(columns, op.exprs, path);
    case "cast":
      return replaced(columns, op.type_map, `${path}.type_map`, (expression, target, place) =>
        expression.type === "bytes"
          ? refuse(CODE, place, "a bytes column cannot be cast")
          : cast(expression, target),
      );
    case "fillna":
      return replaced(columns, op.defaults, `${path}.defaults`, (expression, value) =>
        operation("fillna", expression.type, expression, constant(defaultFor(expression, value))),
      );
  }
}

export function applyOp(stream: Stream, op: StreamOp, path: string): Stream {
  if (op.op !== "filter") {
    const columns = columnsAfter(stream.columns, op, path);
    if (columns.size > PIPELINE_LIMITS.columns)
      refuseShape(path, `a chain may have ${PIPELINE_LIMITS.columns} columns`);
    return { ...stream, columns };
  }
  const filter = located(CODE, `${path}.expr`, () => {
    const condition = checkCondition(op.expr, stream.columns);
    return stream.filter === undefined ? condition : operation("and", "bool", stream.filter, condition);
  });
  return { ...stream, filter };
}
