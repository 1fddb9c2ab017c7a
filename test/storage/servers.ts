/** Servers for the storage tests: in this process, where a test can hold the disk and the clock, or in their own. */
import { mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { startServer as startProcess } from "../../scripts/servers.js";
import { startServer } from "../../src/server/server.js";
import { dataPaths } from "../../src/storage/directory.js";
import { scratch } from "../cli/scratch.js";
import { tableOf } from "./every-state.js";

export const PAYMENT = {
  kind: "event",
  name: "Payment",
  schema: { fields: { user: "str", id: "str", note: "str" }, optional_fields: ["id", "note"] },
  dedupe_key: "id",
};

export const table = tableOf;

export const PAYER = table("Payer", ["user"], {
  count: { op: "count" },
  recent: { op: "count", params: { window: "1h" } },
  first_seen: { op: "first_seen" },
  last_seen: { op: "last_seen" },
  note: { op: "last", params: { field: "note" } },
});

export const newDirectory = () => mkdtempSync(join(scratch, "data-"));

export const filesIn = (directory, extension = "") =>
  readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && entry.name.endsWith(extension))
    .map((entry) => join(entry.parentPath, entry.name))
    .sort();

export const contentsOf = (directory) => filesIn(directory).map((path) => [path, readFileSync(path, "hex")]);

export function flipByte(path, offset) {
  const bytes = readFileSync(path);
  bytes[offset] ^= 0xff;
  writeFileSync(path, bytes);
}

/** Requests over HTTP. A refusal is thrown, with its `status` and `code`. */
function clientOf(httpUrl, adminUrl) {
  async function post(path, body = {}) {
    const headers = { "content-type": "application/json" };
    const response = await fetch(httpUrl + path, { method: "POST", headers, body: JSON.stringify(body) });
    const reply = await response.json();
    if (response.ok) return reply;
    throw Object.assign(new Error(reply.error.reason), { status: response.status, code: reply.error.code });
  }
  const get = (user) => post("/get", { table: "Payer", key: user });
  return {
    adminUrl,
    post,
    get,
    count: async (user) => (await get(user)).count ?? 0,
    register: (nodes = [PAYMENT, PAYER]) => post("/register", { nodes, force: true }),
    push: (user, more) => post("/push", { event: "Payment", data: { user, ...more } }),
    ready: () => probe(adminUrl),
  };
}

export async function probe(adminUrl, path = "/ready") {
  const response = await fetch(adminUrl + path);
  return `${response.status} ${(await response.json()).status}`;
}

/** A server in this process. `reports` is its log. */
export async function serve(dataDir, options = {}) {
  const reports = [];
  const report = (fields) => reports.push(fields);
  const any = { host: "127.0.0.1", port: 0 };
  const server = await startServer({
    http: any,
    tcp: any,
    admin: any,
    paths: dataPaths(dataDir),
    reporter: { info: report, warn: report, error: report },
    ...options,
  });
  onTestFinished(() => server.close());
  return {
    ...clientOf(`http://${server.httpAddress}`, `http://${server.adminAddress}`),
    reports,
    database: server.commands.database,
    tcpPort: Number(server.tcpAddress.split(":")[1]),
    close: () => server.close(),
  };
}

/** The built command, in a process of its own. */
export async function spawnServer(dataDir, options = {}) {
  const server = await startProcess("freshet", { dataDir, ...options });
  onTestFinished(() => server.stop("SIGKILL"));
  return { ...server, ...clientOf(server.httpUrl, server.adminUrl) };
}

/** The directory of a cleanly stopped server. Each step pushes for that user, or is "snapshot". */
export async function directoryAfter(steps, options) {
  const dataDir = newDirectory();
  const server = await serve(dataDir, options);
  await server.register();
  for (const step of steps) await (step === "snapshot" ? server.post("/snapshot") : server.push(step));
  await server.close();
  return dataDir;
}
