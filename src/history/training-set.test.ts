import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readAll, save, scratch } from "../../test/cli/scratch.js";
import * as bv from "../sdk/index.js";

const Pay = bv.event(
  "Pay",
  { user: bv.str(), amount: bv.f64(), id: bv.str().optional() },
  { dedupeKey: "id", keepEventsFor: "forever" },
);
const Login = bv.event("Login", { user: bv.str() });
const Payer = bv.table("Payer", Pay, { key: "user" }, (e) => ({
  n: bv.count({ window: "1h" }),
  last: bv.last(e.amount),
}));
const Visitor = bv.table("Visitor", Login, { key: "user" }, () => ({ n: bv.count() }));

const PAY = save(
  "pay.csv",
  `at,user,amount,id,fraud,zip
2024-01-01 10:30,a,3,p3,1,007
2024-01-01T11:00:00+01:00,a,1,p1,0,10
2024-01-01 10:00,a,2,p2,,11
2024-01-01 10:31,a,3,p3,1,007
2024-01-01 12:00,a,4,p4,0,12
`,
);

async function build(options, name = "out.csv", tables = [Payer]) {
  const out = join(scratch, name);
  const result = await bv.trainingSet(tables, { events: { Pay: PAY }, time: "at", out, ...options });
  const lines = readFileSync(out, "utf8").trimEnd().split("\n");
  return { ...result, out, lines, tails: lines.slice(1).map((line) => line.split(",").slice(-2).join()) };
}

test("each event gets the features from just before it, in time order with ties in file order", async () => {
  const { lines, duplicates } = await build({});
  expect(lines).toEqual([
    "at,user,amount,id,fraud,zip,Payer.n,Payer.last",
    "2024-01-01T10:00:00.000Z,a,1.0,p1,0,10,0,",
    "2024-01-01T10:00:00.000Z,a,2.0,p2,,11,1,1.0",
    "2024-01-01T10:30:00.000Z,a,3.0,p3,1,007,2,2.0",
    "2024-01-01T12:00:00.000Z,a,4.0,p4,0,12,0,3.0",
  ]);
  expect(duplicates).toBe(1);
  expect((await build({ read: "after" })).tails).toEqual(["1,1.0", "2,2.0", "3,3.0", "1,4.0"]);
});

test("other columns get the type of their cells, and a code keeps its zeros", async () => {
  const { out, columns } = await build({}, "out.parquet");
  expect(columns.map(({ type }) => type).join()).toBe("datetime,str,f64,str,i64,str,i64,f64");
  expect((await readAll(out, { fraud: "i64?", zip: "json", "Payer.last": "f64?" })).rows).toEqual([
    [0, "10", null],
    [null, "11", 1],
    [1, "007", 2],
    [0, "12", 3],
  ]);
});

test("labels keep their order and never see a later event", async () => {
  const labels = save(
    "labels.csv",
    "when,User,y\n2024-01-02,a,1\n2024-01-01 10:30,a,0\n2024-01-01 10:30,b,0\n2023-01-01,a,1\n",
  );
  const { lines, tails } = await build({ labels, labelTime: "when" });
  expect(lines[0]).toBe("when,user,y,Payer.n,Payer.last");
  expect(tails).toEqual(["0,4.0", "2,2.0", "0,", "0,"]);
  expect((await build({ labels, labelTime: "when", read: "after" })).tails[1]).toBe("3,3.0");
  await expect(build({ labels: save("keyless.csv", "at,who\n2024-01-02,a\n") })).rejects.toThrow(
    'has the key of no table: it lacks "user"',
  );
});

