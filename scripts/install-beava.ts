/** Installs beava's server and Python client, the peers of the benchmark and the compatibility suite. */
import { spawnSync } from "node:child_process";
import { BEAVA, BEAVA_VERSION, PYTHON, VENV } from "./servers.js";

function run(command: string, args: string[]): void {
  const { status, error } = spawnSync(command, args, { stdio: ["ignore", process.stderr, process.stderr] });
  if (status === 0) return;
  console.error(`error: "${command} ${args.join(" ")}" failed${error ? `: ${error.message}` : ""}`);
  console.error(`Installing beava ${BEAVA_VERSION} needs python3 with its venv and pip modules.`);
  process.exit(1);
}

const installed = spawnSync(BEAVA, ["--version"], { encoding: "utf8" }).stdout?.trim();
if (installed !== `beava ${BEAVA_VERSION}`) {
  run("python3", ["-m", "venv", VENV]);
  run(PYTHON, ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", `beava==${BEAVA_VERSION}`]);
}
