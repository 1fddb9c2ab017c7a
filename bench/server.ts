/** A server under measurement: its settings, its cost to the machine, and plain requests to it. */
import { readFileSync } from "node:fs";
import { type RunningServer, type ServerName, startServer } from "../scripts/servers.js";
import type { Settings } from "./suite.js";

/**
 * beava's settings. A variable of the same name in the environment replaces each, to try others.
 */
const BEAVA_TUNING = {
  BEAVA_IO_THREADS: process.env.BEAVA_IO_THREADS ?? "1",
  BEAVA_WAL_BUFFERS: process.env.BEAVA_WAL_BUFFERS ?? "4",
  BEAVA_WAL_BUFFER_SIZE_MB: process.env.BEAVA_WAL_BUFFER_SIZE_MB ?? "4",
  BEAVA_WAL_TICK_MS: process.env.BEAVA_WAL_TICK_MS ?? "20",
};

/** beava's log buffers at their fullest. They become resident under load, but they are not state. */
export const BEAVA_LOG_BUFFER_BYTES =
  Number(BEAVA_TUNING.BEAVA_WAL_BUFFERS) * Number(BEAVA_TUNING.BEAVA_WAL_BUFFER_SIZE_MB) * 2 ** 20;

/** Runs `work` on a fresh server with its log on. Freshet has its defaults, but for `freshetArgs`. */
export async function withServer<T>(
  name: ServerName,
  { nodeArgs, freshetArgs }: Pick<Settings, "nodeArgs"> & { freshetArgs?: string[] },
  work: (server: RunningServer) => Promise<T>,
): Promise<T> {
  const options = name === "beava" ? { env: BEAVA_TUNING } : { nodeArgs, args: freshetArgs };
  const server = await startServer(name, options);
  try {
    return await work(server);
  } finally {
    // Node writes a profile only on a clean exit. Otherwise there is no need to wait for a last snapshot.
    await server.stop(name === "freshet" && nodeArgs.length > 0 ? "SIGTERM" : "SIGKILL");
  }
}

export async function post<Reply>(server: RunningServer, path: string, body: object): Promise<Reply> {
  const response = await fetch(server.httpUrl + path, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(`${server.name} refused ${path}: ${await response.text()}`);
  return (await response.json()) as Reply;
}

/** Linux reports processor time to programs in hundredths of a second. */
const TICKS_PER_SECOND = 100;

/** User and system time, over all threads. */
export function cpuSeconds(pid: number): number {
  const fieldsFromState = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
  return (Number(fieldsFromState[11]) + Number(fieldsFromState[12])) / TICKS_PER_SECOND;
}

export function residentBytes(pid: number): number {
  return Number(/VmRSS:\s*(\d+) kB/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]) * 1024;
}
