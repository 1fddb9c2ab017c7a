import { gzipSync } from "node:zlib";
import * as fc from "fast-check";
import Papa from "papaparse";
import { expect, test } from "vitest";
import { readAll, save } from "../../test/cli/scratch.js";

const TYPES = { user_id: "str", amount: "f64", ok: "bool" };
const ROWS = [
  ["Zoë, A", 1234.5, true],
  ["bob", -2, false],
];
const CLEAN = 'user_id,amount,ok\n"Zoë, A",1234.5,true\nbob,-2,false\n';
const read = (content, types = TYPES, options = {}) => readAll(save("t.csv", content), types, options);

test.each(
  Object.entries({
    "as a program writes it": CLEAN,
    gzipped: gzipSync(CLEAN),
    "with a BOM and CR LF": `\ufeff${CLEAN.replaceAll("\n", "\r\n")}`,
    "with CR alone and no last line end": CLEAN.trim().replaceAll("\n", "\r"),
    "with mixed line ends": CLEAN.replace("\n", "\r\n"),
    "with decomposed accents": CLEAN.normalize("NFD"),
    "from a German spreadsheet": "sep=;\nUser ID;Amount;OK\nZoë, A;1.234,5;TRUE\nbob;-2,00;FALSE\n;;\n",
    "with tabs, other columns and another order":
      "ok\tx\tuserId\tamount\nyes\t\tZoë, A\t1,234.50\nno\t1\tbob\t(2)",
    "under a title, a comment and empty rows": `Payments; May,,\n# exported\n\n,,\n${CLEAN}\n  \n`,
    "with spaces after separators": 'amount, user_id , ok\n1234.5, "Zoë, A", 1\n-2, bob , 0\n',
    "with separators at line ends": CLEAN.replaceAll("\n", ",\n"),
    "joined from two files": CLEAN.replace("bob", "user_id,amount,ok\nbob"),
  }),
)("reads a file %s", async (_, content) => {
  expect(await read(content)).toMatchObject({ rows: ROWS, error: undefined });
});

test.each([
  ["c,x,true", 't.csv, line 4, column "amount": "x" is not a number'],
  ["c,,true", 't.csv, line 4, column "amount": is empty, but a value is required'],
  ["c,1,maybe\nd,x,true", 'line 4, column "ok": "maybe" is not true or false'],
  ["c,1,5,true", 'line 4: "c,1,5,true" has 4 cells where the header has 3'],
  ["c,1", "has 2 cells where the header has 3"],
  ['"c,1,true\nd,2,true\n', "line 4: a quote is opened and never closed"],
  ['"c" d,1,true\n"e",1,true\n', "line 4: a quoted cell has text after its closing quote"],
  ["Total,1232.5,1\n\n", 'line 4: the last row starts with "Total"'],
  [Buffer.from("Zo\xeb,1,true\n", "latin1"), "line 4: is not UTF-8 text"],
  [`"${"x\n".repeat(2_200_000)}`, "line 4: the row is longer than 4 MiB"],
])("yields the rows before bad row %#, then says where and why", async (tail, message) => {
  const { rows, error } = await read(Buffer.concat([Buffer.from(CLEAN), Buffer.from(tail)]));
  expect(rows).toEqual(ROWS);
  expect(error).toContain(message);
});

test("a row that starts with Total is data when rows follow it", async () => {
  const { rows, error } = await read("user_id,amount,ok\nTotal,1,1\nShell,2,1\nTotal,3,1\n");
  expect([rows.map(([name]) => name), error]).toEqual([["Total", "Shell", "Total"], undefined]);
});

test("names what is wrong with the file as a whole", async () => {
  expect((await read("")).error).toBe("t.csv: is empty");
  expect((await read("user_id;price;ok\na;1;1")).error).toContain('"amount" among "user_id", "price", "ok"');
  expect((await read("User ID,userId,amount,ok\n")).error).toContain('several columns could be "user_id"');
  expect((await read(gzipSync(CLEAN).subarray(0, 30))).error).toContain("damaged or cut short");
  expect((await read("PK\x03\x04....")).error).toContain("save the sheet as CSV");
  expect((await readAll("absent.csv", TYPES)).error).toBe("absent.csv: no such file or directory");
});

test("counts lines through titles, blank rows and line breaks in cells", async () => {
  const { places } = await read('Title\n\nuser_id,amount,ok\n"a\r\nb",1,1\n\nc,2,0\n');
  expect(places).toEqual([{ line: 4 }, { line: 7 }]);
});

test("empty cells and absent columns are null only where that is allowed", async () => {
  const { rows } = await read("a,b,c,x\n,,NA,1\n", { a: "str", b: "str?", c: "i64?", d: "f64?" });
  expect(rows).toEqual([["", null, null, null]]);
});

test("a column borrows the decimal mark that another one shows", async () => {
  const { rows } = await read("grams\tprice\n1.234\t12,5\n", { grams: "f64", price: "f64" });
  expect(rows).toEqual([[1234, 12.5]]);
});

test("skipped rows are not checked, and blank ones are not counted", async () => {
  const content = CLEAN.replace("\n", "\nbad\n\nworse,x,y\n");
  expect(await read(content, TYPES, { skip: 2 })).toMatchObject({ rows: ROWS, error: undefined });
  expect((await read(content, TYPES, { skip: 5 })).error).toContain("has 4 rows, fewer than the 5 to skip");
});

test("any text survives quoting and the cuts between chunks", async () => {
  const text = fc.string({ unit: fc.constantFrom("a", "é", "😀", '"', ",", ";", "\n", " ") });
  const cells = await fc.sample(text, { seed: 7, numRuns: 30_000 });
  const rows = cells.map((cell, index) => [cell.trim(), index]);
  const content = Papa.unparse([["text", "n"], ...rows, ["last", "x"]]);
  const result = await read(content, { text: "str", n: "i64" });
  expect(result.rows).toEqual(rows);
  expect(result.error).toContain(`line ${content.split("\n").length}, column "n"`);
});
