import { expect, test } from "vitest";
import { loadConfig } from "../../src/cli/config.js";
import { Access } from "../../src/server/access.js";
import { save } from "../cli/scratch.js";
import { selfSigned } from "./certificate.js";

const TOKEN = "00123456789012345678901234567890";
const load = (flags = {}, environment = {}, yaml = "") =>
  loadConfig({ config: save("config.yaml", yaml), ...flags }, environment);

test("a flag wins over FRESHET_, that over BEAVA_, that over the file, and that over the default", async () => {
  const port = async (...sources) => (await load(...sources)).server.http.port;
  const yaml = "listen_addr: 127.0.0.1:4";
  const beava = { BEAVA_LISTEN_ADDR: "127.0.0.1:3" };
  const both = { ...beava, FRESHET_LISTEN_ADDR: "127.0.0.1:2" };
  expect(await port({ httpAddr: "[::1]:1" }, both, yaml)).toBe(1);
  expect(await port({}, both, yaml)).toBe(2);
  expect(await port({}, beava, yaml)).toBe(3);
  expect(await port({}, {}, yaml)).toBe(4);
  expect(await port({}, {}, "# nothing\nlisten_addr:")).toBe(8080);
});

test("the same priority holds between the data directory and the log's own", async () => {
  const walDir = async (...sources) => (await load(...sources)).server.paths.walDir;
  expect(await walDir({}, { BEAVA_WAL_DIR: "/log" }, "data_dir: /data")).toBe("/log");
  expect(await walDir({ dataDir: "/data" }, { BEAVA_WAL_DIR: "/log" })).toBe("/data/wal");
  expect(await walDir({}, { FRESHET_DATA_DIR: "/data" }, "durability: {wal_dir: /log}")).toBe("/data/wal");
});

test("sizes, durations, switches and a token of digits are read from the file", async () => {
  const yaml = `{max_memory: 1.5GiB, max_buffered: 2MB, stall_timeout: 2m, tcp: {enabled: false}, tokens: {read: [${TOKEN}]}}`;
  const { server } = await load({}, {}, yaml);
  expect(server).toMatchObject({
    memoryBytesMax: 1.5 * 2 ** 30,
    bufferedBytesMax: 2e6,
    stallTimeoutMs: 120_000,
  });
  expect([server.tcp, server.tokens.accessOf(TOKEN)]).toEqual([undefined, Access.Read]);
});

test("settings that mean nothing are named, misspelt ones too", async () => {
  const environment = {
    BEAVA_IO_THREADS: "2",
    FRESHET_ADMIN_TOKEN: TOKEN,
    FRESHET_URL: "x",
    FRESHET_LOG_LEVEL: "warn",
  };
  const { ignored } = await load({}, environment, "durability: {wal_fsync_bytes: 1}");
  expect(ignored).toEqual(["BEAVA_IO_THREADS", "FRESHET_ADMIN_TOKEN", "durability.wal_fsync_bytes"]);
});

const [one, other] = [selfSigned(), selfSigned()];

test.each([
  [{ maxMemory: "lots" }, {}, "", /--max-memory must be a size.*"lots"/],
  [{ httpAddr: "localhost:80" }, {}, "", /--http-addr must be IP:PORT/],
  [{}, { BEAVA_TCP_PORT: "65536" }, "", /BEAVA_TCP_PORT must be an integer/],
  [{}, {}, "tcp: {prot: 1}", /unknown setting "tcp.prot"/],
  [{}, {}, "just text", /expected settings/],
  [{ config: "/no/such.yaml" }, {}, "", /cannot read \/no\/such.yaml/],
  [{ tlsCert: "cert.pem" }, {}, "", /needs both/],
  [
    { tlsCert: save("cert.pem", one.cert), tlsKey: save("key.pem", other.key) },
    {},
    "",
    /another certificate/,
  ],
  [{}, { FRESHET_READ_TOKENS: `${TOKEN},short` }, "", /at least 16/],
  [{}, {}, `tokens: {read: "${TOKEN}`, /config.yaml: .* line 1/],
  [{}, {}, `tokens:\n  read: *${TOKEN}`, /needs quotes/],
])("%j %j %j is refused, without showing a token", async (flags, environment, yaml, problem) => {
  const { message } = await load(flags, environment, yaml).catch((error) => error);
  expect(message).toMatch(problem);
  expect(message).not.toContain(TOKEN);
});

test.each(["httpAddr", "tcpAddr", "adminAddr"])(
  "%s beyond loopback needs a token or an opt-out",
  async (flag) => {
    const flags = { [flag]: "0.0.0.0:1" };
    await expect(load(flags)).rejects.toThrow("--allow-unauthenticated");
    await expect(load(flags, { FRESHET_ADMIN_TOKENS: TOKEN })).resolves.toHaveProperty("server");
    await expect(load({ ...flags, allowUnauthenticated: true })).resolves.toHaveProperty("server");
  },
);
