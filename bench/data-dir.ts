/** A data directory that outlives one server, and what a server says about its storage. */
import { mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { RunningServer } from "../scripts/servers.js";

export async function withDataDir<T>(work: (dataDir: string) => Promise<T>): Promise<T> {
  const dataDir = mkdtempSync(join(tmpdir(), "freshet-data-"));
  const remove = () => rmSync(dataDir, { recursive: true, force: true, maxRetries: 3 });
  process.once("exit", remove);
  try {
    return await work(dataDir);
  } finally {
    process.off("exit", remove);
    remove();
  }
}

export function directoryBytes(directory: string): number {
  const names = readdirSync(directory, { recursive: true, encoding: "utf8" });
  // A running server may remove a file meanwhile.
  const entries = names.map((name) => statSync(join(directory, name), { throwIfNoEntry: false }));
  return entries.reduce((sum, entry) => sum + (entry?.isFile() ? entry.size : 0), 0);
}

/** The value of one series, named with its labels. */
export async function metric({ adminUrl }: Pick<RunningServer, "adminUrl">, series: string): Promise<number> {
  const lines = (await (await fetch(`${adminUrl}/metrics`)).text()).split("\n");
  const line = lines.find((each) => each.startsWith(`${series} `));
  if (line === undefined) throw new Error(`the server has no metric ${series}`);
  return Number(line.slice(series.length));
}
