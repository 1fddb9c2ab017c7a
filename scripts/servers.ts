/** Starts Freshet or beava as a process of its own, on free loopback ports and a throwaway data directory. */
import { spawn } from "node:child_process";
import { rmSync } from "node:fs";
import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { freePort, HOST } from "./ports.js";
import { tether } from "./tether.js";

const inProject = (path: string) => fileURLToPath(new URL(`../${path}`, import.meta.url));

export const BEAVA_VERSION = "0.0.6";
export const VENV = inProject(".venv");
export const PYTHON = join(VENV, "bin/python");
export const BEAVA = join(VENV, "bin/beava");
export const FRESHET = inProject("dist/cli/main.js");

/** Long enough for the soak runs to recover several gigabytes. */
const START_TIMEOUT_MS = 120_000;
const STOP_TIMEOUT_MS = 30_000;

export type ServerName = "freshet" | "beava";

export interface ServerOptions {
  /** Further command-line arguments, such as `--test-mode`. */
  args?: string[];
  env?: Record<string, string>;
  /** Flags for the Node process that runs Freshet, such as `--cpu-prof`. */
  nodeArgs?: string[];
  /** A directory that the caller owns, to restart on. The default is a fresh one that `stop` removes. */
  dataDir?: string;
  /** Gets each line of the server's log. */
  onLog?: (line: string) => void;
}

export interface RunningServer {
  name: ServerName;
  pid: number;
  dataDir: string;
  /** `http://127.0.0.1:PORT` */
  httpUrl: string;
  /** `tcp://127.0.0.1:PORT` */
  tcpUrl: string;
  adminUrl: string;
  httpPort: number;
  tcpPort: number;
  /** Signals the process and waits for it to end. */
  stop(signal?: NodeJS.Signals): Promise<void>;
}

export async function startServer(name: ServerName, options: ServerOptions = {}): Promise<RunningServer> {
  const dataDir = options.dataDir ?? (await mkdtemp(join(tmpdir(), `${name}-`)));
  // beava does not announce its admin address, so that one is chosen here.
  const adminPort = name === "beava" ? await freePort() : 0;
  const [command, ...launch] =
    name === "beava" ? [BEAVA] : [process.execPath, ...(options.nodeArgs ?? []), FRESHET];
  const addresses = ["--http-addr", `${HOST}:0`, "--tcp-addr", `${HOST}:0`];
  const child = spawn(command, [...launch, ...addresses, "--data-dir", dataDir, ...(options.args ?? [])], {
    env: { ...process.env, BEAVA_ADMIN_ADDR: `${HOST}:${adminPort}`, ...options.env },
    stdio: ["ignore", "pipe", "inherit"],
  });
  tether(child);
  const kill = () => child.kill("SIGKILL");
  const discard = () => {
    kill();
    if (!options.dataDir) rmSync(dataDir, { recursive: true, force: true, maxRetries: 3 });
  };
  process.once("exit", discard);
  const ended = new Promise<string>((resolve) => {
    child.once("error", (error) => resolve(error.message));
    child.once("exit", (code, signal) => resolve(`exit ${code ?? signal}`));
  });

  async function stop(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    child.kill(signal);
    const overdue = setTimeout(kill, STOP_TIMEOUT_MS);
    await ended;
    clearTimeout(overdue);
    process.off("exit", discard);
    discard();
  }

  const ports = new Map<string, number>(adminPort ? [["admin", adminPort]] : []);
  const bound = new Promise<undefined>((resolve) => {
    // Whatever is not a log record, such as V8's traces under `nodeArgs`, is for the person watching.
    const echo = options.nodeArgs?.length && name === "freshet";
    createInterface({ input: child.stdout }).on("line", (line) => {
      options.onLog?.(line);
      const listener = /"kind":"server\.(http|tcp|admin)_bound"/.exec(line)?.[1];
      if (listener) ports.set(listener, Number(/"addr":"[^"]*:(\d+)"/.exec(line)?.[1]));
      else if (echo && !line.startsWith("{")) console.error(line);
      if (ports.size === 3) resolve(undefined);
    });
  });
  const overdue = setTimeout(kill, START_TIMEOUT_MS);
  const failure = await Promise.race([bound, ended]);
  clearTimeout(overdue);
  if (failure) {
    await stop();
    throw new Error(`${name} ended before it had bound its ports: ${failure}`);
  }

  return {
    name,
    pid: child.pid!,
    dataDir,
    httpUrl: `http://${HOST}:${ports.get("http")}`,
    tcpUrl: `tcp://${HOST}:${ports.get("tcp")}`,
    adminUrl: `http://${HOST}:${ports.get("admin")}`,
    httpPort: ports.get("http")!,
    tcpPort: ports.get("tcp")!,
    stop,
  };
}
