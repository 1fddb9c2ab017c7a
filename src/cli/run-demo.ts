import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as bv from "../sdk/index.js";
import { startServer } from "../server/server.js";
import { dataPaths } from "../storage/directory.js";
import { stopSignal } from "./serve.js";

const Flight = bv.event("Flight", {
  date: bv.str(),
  origin: bv.str(),
  destination: bv.str(),
  delay: bv.i64(),
  distance: bv.i64(),
});

const Airport = bv.table("Airport", Flight, { key: "origin" }, (e) => ({
  flights_1h: bv.count({ window: "1h" }),
  mean_delay: bv.mean(e.delay),
  worst_delay: bv.max(e.delay),
  destinations: bv.nUnique(e.destination),
  first_to: bv.first(e.destination),
  ever_4h_late: bv.hasSeen({ where: e.delay.gte(240) }),
  last_seen: bv.lastSeen(),
}));

const AIRPORTS = ["ORD", "ATL", "DFW", "LAX", "SEA"];
type FlightRow = { date: string; origin: string; destination: string; delay: number; distance: number };

async function showFeatures(url: string): Promise<void> {
  const lines = await readFile(new URL("../../data/flights.jsonl", import.meta.url), "utf8");
  const flights = lines
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line) as FlightRow);
  const app = bv.connect(url);
  await app.register(Airport);
  await Promise.all(flights.map((flight) => app.push(Flight, flight)));
  console.log(`Pushed ${flights.length.toLocaleString("en-US")} US flights of January 2001`);
  console.log("(Bureau of Transportation Statistics, by way of vega-datasets). Features by airport:\n");
  const rows: Record<string, object> = {};
  for (const airport of AIRPORTS) {
    const row = await app.get(Airport, airport);
    rows[airport] = { ...row, mean_delay: Number(row.mean_delay?.toFixed(1)) };
  }
  console.table(rows);
  await app.close();
}

export async function runDemo(): Promise<void> {
  const stopped = stopSignal();
  const dataDir = await mkdtemp(join(tmpdir(), "freshet-demo-"));
  const anyPort = { host: "127.0.0.1", port: 0 };
  const server = await startServer({
    http: anyPort,
    tcp: anyPort,
    admin: anyPort,
    paths: dataPaths(dataDir),
  });
  try {
    await showFeatures(`tcp://${server.tcpAddress}`);
    const url = `http://${server.httpAddress}`;
    const flight = {
      date: "2001/02/01 09:00",
      origin: "SEA",
      destination: "HNL",
      delay: 300,
      distance: 2677,
    };
    console.log(`
The server stays up until you press Ctrl-C. From another terminal, read an airport, push a very late flight,
and see the next read reflect it:

  curl ${url}/get/Airport/SEA
  curl ${url}/push/Flight -d '${JSON.stringify(flight)}'
  curl ${url}/get -d '{"table":"Airport","key":"SEA"}'
`);
    await stopped;
  } finally {
    await server.close();
    await rm(dataDir, { recursive: true });
  }
}
