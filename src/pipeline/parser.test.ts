import { parse } from "acorn";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { attempt, mutated } from "../../test/support/mutate.js";
import { ExpressionError } from "./lexer.js";
import { parseExpression } from "./parser.js";

const seed = 1;
const ATOMS = ["a", "b_2", "7", "2.5", "1e-05", "true", "null", "'é\\n\\x41'", '"O\'Hare"'];
const OPERATORS = ["+", "-", "*", "/", "and", "or"];
const COMPARISONS = ["<", "<=", ">", ">=", "==", "!="];

const { tokens } = fc.letrec((tie) => {
  const inner = tie("tokens");
  const joined = (...parts) => fc.tuple(...parts).map((all) => all.flat());
  const word = fc.constantFrom;
  const grouped = joined(word("("), inner, word(")"));
  return {
    tokens: fc.oneof(
      { maxDepth: 4 },
      word(...ATOMS.map((atom) => [atom]), ["-", "3"]),
      joined(inner, word(...OPERATORS), inner),
      joined(
        word("("),
        grouped,
        word(...COMPARISONS),
        word(...ATOMS),
        word("+", "and", "or"),
        grouped,
        word(")"),
      ),
      joined(word("("), word("not"), grouped, word("and", "or"), inner, word(")")),
      joined(word("f"), word("("), inner, word(","), inner, word(")")),
    ),
  };
});

function ours(syntax) {
  if (syntax.kind === "literal")
    return typeof syntax.value === "bigint" ? Number(syntax.value) : syntax.value;
  return syntax.kind === "name"
    ? { name: syntax.name }
    : [syntax.operator ?? syntax.name, ...syntax.operands.map(ours)];
}

/** JavaScript has our precedence, but for a tighter `not`. Its operand is therefore always in parentheses here. */
const JAVASCRIPT = { and: "&&", or: "||", not: "!" };
const spelling = (operator) =>
  Object.keys(JAVASCRIPT).find((word) => JAVASCRIPT[word] === operator) ?? operator;

function theirs(node) {
  if (node.type === "Literal") return node.value;
  if (node.type === "Identifier") return { name: node.name };
  if (node.type === "CallExpression") return [node.callee.name, ...node.arguments.map(theirs)];
  if (node.type === "UnaryExpression")
    return node.operator === "-" ? -node.argument.value : ["not", theirs(node.argument)];
  return [spelling(node.operator), theirs(node.left), theirs(node.right)];
}

function expectSame(words) {
  const source = words.map((word) => JAVASCRIPT[word] ?? word).join(" ");
  expect(ours(parseExpression(words.join(" ")))).toEqual(
    theirs(parse(`(${source})`, { ecmaVersion: 2020 }).body[0].expression),
  );
}

test("expressions have the tree that acorn gives their JavaScript spelling", async () => {
  await fc.assert(fc.property(tokens, expectSame), { seed, numRuns: 300 });
});

test("with tokens mutated, they have acorn's tree or are refused", async () => {
  const withoutNot = tokens.map((words) => words.filter((word) => word !== "not"));
  const token = fc.constantFrom(...ATOMS, ...OPERATORS, ...COMPARISONS, "(", ")", ",");
  await fc.assert(
    fc.property(
      mutated(withoutNot, token),
      (words) => void attempt(() => expectSame(words), ExpressionError),
    ),
    { seed, numRuns: 1000 },
  );
});

test("with characters mutated, every refusal gives a column", async () => {
  const text = tokens.map((words) => words.join(" "));
  await fc.assert(
    fc.property(
      mutated(
        text,
        fc.oneof(fc.constantFrom("'", '"', "\\", ".", "e", "U"), fc.string({ unit: "binary", maxLength: 1 })),
      ),
      (characters) => {
        try {
          parseExpression(characters.join(""));
        } catch (error) {
          expect(error).toBeInstanceOf(ExpressionError);
          expect(error.message).toMatch(/at column \d+$/);
        }
      },
    ),
    { seed, numRuns: 500 },
  );
});

test("not binds looser than a comparison and tighter than and", () => {
  expect(parseExpression("not a < 1 and b")).toEqual(parseExpression("(not (a < 1)) and b"));
});
