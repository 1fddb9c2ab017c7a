import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { afterAll } from "vitest";
import { FRESHET, startServer } from "../../scripts/servers.js";
import { scratch } from "./scratch.js";

/** Starts the built command in the scratch folder, with its standard input open. */
export function start(args, env = {}) {
  const child = spawn(process.execPath, [FRESHET, ...args], {
    cwd: scratch,
    env: { ...process.env, ...env },
  });
  // A command that fails stops reading.
  child.stdin.on("error", () => {});
  const ended = Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
  return { child, result: ended.then(([out, err, [code]]) => ({ out, err, code })) };
}

export function run(args, { input = "", env = {} } = {}) {
  const { child, result } = start(args, env);
  child.stdin.end(input);
  return result;
}

/** A server for one test file, and the command pointed at it. */
export async function serve(options) {
  const server = await startServer("freshet", options);
  afterAll(() => server.stop("SIGKILL"));
  const env = { FRESHET_URL: server.tcpUrl };
  async function post(path, body) {
    const headers = { "content-type": "application/json" };
    const response = await fetch(server.httpUrl + path, {
      method: "POST",
      headers,
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }
  return { server, env, post, freshet: (args, input) => run(args, { input, env }) };
}
