/** `npx jiti bench/report.ts FIRST.json [SECOND.json]` writes runs of the benchmark into docs/performance.md. */
import { readFileSync, writeFileSync } from "node:fs";
import { Command } from "commander";
import { CHART_FILE, fillPage, summaryChart } from "./page.js";
import { readRecord } from "./record.js";

const PAGE = new URL("../docs/performance.md", import.meta.url);

const { args } = new Command("npx jiti bench/report.ts")
  .argument("<first>", "the --json file of a run, which also gives the detail tables")
  .argument("[second]", "that of a run on another Node")
  .parse();
const runs = args.map(readRecord);
const { page, unplaced } = fillPage(readFileSync(PAGE, "utf8"), runs);
writeFileSync(PAGE, page);
writeFileSync(new URL(CHART_FILE, PAGE), summaryChart(runs));
for (const name of unplaced) {
  console.error(`The page has no place for ${name}. Add: <!-- bench:${name} --> <!-- /bench -->`);
  process.exitCode = 1;
}
