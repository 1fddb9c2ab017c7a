import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { Opcode } from "../../src/codec/frame.js";
import { save } from "../cli/scratch.js";
import { newDirectory, serve as reopen } from "../storage/servers.js";
import { selfSigned } from "./certificate.js";
import { launch, launchServer } from "./process.js";
import { clientsOf, frame, payment, PIPELINE, request, until } from "./wire.js";

test("SIGTERM under load answers every push that it applied, and exits 0, with its log reader gone", async () => {
  const dataDir = newDirectory();
  const server = await launchServer(["--data-dir", dataDir]);
  await server.call("POST /register", PIPELINE);
  server.child.stdout.destroy();
  const acked = { tcp: 0, http: 0 };
  const pushes = { tcp: frame(Opcode.Push, payment("tcp")), http: request("POST /push", payment("http")) };
  async function load(transport, depth) {
    const client = await server[transport]();
    client.send(...Array(depth).fill(pushes[transport]));
    for (let reply; (reply = await client.ask(pushes[transport]));) if (!reply.code) acked[transport]++;
  }
  const loads = ["tcp", "http"].flatMap((transport) => [0, 0, 50].map((depth) => load(transport, depth)));
  await until(() => expect(Math.min(acked.tcp, acked.http)).toBeGreaterThan(200));
  expect(await server.stop()).toBe(0);
  await Promise.all(loads);
  const { count } = await reopen(dataDir);
  expect({ tcp: await count("tcp"), http: await count("http") }).toEqual(acked);
});

test("the command line works over TLS with a token, and the log holds neither that nor any value", async () => {
  const { cert, key } = selfSigned();
  const [token, certPath] = ["secret-token-0123456789", save("cert.pem", cert)];
  const args = [
    "--data-dir",
    newDirectory(),
    "--log-level",
    "trace",
    "--tls-cert",
    certPath,
    "--tls-key",
    save("key.pem", key),
  ];
  const env = { FRESHET_ADMIN_TOKENS: token, FRESHET_ADMIN_TOKEN: token };
  const server = await launchServer([...args, save("pipeline.json", JSON.stringify(PIPELINE))], env, cert);
  const call = (line, body?) => server.call(line, body, { Authorization: `Bearer ${token}` });
  await call("POST /push", payment("secret-user", { note: "secret-note" }));
  const reads = [`tls://localhost:${server.tcpPort}`, `https://localhost:${server.httpPort}`].map((url) =>
    launch(["get", "Payer", "secret-user", "--url", url], {
      FRESHET_TOKEN: token,
      NODE_EXTRA_CA_CERTS: certPath,
    }),
  );
  for (const read of reads)
    expect([await read.exited, read.output]).toEqual([0, expect.stringContaining("secret-note")]);
  await call("POST /push", '{"secret');
  await call("POST /erase", { column: "user", value: "secret-user" });
  await call("POST /snapshot");
  await server.call("GET /get/count/secret-user", "", { Authorization: "Bearer secret-but-wrong" });
  expect(await server.stop()).toBe(0);
  expect(server.records()).toContainEqual(
    expect.objectContaining({ kind: "config.ignored", settings: ["FRESHET_ADMIN_TOKEN"] }),
  );
  expect(server.output).not.toContain("secret");
});

test("the bound lines are printed at any level, and resident memory stays near --max-memory", async () => {
  const limit = 64 << 20;
  const server = await launchServer(["--memory-only", "--log-level", "error", "--max-memory", "64MiB"]);
  await server.call("POST /register", PIPELINE);
  const resident = async () => (await server.metrics()).process_resident_memory_bytes;
  const before = await resident();
  const client = await server.tcp();
  const note = "n".repeat(4000);
  let refused = 0;
  // Twice as much is offered as fits.
  for (let user = 0; user < (2 * limit) / note.length;) {
    client.send(...Array.from({ length: 100 }, () => frame(Opcode.Push, payment(`u${user++}`, { note }))));
    refused += (await client.take(100)).filter(({ code }) => code === "memory_limit").length;
  }
  expect(refused).toBeGreaterThan(10_000);
  expect((await resident()) - before).toBeLessThan(1.75 * limit);
  expect(await server.stop()).toBe(0);
  expect(server.records().map(({ kind }) => kind)).toEqual(
    ["admin", "http", "tcp"].map((name) => `server.${name}_bound`),
  );
});

test("the demo's curl lines work, and it cleans up after a Ctrl-C that npm repeats", async () => {
  const TMPDIR = newDirectory();
  const demo = launch(["quickstart", "--no-file"], { TMPDIR });
  const curls = () => [...demo.output.matchAll(/curl http:\/\/127\.0\.0\.1:(\d+)(\S+)(?: -d '(.*)')?\n/g)];
  await until(() => expect(curls()).toHaveLength(3));
  const replies = [];
  for (const [, port, path, body] of curls()) {
    const headers = { "Content-Type": "application/x-www-form-urlencoded" };
    replies.push(
      await clientsOf({ httpPort: Number(port) }).call(`${body ? "POST" : "GET"} ${path}`, body, headers),
    );
  }
  const [before, push, after] = replies;
  expect(push.status).toBe(200);
  expect(after.body).toMatchObject({ flights_1h: before.body.flights_1h + 1, ever_4h_late: true });
  demo.child.kill("SIGINT");
  setTimeout(() => demo.child.kill("SIGINT"), 1);
  expect([await demo.exited, readdirSync(TMPDIR)]).toEqual([0, []]);
});
