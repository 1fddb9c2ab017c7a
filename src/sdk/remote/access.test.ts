/** Tokens and TLS, against a real server that demands both. */
import { execFile } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startServer } from "../../../scripts/servers.js";
import { selfSigned } from "../../../test/server/certificate.js";
import * as bv from "../index.js";

const ADMIN = "admin/token:with@odd%characters";
const READER = "reader-token-0123456789";
const Visit = bv.event("Visit", { user: bv.str() });
const User = bv.table("User", Visit, { key: "user" }, () => ({ visits: bv.count() }));

const { cert, key } = selfSigned();
let directory, plain, secure;
beforeAll(async () => {
  directory = await mkdtemp(join(tmpdir(), "freshet-"));
  await writeFile(join(directory, "cert.pem"), cert);
  await writeFile(join(directory, "key.pem"), key);
  const env = { FRESHET_ADMIN_TOKENS: ADMIN, FRESHET_READ_TOKENS: READER };
  const args = ["--tls-cert", join(directory, "cert.pem"), "--tls-key", join(directory, "key.pem")];
  [plain, secure] = await Promise.all([
    startServer("freshet", { env }),
    startServer("freshet", { env, args }),
  ]);
});
afterAll(() => Promise.all([plain.stop(), secure.stop(), rm(directory, { recursive: true })]));

describe.each([
  ["tcp", () => [plain.tcpUrl, {}]],
  ["http", () => [plain.httpUrl, {}]],
  ["tls", () => [`tls://localhost:${secure.tcpPort}`, { ca: cert }]],
])("over %s", (user, target) => {
  const connect = (token) => bv.connect(target()[0], { ...target()[1], token });

  test("a token gives its scope, as an option or in the URL", async () => {
    await using admin = connect(ADMIN);
    await admin.register(User);
    await admin.push(Visit, { user });
    const [url, options] = target();
    await using reader = bv.connect(url.replace("//", `//:${READER}@`), options);
    const [pushed, read] = await Promise.allSettled([reader.push(Visit, { user }), reader.get(User, user)]);
    expect([pushed.reason.code, read.value]).toEqual(["forbidden", { visits: 1 }]);
  });

  test.each([undefined, "a-wrong-token-0123456789"])("the token %s fails every call", async (token) => {
    await using app = connect(token);
    for (let round = 0; round < 2; round++) {
      const outcomes = await Promise.allSettled([app.ping(), app.push(Visit, { user })]);
      expect(outcomes.map(({ reason }) => reason.code)).toEqual(["unauthorized", "unauthorized"]);
    }
  });

  test("a token that no header could carry is refused without being shown", () => {
    expect(() => connect(`${READER}\n`)).toThrow(/^a token is printable ASCII, with no spaces or line ends$/);
  });
});

test.each([
  ["that nobody vouches for", () => [`tls://localhost:${secure.tcpPort}`, {}], "self-signed"],
  ["that nobody vouches for, over HTTPS", () => [`https://localhost:${secure.httpPort}`, {}], "self-signed"],
  ["for another host", () => [`tls://127.0.0.1:${secure.tcpPort}`, { ca: cert }], "does not match"],
])("a certificate %s gets nothing", async (_, target, problem) => {
  const [url, options] = target();
  await using app = bv.connect(url, { ...options, token: ADMIN });
  await expect(app.push(Visit, { user: "u" })).rejects.toMatchObject({
    code: "unreachable",
    maybeApplied: false,
    message: expect.stringContaining(problem),
  });
});

test("HTTPS trusts NODE_EXTRA_CA_CERTS, and an idle app lets its process end", async () => {
  const script = `
    const { connect } = await import("freshet");
    for (const url of process.argv.slice(1)) console.log(Object.keys(await connect(url).ping()));`;
  const urls = [
    `https://:${READER}@localhost:${secure.httpPort}`,
    `tls://:${READER}@localhost:${secure.tcpPort}`,
  ];
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: join(directory, "cert.pem"), FORCE_COLOR: "0" };
  const args = ["--input-type=module", "-e", script, ...urls];
  const { stdout } = await promisify(execFile)(process.execPath, args, { env, timeout: 9000 });
  expect(stdout).toBe("[ 'registryVersion' ]\n".repeat(2));
});
