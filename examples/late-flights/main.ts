import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as bv from "freshet";
import { Airport, Country, Flight, LATE_MINUTES } from "./features.js";
import { type Features, train } from "./model.js";

type Row = { date: string; origin: string; delay: number };
const readRows = async (path: string | URL): Promise<Row[]> =>
  (await readFile(path, "utf8"))
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line) as Row);

// The first 2,000 flights are our history, and the rest have yet to leave.
const flights = await readRows(new URL("../../data/flights.jsonl", import.meta.url));
const folder = await mkdtemp(join(tmpdir(), "late-flights-"));
const [past, out, dataDir] = ["past.json", "training.jsonl", "data"].map((name) => join(folder, name));
await writeFile(past, JSON.stringify(flights.splice(0, 2000)));
const history = { events: { Flight: past }, time: "date" };

// 1. Each past flight, with the features as they stood just before it. Their columns are named Table.feature.
await bv.trainingSet([Airport, Country], { ...history, out });
const examples = (await readRows(out)).map((row) => ({
  features: Object.fromEntries(Object.entries(row).filter(([name]) => name.includes("."))) as Features,
  label: row.delay >= LATE_MINUTES,
}));

// 2. A model.
const chanceOfLate = train(examples);
console.log(`trained on ${examples.length} flights`);

// 3. An engine that starts with its windows full. Its clock is set by hand, since these flights left in 2001.
const { until } = await bv.importHistory([Airport, Country], { ...history, dataDir });
const clock = bv.manualClock(until);
const app = await bv.open({ dataDir, clock });

// 4. Score each new flight from the same features, then push how it went.
const prefixed = (table: string, row: Features) =>
  Object.entries(row).map(([name, value]) => [`${table}.${name}`, value] as const);
const outcomes: { chance: number; wasLate: boolean }[] = [];
for (const { date, origin, delay } of flights) {
  clock.advance(Date.parse(`${date} UTC`) - clock.now());
  const [airport, country] = await app.batchGet([
    [Airport, origin],
    [Country, []],
  ]);
  const features = Object.fromEntries([...prefixed("Airport", airport), ...prefixed("Country", country)]);
  outcomes.push({ chance: chanceOfLate(features), wasLate: delay >= LATE_MINUTES });
  await app.push(Flight, { origin, delay });
}
await app.close();
await rm(folder, { recursive: true });

outcomes.sort((a, b) => b.chance - a.chance);
const countLate = (some: typeof outcomes) => some.filter(({ wasLate }) => wasLate).length;
console.log(`late, of the 200 that it feared most: ${countLate(outcomes.slice(0, 200))}`);
console.log(`late, of the 200 that it feared least: ${countLate(outcomes.slice(-200))}`);
