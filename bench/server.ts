/** A server under measurement: its settings, its cost to the machine, and plain requests to it. */
import { readFileSync } from "node:fs";
import { type RunningServer, type ServerName, startServer } from "../scripts/servers.js";

/**
 * beava's settings, chosen on two cores from pushes to 1 and to 15 features. Nothing tried beat them
 * by more than the noise between runs:
 *
 * - I/O threads: 1, 2 and 4 are level, since one thread applies every event.
 * - Log buffers: 4 of 4 MiB are level with 2 of 4, the default 4 of 32, and 8 of 64. Small ones also
 *   bound what the log adds to its memory.
 * - Log tick: 5, 200 and 1,000 ms are no faster than the default 20.
 * - Log level: it writes no line for a push at the default level, and a quieter one hides its ports.
 * - Load: 8,192 requests in flight are its best, on 1, 2 or 4 connections. With 2,048 or fewer, or on
 *   8 or 16 connections, it is no faster and mostly slower. With 32,768 it stops replying.
 *
 * A variable of the same name in the environment replaces each, and `--connections` and `--depth`
 * change the load, to repeat the search on another machine.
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

export interface Launch {
  nodeArgs: string[];
  freshetArgs?: string[];
  freshetEnv?: Record<string, string>;
}

/** Runs `work` on a fresh server with its log on. Freshet has its defaults, but for `freshetArgs`. */
export async function withServer<T>(
  name: ServerName,
  { nodeArgs, freshetArgs, freshetEnv }: Launch,
  work: (server: RunningServer) => Promise<T>,
): Promise<T> {
  const options = name === "beava" ? { env: BEAVA_TUNING } : { nodeArgs, args: freshetArgs, env: freshetEnv };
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
