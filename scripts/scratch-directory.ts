import { rmSync } from "node:fs";
import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

export interface ScratchDirectory {
  path: string;
  remove(): void;
}

/** A temporary directory that is also removed if this process exits first, since a broker's can take gigabytes. */
export async function scratchDirectory(name: string): Promise<ScratchDirectory> {
  const path = await mkdtemp(join(tmpdir(), `${name}-`));
  function remove(): void {
    process.off("exit", remove);
    rmSync(path, { recursive: true, force: true, maxRetries: 3 });
  }
  process.on("exit", remove);
  return { path, remove };
}
