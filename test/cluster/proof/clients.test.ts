/** Clients that know nothing of clusters, behind a plain load balancer; and a broker that wants TLS and SASL. */
import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { Cluster } from "../../../scripts/cluster.js";
import { startKafka } from "../../../scripts/kafka/index.js";
import { scratchDirectory } from "../../../scripts/scratch-directory.js";
import { FRESHET, PYTHON, startServer } from "../../../scripts/servers.js";
import * as bv from "../../../src/sdk/index.js";
import { selfSigned } from "../../server/certificate.js";
import { FIRST_TABLES, Sale, User } from "../history/pipeline.js";
import { startBalancer } from "./balancer.js";
import { OVERLAPPING } from "./trial.js";

const run = promisify(execFile);

let kafka;
beforeAll(async () => {
  kafka = await startKafka({ secure: true });
}, 300_000);
afterAll(() => kafka?.stop());

async function newDirectory() {
  const directory = await scratchDirectory("freshet");
  onTestFinished(() => directory.remove());
  return directory.path;
}

describe("behind a round-robin proxy", () => {
  let cluster, standalone;
  beforeAll(async () => {
    const args = ["--test-mode"];
    cluster = await Cluster.start({ brokers: kafka.addresses, ...OVERLAPPING, args });
    standalone = await startServer("freshet", { args });
  });
  afterAll(() => Promise.all([cluster?.stop(), standalone?.stop()]));

  async function resetAndBalance(scheme) {
    for (const { httpUrl } of [cluster.nodes[0].server, standalone]) {
      expect((await fetch(`${httpUrl}/reset`, { method: "POST" })).status).toBe(200);
    }
    return startBalancer(
      scheme,
      cluster.nodes.map(({ server }) => server[`${scheme}Port`]),
    );
  }

  async function python(program, url) {
    const path = fileURLToPath(new URL(`../../compat/programs/${program}`, import.meta.url));
    return JSON.parse((await run(PYTHON, [path, url])).stdout);
  }

  test.each(["http", "tcp"])(
    "every call of beava's Python client over %s ends as on one server",
    async (scheme) => {
      const balancer = await resetAndBalance(scheme);
      const outcomes = await python("every_call.py", balancer.url);
      expect(outcomes).toEqual(await python("every_call.py", standalone[`${scheme}Url`]));
      expect(outcomes.get).toEqual({ returned: { trips: 1, legs: 4 } });
      expect(balancer.turns).toBeGreaterThan(scheme === "http" ? 20 : 0);
    },
  );

  test("the Python client reads each of its pushes from the next node", async () => {
    const { logins, payments } = await python("six_uses.py", (await resetAndBalance("http")).url);
    expect(payments).toEqual((await python("six_uses.py", standalone.httpUrl)).payments);
    for (const { last_activity, beforeMs, afterMs } of logins) {
      expect(last_activity).toBeGreaterThanOrEqual(beforeMs);
      expect(last_activity).toBeLessThanOrEqual(afterMs);
    }
  });

  test("curl gets the same statuses and rows as from one server", async () => {
    const balancer = await resetAndBalance("http");
    const sale = (n, rest) => ({ id: `${n}`, n, user: "Zoë", shop: `s${n}`, ...rest });
    const features = ["count", "list"];
    const requests = [
      ["/register", bv.registerPayload(FIRST_TABLES)],
      ["/push/Sale", sale(1)],
      ["/get", { table: "User", key: "Zoë", features }],
      ["/push", { event: "Sale", data: sale(1) }],
      ["/push-sync/Sale", sale(2)],
      ["/push-batch/Sale", [sale(2), sale(3), sale(4)]],
      ["/push-batch/Sale", [5, 6].map((n) => JSON.stringify(sale(n))).join("\n")],
      ["/push-batch/Sale", [sale(7), sale(8, { n: "eight" })]],
      ["/push/Walk", sale(9)],
      ["/push", { event: "Sale", data: sale(10), get: ["User", "Shop", "Everything"], read: "before" }],
      ["/get/User/Zo%C3%AB"],
      ["/get/User/nobody"],
      ["/batch_get", { requests: ["s1", "s7", "s6"].map((key) => ({ table: "Shop", key, features })) }],
      ["/erase", { column: "user", value: "Zoë" }],
      ["/get", { table: "User", key: "Zoë" }],
      ["/get", { table: "Everything", key: "", features }],
      ["/ready"],
    ];
    const varies = new Set(["ack_lsn", "registry_version", "first_at", "last_at", "smoothed"]);
    async function transcript(url) {
      const replies = [];
      for (const [path, body] of requests) {
        const data = body ? ["-d", typeof body === "string" ? body : JSON.stringify(body)] : [];
        const { stdout } = await run("curl", [
          "-sS",
          "--noproxy",
          "*",
          "-w",
          "\n%{http_code}",
          ...data,
          url + path,
        ]);
        const [text, status] = stdout.split("\n");
        replies.push({
          path,
          status,
          body: JSON.parse(text, (name, value) => (varies.has(name) ? undefined : value)),
        });
      }
      return replies;
    }
    const replies = await transcript(balancer.url);
    expect(replies).toEqual(await transcript(standalone.httpUrl));
    expect(replies.at(-2).body).toEqual({ count: 7, list: [1, 2, 3, 4, 5, 6, 10] });
  });
});

