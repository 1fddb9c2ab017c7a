/**
 * `npm run bench -- [SUITE...]` prints Markdown tables on standard output and progress on standard
 * error. Each file in `suites/` is a suite, named after the file, whose default export is a `Suite`.
 * Each runs in a process of its own, so one that fails takes no other with it.
 * Processor time and memory are read from /proc, so the benchmark needs Linux.
 */
import { execFileSync, fork } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { cpus, tmpdir, totalmem } from "node:os";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { Argument, Command, InvalidArgumentError, Option } from "commander";
import { BEAVA_VERSION, type ServerName } from "../scripts/servers.js";
import { failuresOf, paragraphsOf, type Progress, readRecord, type SuiteRecord } from "./record.js";
import { JITI, type Options } from "./suite.js";
import { TARGET_SUITES } from "./targets.js";

const SERVERS: ServerName[] = ["freshet", "beava"];
const RUN_SUITE = fileURLToPath(new URL("run-suite.ts", import.meta.url));
const suiteNames = readdirSync(new URL("suites", import.meta.url))
  .filter((file) => /^[\w-]+\.ts$/.test(file))
  .map((file) => basename(file, ".ts"));
const GROUPS: Record<string, string[]> = {
  targets: TARGET_SUITES,
  others: suiteNames.filter((name) => !TARGET_SUITES.includes(name)),
};

function positive(text: string): number {
  if (!(Number(text) > 0)) throw new InvalidArgumentError("Expected a number above 0.");
  return Number(text);
}

const words = (text: string) => text.split(" ").filter(Boolean);
const outputOf = (command: string, args: string[]) =>
  execFileSync(command, args, { cwd: tmpdir(), encoding: "utf8" }).trim();

/** A version is fetched as npm's `node` package. */
const nodeBinary = (given: string): string =>
  /^\d[\d.]*$/.test(given)
    ? outputOf("npx", ["--yes", `node@${given}`, "--print", "process.execPath"])
    : execFileSync(given, ["--print", "process.execPath"], { encoding: "utf8" }).trim();

const program = new Command("npm run bench --")
  .addArgument(
    new Argument("[suites...]", "suites, or the groups `targets` and `others` (default: both)").choices([
      ...Object.keys(GROUPS),
      ...suiteNames,
    ]),
  )
  .option("--only <text>", "run only the rows whose name contains this", "")
  .addOption(new Option("--server <name>", "measure one server alone").choices(SERVERS))
  .option("--runs <n>", "runs of each row on each server (default: 3)", positive)
  .option("--seconds <n>", "length of each timed phase (default: 3)", positive)
  .option("--quick", "one run of 0.3 s, without the longest rows; of `targets`, unless suites are named")
  .option("--connections <n>", "connections of a pipelined load", positive, 2)
  .option("--depth <n>", "requests in flight on each of them", positive, 4096)
  .option("--node <version or path>", "the Node to measure on, such as 26.0.0 (default: this one)")
  .option("--node-args <flags>", "flags for Freshet's Node process, such as --cpu-prof", words, [])
  .option("--json <file>", "store the results, beside those of other suites that the file holds")
  .parse();

const { server, node, json, ...flags } = program.opts<
  Options & { server?: ServerName; node?: string; json?: string }
>();
const options: Options = {
  ...flags,
  servers: server ? [server] : SERVERS,
  quick: Boolean(flags.quick),
  runs: flags.runs ?? (flags.quick ? 1 : 3),
  seconds: flags.seconds ?? (flags.quick ? 0.3 : 3),
};
const execPath = node ? nodeBinary(node) : process.execPath;

async function runSuite(name: string): Promise<SuiteRecord> {
  const startMs = performance.now();
  const suite: SuiteRecord = { options, about: "", tables: [], results: [], elapsedSeconds: 0 };
  const child = fork(JITI, [RUN_SUITE, name, JSON.stringify(options)], { execPath });
  child.on("message", (progress: Progress) =>
    "result" in progress ? suite.results.push(progress.result) : Object.assign(suite, progress),
  );
  const [code, signal] = (await once(child, "close")) as [number | null, string | null];
  if (code !== 0) suite.failure = `the suite ended with ${signal ?? `exit code ${code}`}`;
  return { ...suite, elapsedSeconds: Math.round((performance.now() - startMs) / 1000) };
}

const earlier = json && existsSync(json) ? readRecord(json) : undefined;
const run = {
  machine: `${cpus().length} x ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB`,
  node: outputOf(execPath, ["--print", "process.versions.node"]),
  beava: BEAVA_VERSION,
  suites: earlier?.suites ?? {},
};
if (earlier && (earlier.node !== run.node || earlier.machine !== run.machine))
  program.error(`${json} holds results from Node ${earlier.node} on ${earlier.machine}`);

console.log(
  `${run.machine}, Node ${run.node}, beava ${run.beava}.`,
  `Runs of ${options.seconds} s, alternating between servers; median of ${options.runs}.`,
  "A ratio above 1 means that Freshet is ahead.",
);
const asked = program.args.length > 0 ? program.args : options.quick ? ["targets"] : Object.keys(GROUPS);
for (const name of asked.flatMap((each) => GROUPS[each] ?? each)) {
  const suite = await runSuite(name);
  console.error(`${name} took ${suite.elapsedSeconds} s`);
  if (failuresOf(suite).length > 0) process.exitCode = 1;
  const paragraphs = paragraphsOf(suite);
  if (paragraphs.length === 0) continue;
  console.log(`\n${[`## ${name}`, suite.about, ...paragraphs].join("\n\n")}`);
  run.suites[name] = suite;
  if (json) writeFileSync(json, JSON.stringify(run, undefined, 2));
}
