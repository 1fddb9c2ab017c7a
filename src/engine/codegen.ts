/**
 * The only place where source is built and compiled. Generated code is glue: calls to ordinary functions,
 * with constant offsets. Nothing but integers and identifiers invented here enters it; names and literals
 * from a pipeline stay behind the objects that it refers to.
 */
import assert from "node:assert";

/** A piece of source. Only the `js` tag makes one. */
class Code {
  readonly parts: readonly (string | object)[];

  constructor(parts: readonly (string | object)[]) {
    this.parts = parts;
  }
}

export type { Code };

/** An interpolated object or function becomes a constant that refers to it; lists of code become lines. */
export function js(texts: TemplateStringsArray, ...values: (Code | Code[] | number | object)[]): Code {
  return new Code(
    texts.flatMap((text, index) => {
      const value = values[index];
      if (index === values.length) return [text];
      if (value instanceof Code) return [text, ...value.parts];
      if (Array.isArray(value)) return [text, ...value.flatMap((line: Code) => [...line.parts, "\n"])];
      assert(typeof value === "number" ? Number.isSafeInteger(value) : typeof value !== "string");
      return [text, typeof value === "number" ? String(value) : value];
    }),
  );
}

let compiledCount = 0;

/** Compiles a function expression. Its `toString()` is what was compiled, for a person to read. */
export function compile<F extends (...args: never[]) => unknown>(code: Code): F {
  const names = new Map<object, string>();
  const nameOf = (constant: object): string => {
    const kind = typeof constant === "function" ? constant.name : constant.constructor.name;
    if (!names.has(constant)) names.set(constant, `${kind.replaceAll(/\W/g, "")}_${names.size}`);
    return names.get(constant)!;
  };
  const body = code.parts.map((part) => (typeof part === "string" ? part : nameOf(part))).join("");
  // V8 treats captured constants as constants only in a function that exists once, so no source may repeat.
  const source = `"use strict"; // ${compiledCount++}\nconst [${[...names.values()].join()}] = constants;\nreturn (${body});`;
  // oxlint-disable-next-line typescript/no-implied-eval
  return (new Function("constants", source) as (constants: object[]) => F)([...names.keys()]);
}

/** V8 does not optimise a huge function, and inlines only so much into a small one. */
const STATEMENTS_PER_FUNCTION = 8;

/** Code that runs the statements in order, from a tree of small functions that take `parameters`. */
export function inSmallFunctions(statements: Code[], parameters: Code): Code {
  if (statements.length <= STATEMENTS_PER_FUNCTION) return js`${statements}`;
  const calls: Code[] = [];
  for (let start = 0; start < statements.length; start += STATEMENTS_PER_FUNCTION) {
    const part = compile(
      js`function part(${parameters}) {\n${statements.slice(start, start + STATEMENTS_PER_FUNCTION)}}`,
    );
    calls.push(js`${part}(${parameters});`);
  }
  return inSmallFunctions(calls, parameters);
}
