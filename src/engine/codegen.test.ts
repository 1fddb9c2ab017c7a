import { expect, test } from "vitest";
import { compile, inSmallFunctions, js } from "./codegen.js";

test.for(["text", 0.5, Number.NaN])("%s cannot enter source", (value) => {
  expect(() => js`${value}`).toThrow();
});

test("an object is referred to, and its text stays out of the source", () => {
  const named = { text: "'); throw 1; //" };
  const read = compile(js`() => ${named}.text`);
  expect(read()).toBe(named.text);
  expect(String(read)).not.toContain("throw");
});

test("statements keep their order across small functions", () => {
  const indexes = Array.from({ length: 600 }, (_, index) => index);
  const seen = [];
  compile(
    js`(seen) => { ${inSmallFunctions(
      indexes.map((index) => js`seen.push(${index});`),
      js`seen`,
    )} }`,
  )(seen);
  expect(seen).toEqual(indexes);
});
