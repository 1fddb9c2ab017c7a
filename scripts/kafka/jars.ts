/** Fetches the jars that pom.xml names into the user's cache, once. */
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readFile, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const POM = fileURLToPath(new URL("pom.xml", import.meta.url));
const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "freshet");
const COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies";

/** Runs Maven or one of Java's programs to its end. */
export async function runTool(command: string, args: string[]): Promise<void> {
  try {
    await promisify(execFile)(command, args);
  } catch (error) {
    const { message, stdout } = error as Error & { stdout: string };
    throw new Error(`Kafka needs Maven 3.10 and Java 25: ${message}\n${stdout}`, { cause: error });
  }
}

/** The broker's class path. */
export async function fetchKafka(): Promise<string> {
  const digest = createHash("sha256").update(await readFile(POM));
  const jars = join(CACHE, `kafka-${digest.digest("hex").slice(0, 12)}`);
  if (!existsSync(jars)) {
    await mkdir(CACHE, { recursive: true });
    const partial = await mkdtemp(`${jars}-`);
    try {
      await runTool("mvn", ["-q", "-B", "-f", POM, COPY_JARS, `-DoutputDirectory=${partial}`]);
      await rename(partial, jars);
    } catch (error) {
      await rm(partial, { recursive: true, force: true });
      // Another run may have finished first.
      if (!existsSync(jars)) throw error;
    }
  }
  return join(jars, "*");
}
