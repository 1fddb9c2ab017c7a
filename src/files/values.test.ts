import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Dialect } from "./dialect.js";
import { ValueReader } from "./values.js";

/** Reads one CSV column; gives the values, or the complaint about the first bad cell. */
function read(type, cells, { separator = ",", ...options } = {}) {
  const column = { name: "x", type };
  const dialect = new Dialect({ columns: [column], ...options });
  dialect.consider({ columns: [cells], separator });
  const reader = new ValueReader(column, dialect);
  const { values, fault } = reader.read(cells, 0, cells.length);
  return fault ?? values;
}

test.each([
  [
    "f64",
    ["1.234", "1,234.5", "1.5E+03", ".5", "+2", "12,34,567.5"],
    [1.234, 1234.5, 1500, 0.5, 2, 1234567.5],
  ],
  ["f64", ["1.234", "1,234", "12,5", "1\u00a0234,5"], [1234, 1.234, 12.5, 1234.5]],
  ["f64", ["(2.5)", "2.5-", "\u22122.5", "１２", "1'234"], [-2.5, -2.5, -2.5, 12, 1234]],
  ["i64", ["007", "12.0", "1e3", "1,234,567", "1,234"], [7, 12, 1000, 1234567, 1234]],
  ["i64", ["9007199254740993", "-9223372036854775808.0"], [9007199254740993n, -9223372036854775808n]],
  ["json", ['{"a":1}', "5", "word"], [{ a: 1 }, 5, "word"]],
  ["str", ["007", "NA", "1.50"], ["007", "NA", "1.50"]],
])("reads %s from %j", (type, cells, values) => {
  expect(read(type, cells)).toEqual(values);
});

test.each([
  ["f64", ["1,234"], "--decimal point or --decimal comma"],
  ["f64", ["1.5", "2,5"], "whose decimal mark is a point"],
  ["f64", ["0x10"], "is not a number"],
  ["f64", ["1e999"], "is not a finite number"],
  ["f64", ["n/a"], "means no value"],
  ["i64", ["9007199254740992.5"], "is not a whole number"],
  ["i64", ["1.000"], "--decimal"],
  ["i64", ["1.23457E+18"], "has lost digits"],
  ["json", ["{'a': 1}"], "is not valid JSON"],
  ["datetime", ["01/02/2024"], "--date-order dmy or --date-order mdy"],
  ["datetime", ["31/01/2024", "01/31/2024"], "puts the day first"],
  ["datetime", ["2023-02-29"], "is not a real date"],
  ["datetime", ["1 Foo 2023"], "is not a real date"],
  ["datetime", ["2024-01-31T09:00:00", "2024-01-31T25:00:00"], "is not a real time of day"],
  ["datetime", ["2024-01-31 09:30 EST"], "names the time zone EST"],
  ["datetime", ["45322"], "--time-unit"],
  ["datetime", ["20240131093000"], "--time-unit"],
])("refuses %s from %j", (type, cells, message) => {
  expect(read(type, cells)).toContain(message);
});

test("an option settles what a file leaves open", () => {
  expect(read("f64", ["1.234"], { separator: ";" })).toContain("--decimal");
  expect(read("f64", ["1.234"], { separator: ";", decimal: "comma" })).toEqual([1234]);
  expect(read("datetime", ["01/02/2024"], { dateOrder: "mdy" })).toEqual([Date.UTC(2024, 0, 2)]);
  expect(read("datetime", ["45322.5"], { timeUnit: "excel" })).toEqual([Date.UTC(2024, 0, 31, 12)]);
  expect(read("datetime", ["5"], { timeUnit: "s" })).toEqual([5000]);
});

test.each([
  "2024-01-31T21:30:00Z",
  "2024-01-31 21:30",
  "2024-02-01T03:00:00+05:30",
  "2024-01-31 16:30:00.000000-0500",
  "2024-01-31 21:30:00 UTC",
  "20240131T213000Z",
  "2024/1/31 21:30",
  "31.01.2024 21:30",
  "31/01/24 21:30",
  "1/31/2024, 9:30:00 PM",
  "31-Jan-2024 21:30",
  "January 31, 2024 9:30pm",
  "Wed, 31 Jan 2024 21:30:00 GMT",
  "31/Jan/2024:22:30:00 +0100",
  "1706736600",
  "1706736600000",
  "1706736600000999",
  "1706736600000999999",
])("reads the time %s", (cell) => {
  const time = Date.UTC(2024, 0, 31, 21, 30);
  expect(read("datetime", [cell, cell])).toEqual([time, time]);
});

test("one date past the 12th settles the order for its column", () => {
  expect(read("datetime", ["01/02/2024", "13/02/2024"])).toEqual([
    Date.UTC(2024, 1, 1),
    Date.UTC(2024, 1, 13),
  ]);
});

test("any instant survives as ISO text and as seconds", async () => {
  const times = await fc.sample(fc.integer({ min: Date.UTC(1980, 0), max: Date.UTC(2099, 0) }), {
    seed: 1,
    numRuns: 3000,
  });
  const iso = times.map((time) => new Date(time).toISOString());
  expect(read("datetime", iso)).toEqual(times);
  const seconds = times.map((time) => (time / 1000).toFixed(3));
  expect(read("datetime", seconds)).toEqual(times);
});