const login = ({ secure }, mechanism = "scram-sha-256") => ({
  FRESHET_KAFKA_CA: secure.caFile,
  FRESHET_KAFKA_SASL: mechanism,
  FRESHET_KAFKA_USERNAME: secure.username,
  FRESHET_KAFKA_PASSWORD: secure.password,
});

async function expectToServe({ secure }, env) {
  const cluster = await Cluster.start({ brokers: secure.addresses, partitions: 2, holds: ["all"], env });
  onTestFinished(() => cluster.stop());
  await using app = bv.connect(cluster.nodes[0].server.tcpUrl);
  await app.register(User);
  await app.push(Sale, { n: 1, user: "u", shop: "s" });
  expect((await app.get(User, "u")).list).toEqual([1]);
  expect(cluster.log.join()).not.toContain(secure.password);
}

async function expectToStop({ secure }, settings, reason) {
  const env = { ...process.env, ...settings };
  const listeners = ["http", "tcp", "admin"].flatMap((name) => [`--${name}-addr`, "127.0.0.1:0"]);
  const flags = ["--kafka", secure.addresses.join(), "--cluster", "refused", ...listeners];
  const command = [FRESHET, "serve", ...flags, "--data-dir", await newDirectory()];
  const { code, stdout, stderr } = await run(process.execPath, command, { env, timeout: 45_000 }).catch(
    (error) => error,
  );
  expect(code, stdout + stderr).toBeGreaterThan(0);
  expect(stdout + stderr).toMatch(reason);
  expect(stdout + stderr).not.toContain(env.FRESHET_KAFKA_PASSWORD ?? secure.password);
}

/** A new certificate and its key, as files. */
async function newIdentity(directory) {
  const { cert, key } = selfSigned();
  const files = {
    FRESHET_KAFKA_CERT: join(directory, "cert.pem"),
    FRESHET_KAFKA_KEY: join(directory, "key.pem"),
  };
  await writeFile(files.FRESHET_KAFKA_CERT, cert);
  await writeFile(files.FRESHET_KAFKA_KEY, key);
  return files;
}

describe("with TLS and SASL", () => {
  test.each(["plain", "scram-sha-256", "scram-sha-512"])("a node logs in with %s", (mechanism) =>
    expectToServe(kafka, login(kafka, mechanism)),
  );

  test("a wrong password stops the node, which says why", () =>
    expectToStop(kafka, { ...login(kafka), FRESHET_KAFKA_PASSWORD: "not-the-password" }, /authentication/i));

  test("a certificate from another authority stops the node, which says why", async () => {
    const { FRESHET_KAFKA_CERT: other } = await newIdentity(await newDirectory());
    await expectToStop(kafka, { ...login(kafka), FRESHET_KAFKA_CA: other }, /certificate/i);
  });
});

describe("with a broker that wants a client certificate", () => {
  let strict, directory, trusted;
  const authority = () => ({ FRESHET_KAFKA_CA: strict.secure.caFile });
  beforeAll(async () => {
    directory = await scratchDirectory("freshet");
    trusted = await newIdentity(directory.path);
    const settings = {
      "listener.security.protocol.map": "PLAIN:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:SSL",
      "listener.name.secure.ssl.client.auth": "required",
      "ssl.truststore.type": "PEM",
      "ssl.truststore.location": trusted.FRESHET_KAFKA_CERT,
    };
    strict = await startKafka({ secure: true, settings });
  }, 300_000);
  afterAll(async () => {
    await strict?.stop();
    directory?.remove();
  });

  test("a node that has one serves", () => expectToServe(strict, { ...authority(), ...trusted }));

  test("a node with none stops, and says why", () => expectToStop(strict, authority(), /certificate/i));

  test("a node with one that the broker does not trust stops, and says why", async () =>
    expectToStop(strict, { ...authority(), ...(await newIdentity(await newDirectory())) }, /certificate/i));
});
