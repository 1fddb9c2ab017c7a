/** What a run of the benchmark found, as `--json` stores it and `report.ts` reads it. */
import { readFileSync } from "node:fs";
import type { Options, Result, Sample } from "./suite.js";

/** What a suite's process tells its parent. */
export type Progress = { result: Result<Sample> } | { about: string; tables: string[] };

export interface SuiteRecord {
  options: Options;
  about: string;
  /** In Markdown. */
  tables: string[];
  results: Result<Sample>[];
  /** Why the suite did not reach its end. */
  failure?: string;
  elapsedSeconds: number;
}

export interface RunRecord {
  machine: string;
  node: string;
  beava: string;
  suites: Record<string, SuiteRecord>;
}

export const readRecord = (path: string) => JSON.parse(readFileSync(path, "utf8")) as RunRecord;

export function failuresOf({ results, failure }: SuiteRecord): string[] {
  const rows = results.filter((row) => row.failure).map((row) => `${row.name}: ${row.failure}`);
  return failure ? [...rows, failure] : rows;
}

/** The suite's tables, and a line for each failure. */
export const paragraphsOf = (suite: SuiteRecord): string[] => [
  ...suite.tables,
  ...failuresOf(suite).map((failure) => `**Failed:** ${failure}`),
];
