import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PYTHON } from "../../scripts/servers.js";
import * as bv from "../../src/sdk/index.js";
import { save, scratch } from "../cli/scratch.js";

const Payment = bv.event("Payment", { id: bv.bigint(), user: bv.str(), amount: bv.f64(), is_new: bv.bool() });
const Payer = bv.table("Payer", Payment, { key: "user" }, (e) => ({
  n: bv.count(),
  spent: bv.sum(e.amount),
  seen: bv.hasSeen(),
  last_id: bv.last(e.id),
  last_user: bv.last(e.user),
  last_at: bv.lastSeen(),
  recent: bv.lastN(e.amount, { n: 2 }),
}));
const payments = save(
  "payments.csv",
  "at,id,user,amount,is_new,zip,fraud\n" +
    "2024-01-01 10:00,9007199254740993,Zoë,2,true,01234,0\n" +
    "2024-01-01 11:00,2,Zoë,3.5,false,99999,1\n",
);

/** Each column's dtype and its last value, as pandas prints them. */
async function inPandas(name, read) {
  const out = join(scratch, name);
  await bv.trainingSet([Payer], { events: { Payment: payments }, time: "at", out });
  const program = `import json, sys, pandas as pd
frame = ${read}
print(json.dumps({name: f"{column.dtype} {column.iloc[-1]}" for name, column in frame.items()}))`;
  return JSON.parse(execFileSync(PYTHON, ["-c", program, out], { encoding: "utf8" }));
}

const text = (value) => expect.stringMatching(`^(str|object) ${value}$`);

test("pandas reads a Parquet training set with the right types", async () => {
  expect(await inPandas("set.parquet", "pd.read_parquet(sys.argv[1])")).toMatchObject({
    at: "datetime64[ms, UTC] 2024-01-01 11:00:00+00:00",
    id: "int64 2",
    user: text("Zoë"),
    amount: "float64 3.5",
    is_new: "bool False",
    zip: text("99999"),
    fraud: "int64 1",
    "Payer.n": "int64 1",
    "Payer.spent": "float64 2.0",
    "Payer.seen": "bool True",
    "Payer.last_user": text("Zoë"),
    "Payer.last_at": "datetime64[ms, UTC] 2024-01-01 10:00:00+00:00",
    "Payer.recent": text("\\[2.0\\]"),
  });
});

test("an integer beside a null keeps all its bits in pandas' nullable types", async () => {
  const read = 'pd.read_parquet(sys.argv[1], dtype_backend="numpy_nullable")';
  expect((await inPandas("set.parquet", read))["Payer.last_id"]).toBe("Int64 9007199254740993");
});

test.for([
  ["set.csv", 'pd.read_csv(sys.argv[1], parse_dates=["at"])'],
  [
    "set.jsonl.gz",
    'pd.read_json(sys.argv[1], lines=True, dtype={"at": "datetime64[ms, UTC]", "Payer.spent": float})',
  ],
])("pandas reads %s", async ([name, read]) => {
  expect(await inPandas(name, read)).toMatchObject({
    at: expect.stringMatching(/^datetime64.* 2024-01-01 11:00:00\+00:00$/),
    user: text("Zoë"),
    amount: "float64 3.5",
    is_new: "bool False",
    "Payer.n": "int64 1",
    "Payer.spent": "float64 2.0",
    "Payer.seen": "bool True",
  });
});
