import { gzipSync } from "node:zlib";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { readAll, save } from "../../test/cli/scratch.js";

const TYPES = { id: "i64", name: "str", tags: "json?" };
const FIRST = '{"id": 9223372036854775807, "name": "Zo\\u00eb", "tags": [{"n": 9007199254740993}]}';
const SECOND = '{"extra": {"a": [1]}, "Name": " é ", "ID": "2"}';
const ROWS = [
  [9223372036854775807n, "Zoë", [{ n: 9007199254740993n }]],
  [2, " é ", null],
];
const read = (content, types = TYPES) => readAll(save("t.jsonl", content), types);

test.each(
  Object.entries({
    "JSON Lines": `${FIRST}\n${SECOND}\n`,
    "gzipped lines": gzipSync(`${FIRST}\n${SECOND}`),
    "lines with a BOM, CR LF and blanks": `\ufeff${FIRST}\r\n \r\n${SECOND}\r\n\r\n`,
    "an array": `[${FIRST},${SECOND}]`,
    "an indented array with a trailing comma": `[\n${FIRST.replaceAll(", ", ",\n  ")},\n${SECOND},\n]\n`,
  }),
)("reads %s, keeping every digit", async (_, content) => {
  expect(await read(content)).toMatchObject({ rows: ROWS, error: undefined });
  expect((await readAll(save("no-extension", content), TYPES)).rows).toEqual(ROWS);
});

test.each([
  ['{"id": NaN}', 'line 3: is not valid JSON: expected a JSON value at "NaN}"'],
  ['{"id": 3\n{"id": 4}', "in the row that starts on line 3"],
  ['{"id": 3, "name": "cut', "line 3: is not valid JSON: the JSON ends without a closing quote"],
  ['{"data": {"id": 3}}', 'line 3, column "id": is missing, but a value is required; the row has "data"'],
  ['{"id": null, "name": ""}', 'column "id": is null'],
  ['{"id": 1.5, "name": ""}', "1.5 is not a whole number"],
  ['{"id": 9223372036854775808, "name": ""}', "does not fit in a 64-bit integer"],
  ["42", 'line 3: "42" is not an object'],
  ["[", 'the array has no closing "]"'],
  [`{"name": "${"x".repeat(4_300_000)}`, "line 3: the row is longer than 4 MiB"],
])("yields the rows before bad row %#, then says where and why", async (tail, message) => {
  const { rows, error } = await read(`${FIRST}\n${SECOND}\n${tail}`);
  expect(rows).toEqual(ROWS);
  expect(error).toContain(message);
});

test("an exact name wins over a like one, in either order", async () => {
  const { rows } = await read('{"ID": 1, "id": 2}\n{"id": 3, "ID": 4}', { id: "i64" });
  expect(rows).toEqual([[2], [3]]);
});

test("agrees with JSON.parse across the cuts between chunks", async () => {
  const row = fc.record({
    text: fc.string({ unit: "grapheme" }),
    float: fc.double({ noNaN: true, noDefaultInfinity: true, min: 1e-300, max: 1e15 }),
    flag: fc.boolean(),
  });
  const rows = await fc.sample(row, { seed: 3, numRuns: 8000 });
  const content = JSON.stringify([...rows, {}], null, 1);
  const result = await read(content, { text: "str", float: "f64", flag: "bool" });
  expect(result.rows).toEqual(rows.map(Object.values));
  expect(result.error).toContain(`line ${content.split("\n").length - 1}, column "text": is missing`);
});