test("an event gets another event's tables by their key, and JSON rows may bring new names", async () => {
  const logins = save("logins.jsonl", '{"at":1704103300,"user":"a"}\n{"at":1704103400,"user":"a","via":[1]}');
  const { lines } = await build({ events: { Pay: PAY, Login: logins } }, "out.jsonl", [Payer, Visitor]);
  expect(lines.map((line) => JSON.parse(line)).slice(2, 5)).toMatchObject([
    { event: "Login", via: null, amount: null, "Payer.n": 2, "Visitor.n": 0 },
    { event: "Login", via: [1], "Payer.n": 2, "Visitor.n": 1 },
    { event: "Pay", fraud: 1, "Payer.n": 2, "Visitor.n": 2 },
  ]);
  expect((await build({}, "out.csv", [Payer, Visitor])).notes).toEqual([
    "Visitor is left out: the history has no Login",
  ]);
});

test("text stays text in a spreadsheet, unless it is wanted verbatim", async () => {
  const events = { Pay: save("formula.csv", "at,user,amount,id,n\n2024-01-01,=1+1,-2,x,-5\n") };
  const safe = await build({ events });
  expect(safe.lines[1]).toContain(",'=1+1,-2.0,x,-5,");
  expect(safe.notes).toEqual([expect.stringContaining("--verbatim")]);
  expect((await build({ events, verbatim: true })).lines[1]).toContain(",=1+1,");
});

test.each([
  ["2024-01-01,a,x", 'line 3, column "amount": "x" is not a number'],
  ["01/02/2024,a,1", "--date-order"],
  ["1969-01-01,a,1", 'line 3, column "at": 1969-01-01T00:00:00.000Z is before 1970'],
  [`2024-01-01,${"k".repeat(5000)},1`, "longer than 4096 bytes"],
])("a bad row stops both jobs with its place, and leaves nothing (%#)", async (row, message) => {
  const events = { Pay: save("bad.csv", `at,user,amount\n2024-01-01,a,1\n${row}\n`) };
  const before = readdirSync(scratch);
  await expect(build({ events }, "never.parquet")).rejects.toThrow(message);
  const dataDir = join(scratch, "never", "data");
  await expect(bv.importHistory([Payer], { events, time: "at", dataDir })).rejects.toThrow(message);
  expect(readdirSync(scratch)).toEqual(before);
});

test("a job that is stopped while it writes leaves nothing", async () => {
  const before = readdirSync(scratch);
  const stopper = new AbortController();
  const onProgress = ({ phase }) => phase === "replaying" && stopper.abort();
  await expect(build({ onProgress, signal: stopper.signal }, "never.csv")).rejects.toThrow("aborted");
  expect(readdirSync(scratch)).toEqual(before);
});

test("an import has the features, the dedupe ids and the retained events", async () => {
  const options = { events: { Pay: PAY }, time: "at", dataDir: join(scratch, "imported") };
  expect(await bv.importHistory([Payer], options)).toMatchObject({ events: 4, entities: { Payer: 1 } });
  await expect(bv.importHistory([Payer], options)).rejects.toThrow("holds data already");
  const registered = await build({ ...options, events: undefined }, "out.csv", []);
  expect(registered.tails).toEqual((await build({})).tails);
  const app = await bv.open({ dataDir: options.dataDir, clock: { now: () => Date.UTC(2024, 0, 1, 12, 30) } });
  expect(await app.push(Pay, { user: "a", amount: 9, id: "p4" })).toMatchObject({ duplicate: true });
  expect(await app.get(Payer, "a")).toEqual({ n: 1, last: 4 });
  await app.close();
});

test("an import refuses the future, unless it is moved to end now", async () => {
  const events = { Pay: save("future.csv", "at,user,amount\n2999-01-01,a,1\n2999-01-02,a,2\n") };
  const options = { events, time: "at", dataDir: join(scratch, "future") };
  await expect(bv.importHistory([Payer], options)).rejects.toThrow(/line 2.*future.*--end-now/);
  expect(existsSync(options.dataDir)).toBe(false);
  await bv.importHistory([Payer], { ...options, endNow: true });
  const app = await bv.open({ dataDir: options.dataDir });
  expect(await app.get(Payer, "a")).toEqual({ n: 1, last: 2 });
  await app.close();
});
