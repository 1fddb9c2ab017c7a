import { backUp } from "../storage/backup.js";
import { DataDirectory } from "../storage/directory.js";
import { pinningDisk } from "../storage/reclaim.js";
import { type Flags, loadConfig } from "./config.js";
import { toJson } from "./output.js";
import { countOf, printable } from "./terminal.js";

/** The directory that `serve` would use. Nothing listens here, so the addresses need no token. */
export async function findData({ dataDir, config }: Flags): Promise<DataDirectory> {
  const { server } = await loadConfig({ dataDir, config, allowUnauthenticated: true }, process.env);
  return new DataDirectory(pinningDisk, server.paths!);
}

export async function backup(target: string, flags: Flags): Promise<void> {
  const source = await findData(flags);
  const bytes = await backUp(source, target);
  const from = source.segments.directory;
  if (flags.json) return console.log(toJson({ directory: target, bytes }));
  console.log(printable(`Backed up the data of ${from} to ${target}: ${countOf(bytes, "byte")}, verified.`));
}
