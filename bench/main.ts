/**
 * `npm run bench -- [SUITE...]` prints Markdown tables on standard output and progress on standard
 * error. Each file in `suites/` is a suite, named after the file, whose default export is a `Suite`.
 * Processor time and memory are read from /proc, so the benchmark needs Linux.
 */
import { readdirSync } from "node:fs";
import { cpus, totalmem } from "node:os";
import { basename } from "node:path";
import { Argument, Command, InvalidArgumentError, Option } from "commander";
import { BEAVA_VERSION, type ServerName } from "../scripts/servers.js";
import type { Settings, Suite } from "./suite.js";

const SERVERS: ServerName[] = ["freshet", "beava"];
const suiteNames = readdirSync(new URL("suites", import.meta.url))
  .filter((file) => /^[\w-]+\.ts$/.test(file))
  .map((file) => basename(file, ".ts"));

function positive(text: string): number {
  if (!(Number(text) > 0)) throw new InvalidArgumentError("Expected a number above 0.");
  return Number(text);
}

const words = (text: string) => text.split(" ").filter(Boolean);

const program = new Command("npm run bench --")
  .addArgument(new Argument("[suites...]", "the suites to run (default: all)").choices(suiteNames))
  .option("--only <text>", "run only the rows whose name contains this", "")
  .addOption(new Option("--server <name>", "measure one server alone").choices(SERVERS))
  .option("--runs <n>", "runs of each row on each server (default: 3)", positive)
  .option("--seconds <n>", "length of each timed phase (default: 3)", positive)
  .option("--quick", "one run of half a second")
  .option("--connections <n>", "connections of a pipelined load", positive, 2)
  .option("--depth <n>", "requests in flight on each of them", positive, 4096)
  .option("--node-args <flags>", "flags for Freshet's Node process, such as --cpu-prof", words, [])
  .parse();

const flags = program.opts<Settings & { server?: ServerName; quick?: boolean }>();
const settings: Settings = {
  ...flags,
  servers: flags.server ? [flags.server] : SERVERS,
  runs: flags.runs ?? (flags.quick ? 1 : 3),
  seconds: flags.seconds ?? (flags.quick ? 0.5 : 3),
};

// Exiting, unlike dying of the signal, stops the servers and removes their data.
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(1));

console.log(
  `${cpus().length} x ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.versions.node},`,
  `beava ${BEAVA_VERSION}. Runs of ${settings.seconds} s, alternating between servers; median of ${settings.runs}.`,
  "A ratio above 1 means that Freshet is ahead.",
);
for (const name of program.args.length > 0 ? program.args : suiteNames) {
  const { default: suite } = (await import(`./suites/${name}.ts`)) as { default: Suite };
  const tables = (await suite.run(settings)).filter(Boolean);
  if (tables.length > 0) console.log(`\n${[`## ${name}`, suite.about, ...tables].join("\n\n")}`);
}
