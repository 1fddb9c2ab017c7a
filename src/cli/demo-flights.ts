/** The demo's traffic: two weeks of real flights as its past, and then the same flights over and over. */
import { readFile } from "node:fs/promises";
import { setTimeout } from "node:timers/promises";
import type * as bv from "../sdk/index.js";
import { Airport, Flight } from "./demo-pipeline.js";

type FlightRow = bv.BodyOf<typeof Flight>;

const FORTNIGHT_MS = 14 * 86_400_000;
const BEAT_MS = 100;

export async function readFlights(): Promise<FlightRow[]> {
  const lines = await readFile(new URL("../../data/flights.jsonl", import.meta.url), "utf8");
  return lines
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line) as FlightRow);
}

/** Moves each flight into the fortnight before `now`, on its own weekday and hour. Oldest first. */
export function moveBefore(now: number, flights: FlightRow[]): { at: number; flight: FlightRow }[] {
  return flights
    .map((flight) => ({ at: now - ((now - Date.parse(`${flight.date} UTC`)) % FORTNIGHT_MS), flight }))
    .sort((a, b) => a.at - b.at);
}

/** Pushes and reads at a gently swelling rate, until `signal` aborts. */
export async function keepFlying(app: bv.App, flights: FlightRow[], signal: AbortSignal): Promise<void> {
  let next = 0;
  for (let beat = 0; !signal.aborted; beat++) {
    const count = Math.round(2.5 + Math.sin(beat / 40) + 0.7 * Math.sin(beat / 7));
    const due = Array.from({ length: count }, () => flights[next++ % flights.length]);
    await Promise.all(due.map((flight) => app.push(Flight, flight)));
    await Promise.all(due.filter(({ delay }) => delay > 0).map(({ origin }) => app.get(Airport, origin)));
    await setTimeout(BEAT_MS);
  }
}
