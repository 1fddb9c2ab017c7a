import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { resolve } from "node:path";
import { createJiti } from "jiti";
import { describe, expect, test } from "vitest";
import * as bv from "../../src/sdk/index.js";
import { run, serve } from "./run.js";
import { save, scratch } from "./scratch.js";

const { server, post, freshet } = await serve();

const TOKEN = "only-for-this-test";
const guarded = await serve({ env: { FRESHET_ADMIN_TOKENS: TOKEN } });

describe.concurrent("freshet", () => {
  test.each(["tcpUrl", "httpUrl"])("presents its token at the server's %s", async (transport) => {
    const env = { FRESHET_URL: guarded.server[transport] };
    const path = save(
      `${transport}.json`,
      JSON.stringify(bv.registerPayload([bv.event("E", { id: bv.str() })])),
    );
    expect(await run(["register", path], { env })).toMatchObject({
      err: expect.stringContaining("unauthorized"),
      code: 1,
    });
    expect(await run(["register", path, "--token", TOKEN], { env })).toMatchObject({ err: "", code: 0 });
    const pushed = await run(["push", "E"], {
      input: `id\n${"a\n".repeat(50_000)}`,
      env: { ...env, FRESHET_TOKEN: TOKEN },
    });
    expect(pushed).toMatchObject({ err: "", code: 0 });
  });
  test("prints its version, and help that lists the options of serve", async () => {
    expect((await run(["-V"])).out).toMatch(/^freshet \d+\.\d+\.\d+\n$/);
    const { out, code } = await run(["--help"]);
    expect(code).toBe(0);
    expect(out).toMatch(
      /--config[^]*--http-addr[^]*--tcp-addr[^]*--data-dir[^]*--memory-only[^]*--test-mode/,
    );
  });

  test.each([
    [["pusj"], 2, "Did you mean push?"],
    [["push", "Row", "--skip", "many"], 2, "whole number"],
    [["push", "Absent"], 1, 'no event is named "Absent"'],
    [["get", "Absent", "--url", "ftp://:secret@127.0.0.1"], 2, "error: --url must be like"],
  ])("%j exits with %i", async (args, code, message) => {
    expect(await freshet(args)).toEqual({ out: "", err: expect.stringContaining(message), code });
  });

  test("exits with 3 when no server answers", async () => {
    const closed = createServer().listen(0, "127.0.0.1");
    await once(closed, "listening");
    const url = `tcp://127.0.0.1:${closed.address().port}`;
    closed.close();
    expect(await run(["types", "--url", url])).toMatchObject({ err: expect.stringContaining(url), code: 3 });
  });
});

const Ride = bv.event(
  "Ride",
  { city: bv.str(), seats: bv.i64(), "tip %": bv.f64().optional() },
  { coldAfter: "90d" },
);
const cars = (window) =>
  bv.table("Car", Ride, { key: ["city", "seats"] }, (e) => ({
    rides: bv.count({ window }),
    city_name: bv.last(e.city),
    seen: bv.lastSeen(),
  }));
const payloadFile = (...declarations) =>
  save("features.json", JSON.stringify(bv.registerPayload(declarations)));
const registered = async () =>
  Object.keys((await (await fetch(`${server.httpUrl}/pipeline`)).json()).tables).sort();

// Each of these goes on from the state that the one before left.
describe("a pipeline's life", () => {
  test("register shows a plan, and a dry run changes nothing", async () => {
    const plan = "+ event  Ride  3 fields\n+ table  Car   3 features by city, seats\n\n";
    const path = payloadFile(cars("1h"));
    expect(await freshet(["register", path, "--dry-run"])).toEqual({
      out: `${plan}Dry run: nothing was changed.\n`,
      err: "",
      code: 0,
    });
    expect(await registered()).toEqual([]);
    expect((await freshet(["register", path])).out).toBe(`${plan}✓ Registered as version 1.\n`);
    expect((await freshet(["register", path])).out).toBe("✓ Already up to date.\n");
  });

  test("get shows a row, or the empty values of an unseen entity", async () => {
    await post("/push/Ride", { city: "a|b\u202e", seats: 4 });
    const { out } = await freshet(["get", "Car", "a|b\u202e", "4"]);
    expect(out).toMatch(/^rides +1$/m);
    expect(out).toMatch(/^city_name +"a\|b\\u202e"$/m);
    expect(out).toMatch(/^seen +\d{4}-.*Z$/m);

    const unseen = await freshet(["get", "Car", "Oslo", "-4", "--json"]);
    expect(JSON.parse(unseen.out)).toEqual({ rides: 0, city_name: null, seen: null });
    expect(unseen.err).toContain("no event has reached this entity");
    expect(await freshet(["get", "Car", "Oslo"])).toMatchObject({
      err: expect.stringContaining('"seats"'),
      code: 2,
    });
  });

  test("types writes a module that the compiler checks and the SDK reads with", async () => {
    expect((await freshet(["types", "--out", "features.gen.mts"])).code).toBe(0);
    const usage = save(
      "usage.mts",
      `import type { App } from "freshet";
       import { Car, Ride } from "./features.gen.mjs";
       export async function use(app: App): Promise<{ rides: number; city_name: string | null }> {
         await app.push(Ride, { city: "Oslo", seats: 2 });
         return app.get(Car, ["Oslo", 2]);
       }
       // @ts-expect-error
       export const badField = (app: App) => app.push(Ride, { city: "Oslo", seats: "2" });
       // @ts-expect-error
       export const badFeature = async (app: App) => (await app.get(Car, ["Oslo", 2])).ride;`,
    );
    const paths = { freshet: [resolve("dist/sdk/index.d.ts")] };
    save(
      "tsconfig.json",
      JSON.stringify({ compilerOptions: { strict: true, noEmit: true, module: "nodenext", paths } }),
    );
    execFileSync(resolve("node_modules/.bin/tsc"), ["-p", scratch], { stdio: "inherit" });

    const jiti = createJiti(usage, { virtualModules: { freshet: bv }, fsCache: false });
    const app = bv.connect(server.tcpUrl);
    expect(await (await jiti.import(usage)).use(app)).toMatchObject({ rides: 1, city_name: "Oslo" });
    const { Ride: regenerated } = await jiti.import("./features.gen.mts");
    expect(bv.registerPayload([regenerated])).toEqual(bv.registerPayload([Ride]));
    await app.close();
  });

  test("a change that discards state needs --force", async () => {
    const path = payloadFile(cars("2h"));
    const refused = await freshet(["register", path]);
    expect(refused).toMatchObject({ err: expect.stringContaining("needs --force"), code: 1 });
    expect(refused.out).toMatch(
      /~ window +Car.rides +1h → 2h\n[^]*Discards the state of 1 feature:\n +Car.rides\n/,
    );
    const forced = await freshet(["register", path, "--force", "--json"]);
    expect(JSON.parse(forced.out)).toMatchObject({
      applied: true,
      registry_version: 2,
      reset: ["Car.rides"],
    });
  });

  test("other tables stay unless --prune is given", async () => {
    const path = payloadFile(bv.table("All", Ride, { key: [] }, () => ({ rides: bv.count() })));
    await freshet(["register", path, "--force"]);
    expect(await registered()).toEqual(["All", "Car"]);
    await freshet(["register", path, "--force", "--prune"]);
    expect(await registered()).toEqual(["All"]);
    expect((await freshet(["get", "All", "--json"])).out).toBe('{"rides":0}\n');
  });
});
