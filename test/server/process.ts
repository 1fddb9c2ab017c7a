import { spawn } from "node:child_process";
import { once } from "node:events";
import { onTestFinished } from "vitest";
import { FRESHET } from "../../scripts/servers.js";
import { clientsOf, portOf, until } from "./wire.js";

/** The built command, with all that it has printed so far in `output`. */
export function launch(args, env = {}) {
  const child = spawn(process.execPath, [FRESHET, ...args], { env: { ...process.env, ...env } });
  onTestFinished(() => void child.kill("SIGKILL"));
  const launched = {
    child,
    output: "",
    exited: once(child, "close").then(([code, signal]) => code ?? signal),
  };
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (launched.output += text));
  return launched;
}

export async function launchServer(args, env = {}, ca?) {
  const addresses = ["http", "tcp", "admin"].flatMap((name) => [`--${name}-addr`, "127.0.0.1:0"]);
  const launched = launch([...addresses, ...args], env);
  const records = () =>
    launched.output
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  const boundPort = (name) => portOf(records().find(({ kind }) => kind === `server.${name}_bound`).addr);
  const [httpPort, tcpPort, adminPort] = await until(() => ["http", "tcp", "admin"].map(boundPort));
  const ports = { httpPort, tcpPort, adminPort };
  function stop() {
    launched.child.kill("SIGTERM");
    return launched.exited;
  }
  return Object.assign(launched, ports, clientsOf(ports, ca), { records, stop });
}
