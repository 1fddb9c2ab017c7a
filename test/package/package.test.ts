/** The package as a user gets it: installed outside the checkout, on the oldest Node that it supports. */
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { cp, mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";

const OLDEST_NODE = "26.0.0";
const INSTALL_MS = 600_000;

const checkout = fileURLToPath(new URL("../..", import.meta.url));
const tool = (name) => join(checkout, "node_modules/.bin", name);
const { version } = JSON.parse(await readFile(join(checkout, "package.json"), "utf8"));
const scratch = await mkdtemp(join(tmpdir(), "freshet-package-"));
afterAll(() => rm(scratch, { recursive: true, force: true }), INSTALL_MS);

async function run(command, args, options) {
  const { stdout } = await promisify(execFile)(command, args, options).catch((error) => {
    throw new Error(`${error.message}${error.stdout}`);
  });
  return stdout.trim();
}

async function installInNewProject(name, spec) {
  const cwd = join(scratch, name);
  await mkdir(cwd);
  await writeFile(join(cwd, "package.json"), '{ "private": true, "type": "module" }');
  await run("npm", ["install", "--no-audit", "--no-fund", spec], { cwd });
  return cwd;
}

/** A repository of the working tree as it is now, whether or not that has been committed. */
async function gitUrl() {
  const repository = join(scratch, "freshet.git");
  await run("git", ["init", "--bare", repository]);
  const git = (...args) =>
    run("git", ["--git-dir", repository, "--work-tree", checkout, ...args], { cwd: checkout });
  await git("add", "--all");
  await git(
    "-c",
    "user.name=test",
    "-c",
    "user.email=test@localhost",
    "commit",
    "--no-gpg-sign",
    "-m",
    "Test",
  );
  return `git+${pathToFileURL(repository).href}`;
}

let tarball;
/** An environment in which `node` is the oldest. */
let env;

beforeAll(async () => {
  const packed = await run("npm", ["pack", "--pack-destination", scratch], { cwd: checkout });
  tarball = join(scratch, packed.split("\n").at(-1));
  const project = await installInNewProject("node", `node@${OLDEST_NODE}`);
  env = { ...process.env, PATH: join(project, "node_modules/.bin") + delimiter + process.env.PATH };
}, INSTALL_MS);

test("publint finds nothing", async () => {
  expect(await run(tool("publint"), ["run", tarball, "--strict"])).toContain("All good");
});

test("the types resolve for every kind of ES module user", async () => {
  await expect(run(tool("attw"), [tarball, "--profile", "esm-only"])).resolves.toContain("freshet");
});

test("the tarball holds no tests or sources", async () => {
  const files = (await run("tar", ["-tzf", tarball])).split("\n");
  expect(files).toContain("package/dist/sdk/index.d.ts");
  expect(files.filter((file) => /\.test[.-]|^package\/(src|test|bench)\//.test(file))).toEqual([]);
});

describe.each([
  ["npm pack", () => tarball],
  ["a git URL", gitUrl],
])("installed from %s", (source, spec) => {
  let cwd;
  beforeAll(async () => {
    cwd = await installInNewProject(source, await spec());
    await cp(new URL("consumer", import.meta.url), cwd, { recursive: true });
    await run(tool("tsc"), [], { cwd });
  }, INSTALL_MS);

  describe(`on Node ${OLDEST_NODE}`, () => {
    const options = () => ({ cwd, env });
    const node = (...args) => run("node", args, options());
    const command = () => join(cwd, "node_modules/.bin/freshet");
    const freshet = (...args) => run(command(), args, options());
    const use = async (target) => {
      const script =
        'import("./out/use.js").then(({ use }) => use(process.argv[1])).then(JSON.stringify).then(console.log)';
      return JSON.parse(await node("-e", script, target));
    };
    const urls = {};

    beforeAll(async () => {
      expect(await node("--version")).toBe(`v${OLDEST_NODE}`);
      const addresses = ["--http-addr", "--tcp-addr", "--admin-addr"].flatMap((flag) => [
        flag,
        "127.0.0.1:0",
      ]);
      const args = ["serve", "features.ts", "--data-dir", "served", ...addresses];
      const server = spawn(command(), args, { ...options(), stdio: ["ignore", "pipe", "inherit"] });
      const exited = once(server, "exit");
      for await (const line of createInterface({ input: server.stdout })) {
        const scheme = /"server\.(http|tcp)_bound"/.exec(line)?.[1];
        if (scheme) urls[scheme] = `${scheme}://${JSON.parse(line).addr}`;
        if (urls.http && urls.tcp) break;
      }
      server.stdout.resume();
      return async () => {
        server.kill();
        expect(await exited).toEqual([0, null]);
      };
    });

    test("the command serves a TypeScript pipeline, which it and the library then use", async () => {
      expect(await freshet("--version")).toBe(`freshet ${version}`);
      await writeFile(join(cwd, "payments.csv"), "user_id,amount\nu1,5\nu1,12.5\n");
      await freshet("push", "Payment", "payments.csv", "--url", urls.http);
      expect(await use(urls.tcp)).toEqual({ payments: 2, first_amount: 12.5 });
      expect(await use(urls.http)).toEqual({ payments: 3, first_amount: 12.5 });
      expect(JSON.parse(await freshet("get", "Payer", "u1", "--json", "--url", urls.tcp)).payments).toBe(3);
    });

    test("the embedded engine keeps its state between processes", async () => {
      expect(await use("embedded")).toEqual({ payments: 1, first_amount: 42 });
      expect(await use("embedded")).toEqual({ payments: 2, first_amount: 42 });
    });

    test("CommonJS can require it", async () => {
      expect(await node("--input-type=commonjs", "-p", 'typeof require("freshet").connect')).toBe("function");
    });

    test("a client loads no engine or library, and in a web bundle none of Node's modules", async () => {
      const beyondTheClient = async (...flags) => {
        const loaded = (await node(...flags, "loaded.mjs", urls.http)).split("\n");
        expect(loaded.filter((url) => url.endsWith("/http-link.js"))).toHaveLength(1);
        return loaded.filter((url) => !/\/freshet\/dist\/(sdk|codec|core)\//.test(url));
      };
      expect((await beyondTheClient()).filter((url) => !url.startsWith("node:"))).toEqual([]);
      expect(await beyondTheClient("--conditions=browser")).toEqual([]);
    });
  });
});
