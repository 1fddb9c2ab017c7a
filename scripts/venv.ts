import { spawnSync } from "node:child_process";
import { PYTHON, VENV } from "./servers.js";

/** Installs Python packages into the project's own environment, or ends the process with the reason. */
export function pipInstall(...packages: string[]): void {
  const steps = [
    ["python3", "-m", "venv", VENV],
    [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", ...packages],
  ];
  for (const [command, ...args] of steps) {
    const { status, error } = spawnSync(command, args, { stdio: ["ignore", process.stderr, process.stderr] });
    if (status === 0) continue;
    console.error(`error: "${command} ${args.join(" ")}" failed${error ? `: ${error.message}` : ""}`);
    console.error(`Installing ${packages.join(" and ")} needs python3 with its venv and pip modules.`);
    process.exit(1);
  }
}
