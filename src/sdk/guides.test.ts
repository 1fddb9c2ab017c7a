/**
 * The guides' TypeScript blocks compile and run. A block that opens with `// name.ts` starts a file and
 * any other continues one; a line that ends with `// => text` prints that text.
 */
import { execFile } from "node:child_process";
import { mkdir, mkdtemp, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { startServer } from "../../scripts/servers.js";

function filesOf(markdown) {
  const files = new Map();
  let name = "guide.ts";
  for (const [, block] of markdown.matchAll(/^```ts\n(.*?)^```$/gms)) {
    name = /^\/\/ ([\w-]+\.ts)\n/.exec(block)?.[1] ?? name;
    files.set(name, (files.get(name) ?? "") + block);
  }
  return files;
}

test.concurrent.for(["getting-started", "sdk"])("docs/%s.md", async (guide, { onTestFinished }) => {
  const cwd = await mkdtemp(join(tmpdir(), "freshet-guide-"));
  const server = await startServer("freshet");
  onTestFinished(() => Promise.all([server.stop(), rm(cwd, { recursive: true })]));
  const run = async (command, ...args) => {
    const { stdout } = await promisify(execFile)(resolve(command), args, { cwd }).catch((error) => {
      throw new Error(error.message + error.stdout);
    });
    return stdout;
  };

  await mkdir(join(cwd, "node_modules"));
  await symlink(resolve("."), join(cwd, "node_modules/freshet"));
  await writeFile(join(cwd, "package.json"), '{ "type": "module" }');
  const files = filesOf(await readFile(`docs/${guide}.md`, "utf8"));
  for (const [name, code] of files) {
    await writeFile(join(cwd, name), code.replaceAll("tcp://127.0.0.1:8081", server.tcpUrl));
  }
  await run(
    "node_modules/.bin/tsc",
    "--strict",
    "--skipLibCheck",
    "--module",
    "nodenext",
    "--target",
    "es2022",
    ...files.keys(),
  );
  if (files.has("features.ts"))
    await run("dist/cli/main.js", "register", "features.js", "--url", server.tcpUrl);

  const scripts = [...files].filter(([, code]) => code.includes("// => "));
  expect(scripts).not.toEqual([]);
  for (const [name, code] of scripts) {
    const promised = [...code.matchAll(/\/\/ => (.*\n)/g)].map(([, line]) => line).join("");
    expect(await run(process.execPath, name.replace(/\.ts$/, ".js"))).toBe(promised);
  }
});
