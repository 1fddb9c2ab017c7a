import { BIG_INTS, STRINGS, type Scope } from "./events.js";
import type { Random } from "./random.js";

export const CAST_TARGETS = { str: "str", i64: "int", f64: "float", bool: "bool" };
export type ScalarType = keyof typeof CAST_TARGETS;
export const SCALAR_TYPES = Object.keys(CAST_TARGETS) as ScalarType[];

/** How tightly each form binds, loosest first. */
const [OR, AND, NOT, COMPARISON, SUM, PRODUCT, ATOM] = [0, 1, 2, 3, 4, 5, 6];

interface Text {
  text: string;
  binding: number;
}

const atom = (text: string): Text => ({ text, binding: ATOM });

/** A string literal in one of the ways that Python's `repr` writes it. */
function quote(random: Random, value: string): string {
  const mark = random.pick(["'", "'", '"']);
  const escapeNonAscii = random.chance(0.3);
  const body = value.replace(/./gsu, (char) => {
    const code = char.codePointAt(0)!;
    if (char === mark || char === "\\") return `\\${char}`;
    if (code < 0x20) return JSON.stringify(char).slice(1, -1);
    if (code < 0x80 || !escapeNonAscii) return char;
    const [letter, digits] = code < 0x100 ? ["x", 2] : code < 0x10000 ? ["u", 4] : ["U", 8];
    return `\\${letter}${code.toString(16).padStart(digits, "0")}`;
  });
  return mark + body + mark;
}

const LITERALS: Record<ScalarType, (random: Random) => string> = {
  str: (r) => quote(r, r.pick(r.chance(0.5) ? ["a", "b", "u1", "s1"] : STRINGS)),
  i64: (r) => String(r.chance(0.85) ? r.int(-2, 7) : r.pick(BIG_INTS)),
  f64: (r) => r.pick(["0.0", "2.0", "2.5", "-1.5", "10.0", "300.25", "1e-05", "1.5e-07", "1e+16"]),
  bool: (r) => r.pick(["true", "false"]),
};

export const columnsOfType = (scope: Scope, ...types: string[]) =>
  [...scope]
    .filter(([, { type, role }]) => types.includes(type) && role !== "fractional")
    .map(([name]) => name);

export const columnWithRole = (scope: Scope, role: string) =>
  [...scope].find(([, c]) => c.role === role)?.[0];

/** A well-typed expression, with either the client's full parentheses or only those that precedence needs. */
export function randomExpression(random: Random, scope: Scope, type: ScalarType, depth = 2): string {
  const alwaysParenthesise = random.chance(0.5);

  const operand = ({ text, binding }: Text, atLeast: number) =>
    binding < (alwaysParenthesise ? ATOM : atLeast) ? `(${text})` : text;

  const infix = (left: Text, operator: string, right: Text, binding: number): Text => ({
    text: `${operand(left, binding === COMPARISON ? SUM : binding)} ${operator} ${operand(right, binding + 1)}`,
    binding,
  });

  const orNull = (text: Text) => (random.chance(0.03) ? atom("null") : text);

  function leaf(wanted: ScalarType, columnChance: number): Text {
    const columns = columnsOfType(scope, wanted);
    return atom(
      columns.length > 0 && random.chance(columnChance) ? random.pick(columns) : LITERALS[wanted](random),
    );
  }

  function anything(levels: number): Text {
    const untyped = columnsOfType(scope, "json", "datetime");
    return untyped.length > 0 && random.chance(0.2)
      ? atom(random.pick(untyped))
      : make(random.pick(SCALAR_TYPES), levels);
  }

  function cast(wanted: ScalarType, levels: number): Text {
    const target = random.chance(0.8) ? CAST_TARGETS[wanted] : `'${CAST_TARGETS[wanted]}'`;
    return atom(`cast(${operand(anything(levels), OR)}, ${target})`);
  }

  function arithmetic(wanted: ScalarType, levels: number): Text {
    const other = wanted === "f64" && random.chance(0.5) ? "i64" : wanted;
    const [left, right] = random.sample([make(wanted, levels), orNull(make(other, levels, 0.5))], 2);
    const operator = random.pick(["+", "-", "*", "/"]);
    return infix(left, operator, right, "+-".includes(operator) ? SUM : PRODUCT);
  }

  function comparison(levels: number): Text {
    const [left, right] = random.pick<[ScalarType, ScalarType]>([
      ["str", "str"],
      ["str", "str"],
      ["i64", "i64"],
      ["f64", "f64"],
      ["i64", "f64"],
      ["f64", "i64"],
      ["bool", "bool"],
    ]);
    const operator = random.pick(["<", "<=", ">", ">=", "==", "!="]);
    return infix(make(left, levels), operator, orNull(make(right, levels, 0.3)), COMPARISON);
  }

  function quadkey(): Text {
    const [lat, lon] = [columnWithRole(scope, "lat"), columnWithRole(scope, "lon")];
    return lat && lon ? atom(`quadkey(${lat}, ${lon}, ${random.pick([1, 2, 7, 24])})`) : leaf("i64", 1);
  }

  function make(wanted: ScalarType, levels: number, columnChance = 0.95): Text {
    if (levels === 0 || random.chance(0.2)) return leaf(wanted, columnChance);
    const below = levels - 1;
    const only = (...types: ScalarType[]) => (types.includes(wanted) ? 1 : 0);
    return random.weighted(
      [1, () => cast(wanted, below)],
      [2 * only("str"), () => leaf(wanted, columnChance)],
      [4 * only("i64", "f64"), () => arithmetic(wanted, below)],
      [0.3 * only("i64"), quadkey],
      [6 * only("bool"), () => comparison(below)],
      [2 * only("bool"), () => infix(make("bool", below), "and", orNull(make("bool", below)), AND)],
      [2 * only("bool"), () => infix(orNull(make("bool", below)), "or", make("bool", below), OR)],
      [2 * only("bool"), () => ({ text: `not ${operand(make("bool", below), NOT)}`, binding: NOT })],
      [0.5 * only("bool"), () => atom(`isnull(${anything(below).text})`)],
      [only("bool"), () => infix(anything(below), random.pick(["==", "!="]), atom("null"), COMPARISON)],
    );
  }

  return operand(make(type, depth), OR);
}
