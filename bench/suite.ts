/** What a suite is, and the loop that measures its rows on each server in turn. */
import { fileURLToPath } from "node:url";
import type { ServerName } from "../scripts/servers.js";

/** The script that runs a TypeScript file, for the processes that the benchmark starts. */
export const JITI = fileURLToPath(new URL("../node_modules/jiti/lib/jiti-cli.mjs", import.meta.url));

export interface Options {
  servers: ServerName[];
  /** Only rows whose name contains this are run. */
  only: string;
  /** Whether to leave out the rows that take longest to set up. */
  quick: boolean;
  runs: number;
  /** The length of a timed phase. */
  seconds: number;
  connections: number;
  depth: number;
  nodeArgs: string[];
}

export interface Settings extends Options {
  /** Keeps a row's figures for the report. */
  record(result: Result<Sample>): void;
}

export interface Suite {
  /** A sentence or two, printed above the tables. */
  about: string;
  /** Returns Markdown tables. An empty string stands for a table with no row selected. */
  run(settings: Settings): Promise<string[]>;
}

/** The figures of one run, by name. */
export type Sample = Record<string, number>;
export type Trial<S extends Sample> = (server: ServerName) => Promise<S>;

export interface Row<S extends Sample> {
  name: string;
  /** Does the work that all runs share, such as encoding the requests, and returns one run. */
  prepare(): Trial<S> | Promise<Trial<S>>;
}

export type Result<S extends Sample> = { name: string; failure?: string } & Partial<Record<ServerName, S>>;

export function selected<R extends { name: string }>(rows: R[], settings: Settings): R[] {
  return rows.filter((row) => row.name.toLowerCase().includes(settings.only.toLowerCase()));
}

/** For a suite whose rows take long to set up: a quick run has only the first few, unless it names some. */
export const quickly = <R>(rows: readonly R[], { quick, only }: Settings, count = 1): R[] =>
  rows.slice(0, quick && !only ? count : undefined);

/** Runs alternate between the servers, so that a change in the machine's load falls on both. */
async function measure<S extends Sample>(row: Row<S>, settings: Settings): Promise<Result<S>> {
  const trial = await row.prepare();
  const samples: Record<ServerName, S[]> = { freshet: [], beava: [] };
  for (let run = 0; run < settings.runs; run++) {
    for (const server of settings.servers) {
      const sample = await trial(server);
      samples[server].push(sample);
      const figures = Object.entries(sample).map(([name, value]) => `${name}=${+value.toPrecision(3)}`);
      console.error(`${row.name} | ${server} | ${figures.join(" ")}`);
    }
  }
  const result: Result<S> = { name: row.name };
  for (const server of settings.servers) result[server] = medians(samples[server]);
  return result;
}

/** Measures the selected rows. One that fails is recorded as such, and left out of what is returned. */
export async function compare<S extends Sample>(rows: Row<S>[], settings: Settings): Promise<Result<S>[]> {
  const results: Result<S>[] = [];
  for (const row of selected(rows, settings)) {
    try {
      results.push(await measure(row, settings));
      settings.record(results.at(-1)!);
    } catch (error) {
      console.error(`${row.name} |`, error);
      settings.record({ name: row.name, failure: String(error).split("\n")[0] });
    }
  }
  return results;
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

function medians<S extends Sample>(samples: S[]): S {
  const names = Object.keys(samples[0]);
  return Object.fromEntries(names.map((name) => [name, median(samples.map((sample) => sample[name]))])) as S;
}
