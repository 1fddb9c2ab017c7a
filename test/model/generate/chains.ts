import type { ChainOp } from "../nodes.js";
import type { Column, Scope } from "./events.js";
import { CAST_TARGETS, columnsOfType, randomExpression, SCALAR_TYPES } from "./expressions.js";
import { times, type Random } from "./random.js";

/** Picks an op and updates `scope` to the columns that it leaves. */
type Step = (random: Random, scope: Scope) => ChainOp;

const DEFAULTS: Record<string, unknown[]> = {
  str: ["none", "a", ""],
  i64: [0, -7],
  f64: [7, 0.5],
  bool: [true, false],
  json: ["none", 3, [1]],
  datetime: ["2031-01-01"],
};

/** Filters lean towards true, so that events still get through a chain of them. */
export const filter: Step = (random, scope) => {
  const condition = () => randomExpression(random, scope, "bool");
  return { op: "filter", expr: times(random.int(1, 3), condition).join(" or ") };
};

function unusedName(random: Random, scope: Scope): string {
  const name = `${random.pick(["a", "m", "z", "Z"])}${random.int(0, 999)}`;
  return scope.has(name) ? unusedName(random, scope) : name;
}

/** Names are defined in byte order, as the server evaluates them, and written in any order. */
const withColumns: Step = (random, scope) => {
  const name = () => (random.chance(0.25) ? random.pick([...scope.keys()]) : unusedName(random, scope));
  const exprs = [...new Set(times(random.int(1, 3), name))].sort().map((column) => {
    const type = random.pick(SCALAR_TYPES);
    const expr = randomExpression(random, scope, type);
    scope.set(column, { type });
    return [column, expr];
  });
  return {
    op: random.pick(["with_columns", "map"]),
    exprs: Object.fromEntries(random.sample(exprs, exprs.length)),
  };
};

const someColumns = (random: Random, scope: Scope, share: number) =>
  random.sample([...scope.keys()], Math.ceil(scope.size * share));

const select: Step = (random, scope) => {
  const fields = someColumns(random, scope, 0.8);
  for (const name of scope.keys()) if (!fields.includes(name)) scope.delete(name);
  return { op: "select", fields };
};

const drop: Step = (random, scope) => {
  const fields = someColumns(random, scope, 0.1);
  for (const name of fields) scope.delete(name);
  return { op: "drop", fields };
};

const rename: Step = (random, scope) => {
  const [a, b] = random.sample([...scope.keys()], 2);
  const mapping = random.chance(0.5) ? { [a]: b, [b]: a } : { [a]: unusedName(random, scope), [b]: a };
  const moved = Object.entries(mapping).map(([from, to]): [string, Column] => [to, scope.get(from)!]);
  for (const from of Object.keys(mapping)) scope.delete(from);
  for (const [to, column] of moved) scope.set(to, column);
  return { op: "rename", mapping };
};

const cast: Step = (random, scope) => {
  const casts = random.sample(columnsOfType(scope, ...Object.keys(DEFAULTS)), 2).map((name) => {
    const type = random.pick(SCALAR_TYPES);
    scope.set(name, { type });
    return [name, CAST_TARGETS[type]];
  });
  return { op: "cast", type_map: Object.fromEntries(casts) };
};

const fillna: Step = (random, scope) => {
  const defaults = someColumns(random, scope, 0.4).map((name) => [
    name,
    random.pick(DEFAULTS[scope.get(name)!.type]),
  ]);
  return { op: "fillna", defaults: Object.fromEntries(defaults) };
};

/** Up to `lengthMax` ops, and the columns that they leave. */
export function randomChain(
  random: Random,
  input: Scope,
  lengthMax: number,
): { ops: ChainOp[]; scope: Scope } {
  const scope = new Map(input);
  const steps = [filter, withColumns, withColumns, select, drop, rename, cast, fillna];
  const ops = times(random.int(0, lengthMax), () =>
    random.pick(scope.size > 4 ? steps : [withColumns])(random, scope),
  );
  return { ops, scope };
}
