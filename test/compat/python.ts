import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { BEAVA, FRESHET, PYTHON, type ServerName } from "../../scripts/servers.js";
import { type Pair, resetPair } from "./pair.js";
import { parseTyped } from "./requests.js";

export const TRANSPORTS = ["http", "tcp", "embed"] as const;
export type Transport = (typeof TRANSPORTS)[number];

/** Runs a program of `programs/` against each server, through beava's own client, and parses what it prints. */
export async function runOnBoth(pair: Pair, program: string, transport: Transport) {
  await resetPair(pair);
  const run = async (name: ServerName) => {
    const url = { http: [pair[name].httpUrl], tcp: [pair[name].tcpUrl], embed: [] }[transport];
    const env = { ...process.env, BEAVA_BINARY: name === "beava" ? BEAVA : FRESHET };
    const path = fileURLToPath(new URL(`programs/${program}`, import.meta.url));
    return parseTyped((await promisify(execFile)(PYTHON, [path, ...url], { env })).stdout);
  };
  return { beava: await run("beava"), freshet: await run("freshet") };
}
