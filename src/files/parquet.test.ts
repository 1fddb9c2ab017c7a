import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { DuckDBInstance } from "@duckdb/node-api";
import { expect, test } from "vitest";
import { readAll, save, scratch } from "../../test/cli/scratch.js";

const duckdb = await (await DuckDBInstance.create()).connect();

async function parquetOf(query, options = "COMPRESSION snappy") {
  const path = join(scratch, "t.parquet");
  await duckdb.run(`COPY (${query}) TO '${path}' (FORMAT parquet, ${options})`);
  return path;
}

test.each([
  ["(-9223372036854775808)::BIGINT", "i64", -9223372036854775808n],
  ["7::BIGINT", "i64", 7],
  ["7::BIGINT", "f64", 7],
  ["9007199254740993::BIGINT", "str", "9007199254740993"],
  ["9007199254740993::DECIMAL(18,0)", "i64", 9007199254740993n],
  ["-9007199254740993::DECIMAL(38,0)", "i64", -9007199254740993n],
  ["18446744073709551615::UBIGINT", "str", "18446744073709551615"],
  ["12.34::DECIMAL(9,2)", "f64", 12.34],
  ["'NaN'::DOUBLE", "f64?", null],
  ["NULL::VARCHAR", "str?", null],
  ["1::TINYINT", "bool", true],
  ["TIMESTAMP '2024-01-31 09:30:00.123456'", "datetime", Date.UTC(2024, 0, 31, 9, 30, 0, 123)],
  ["TIMESTAMP '2024-01-31 09:30:00'", "str", "2024-01-31T09:30:00.000Z"],
  ["DATE '1950-01-31'", "datetime", Date.UTC(1950, 0, 31)],
  ["'\\xFF\\x00'::BLOB", "bytes", Uint8Array.of(255, 0)],
  ["{a: [1, 2], b: 'x'}", "json", { a: [1, 2], b: "x" }],
  [`'{"n": 9007199254740993}'::JSON`, "json", { n: 9007199254740993n }],
])("reads %s as %s", async (literal, type, value) => {
  const path = await parquetOf(`SELECT ${literal} AS "My Value", 1 AS other`);
  expect(await readAll(path, { my_value: type })).toMatchObject({ rows: [[value]], error: undefined });
});

test.each(["snappy", "zstd", "gzip"])("reads %s row groups in order, up to a bad row", async (codec) => {
  const query = "SELECT nullif(range, 9000) AS n FROM range(10000)";
  const path = await parquetOf(query, `COMPRESSION ${codec}, ROW_GROUP_SIZE 2048`);
  const { rows, error } = await readAll(path, { n: "i64", absent: "str?" }, { skip: 5 });
  expect(rows).toEqual(Array.from({ length: 8995 }, (_, index) => [index + 5, null]));
  expect(error).toBe('t.parquet, row 9001, column "n": is null, but a value is required');
});

test("reads a gzipped file, and refuses one that is cut short", async () => {
  const bytes = readFileSync(await parquetOf("SELECT 1 AS n"));
  expect((await readAll(save("t.gz", gzipSync(bytes)), { n: "i64" })).rows).toEqual([[1]]);
  const { error } = await readAll(save("cut.parquet", bytes.subarray(0, -9)), { n: "i64" });
  expect(error).toContain("cut.parquet: cannot be read as Parquet");
});
