/** The server's settings. A flag wins over the environment, which wins over the YAML file. */
import type { ClusterOptions } from "../cluster/options.js";
import { quote } from "../core/errors.js";
import { Tokens } from "../server/access.js";
import { type Address, formatAddress, isLoopback } from "../server/listener.js";
import type { ServerOptions } from "../server/server.js";
import { dataPaths } from "../storage/directory.js";
import { readCluster } from "./cluster-config.js";
import {
  ack,
  address,
  type Form,
  integer,
  ip,
  level,
  port,
  readText,
  size,
  text,
  timeout,
  toggle,
  tokenList,
  usageError,
} from "./setting-forms.js";

/** beava's YAML keys for things that Freshet does not tune that way. */
const IDLE_YAML_KEYS = [
  "wal_fsync_interval_ms",
  "wal_fsync_bytes",
  "snapshot_interval_ms",
  "snapshot_retain_count",
  "dedupe_sweep_interval_secs",
].map((key) => `durability.${key}`);

function* flatten(tree: unknown, path: string): Generator<[string, string]> {
  if (typeof tree !== "object" || Array.isArray(tree)) yield [path, String(tree as string | string[])];
  else
    for (const [key, value] of Object.entries(tree ?? {}))
      yield* flatten(value, path ? `${path}.${key}` : key);
}

async function readYaml(path: string | undefined): Promise<Map<string, string>> {
  const source = path === undefined ? "" : await readText(path);
  if (source.trim() === "") return new Map();
  const { isMap, parseDocument } = await import("yaml");
  // Every value stays text, so that a token made of digits keeps them all.
  const document = parseDocument(source, { schema: "failsafe", customTags: ["null"] });
  // The library's message goes on to quote the line, which may hold a token.
  if (document.errors.length > 0) throw usageError(`${path}: ${document.errors[0].message.split(":\n")[0]}`);
  if (document.contents !== null && !isMap(document.contents))
    throw usageError(`${path}: expected settings, such as "log_level: warn"`);
  try {
    return new Map(flatten(document.toJS(), ""));
  } catch {
    throw usageError(`${path}: a value that starts with * needs quotes, unless it names an anchor`);
  }
}

async function readTls(certPath: string, keyPath: string): Promise<ServerOptions["tls"]> {
  const tls = { cert: await readText(certPath), key: await readText(keyPath) };
  const { createPrivateKey, X509Certificate } = await import("node:crypto");
  const problem = `${certPath} and ${keyPath} must be a PEM certificate and its unencrypted key`;
  try {
    if (new X509Certificate(tls.cert).checkPrivateKey(createPrivateKey(tls.key))) return tls;
  } catch (error) {
    throw usageError(`${problem}: ${(error as Error).message}`);
  }
  throw usageError(`${problem}: the key belongs to another certificate`);
}

/** The client commands read these, so a shell that starts a server may well have them. */
const CLIENT_VARIABLES = ["FRESHET_URL", "FRESHET_TOKEN"];
const PREFIXES = ["FRESHET_", "BEAVA_"];

export type Flags = Record<string, string | boolean | undefined>;

export interface Config {
  server: ServerOptions;
  /** Undefined for a single server. */
  cluster: ClusterOptions | undefined;
  logLevel: string;
  /** Settings that were given and mean nothing here. */
  ignored: string[];
}

export async function loadConfig(flags: Flags, environment: NodeJS.ProcessEnv): Promise<Config> {
  const yaml = await readYaml(flags.config as string | undefined);
  const unusedKeys = new Set(yaml.keys());
  const unusedVariables = new Set(
    Object.keys(environment).filter(
      (name) => PREFIXES.some((prefix) => name.startsWith(prefix)) && !CLIENT_VARIABLES.includes(name),
    ),
  );

  /** `variable` is read with the prefix FRESHET_ and then BEAVA_. */
  function setting<T>(form: Form<T>, flag: string, variable = "", key = ""): T | undefined {
    unusedKeys.delete(key);
    for (const prefix of PREFIXES) unusedVariables.delete(prefix + variable);
    const given = [
      [`--${flag}`, flags[flag.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase())]],
      ...PREFIXES.map((prefix) => [prefix + variable, environment[prefix + variable] || undefined]),
      [`${key} in ${flags.config}`, yaml.get(key)],
    ].find(([, value]) => value !== undefined);
    if (given === undefined) return undefined;
    const value = form.parse(String(given[1]));
    if (value !== undefined) return value;
    const found = form === (tokenList as Form<unknown>) ? "" : `, not ${quote(String(given[1]))}`;
    throw usageError(`${given[0]} must be ${form.expects}${found}`);
  }

  const local = (number: number): Address => ({ host: "127.0.0.1", port: number });
  const tcpByParts = {
    host: setting(ip, "", "TCP_HOST", "tcp.host") ?? "127.0.0.1",
    port: setting(port, "", "TCP_PORT", "tcp.port") ?? 8081,
  };
  const tcp = setting(address, "tcp-addr") ?? tcpByParts;
  const dataDir = setting(text, "data-dir", "DATA_DIR", "data_dir");
  const defaults = dataDir ? dataPaths(dataDir) : { walDir: "beava-wal", snapshotDir: "beava-snapshots" };
  /** A directory of its own wins over the data directory, unless that was given with a higher priority. */
  function directory(variable: string, key: string): string | undefined {
    const path = setting(text, "", variable, key);
    const isOutranked = flags.dataDir || (setting(text, "", "DATA_DIR") && !setting(text, "", variable));
    return isOutranked ? undefined : path;
  }
  const paths = {
    walDir: directory("WAL_DIR", "durability.wal_dir") ?? defaults.walDir,
    snapshotDir: directory("SNAPSHOT_DIR", "durability.snapshot_dir") ?? defaults.snapshotDir,
  };
  const cert = setting(text, "tls-cert", "TLS_CERT", "tls.cert");
  const key = setting(text, "tls-key", "TLS_KEY", "tls.key");
  if ((cert === undefined) !== (key === undefined))
    throw usageError("TLS needs both --tls-cert and --tls-key");
  const [read, write, admin] = ["read", "write", "admin"].map(
    (scope) => setting(tokenList, "", `${scope.toUpperCase()}_TOKENS`, `tokens.${scope}`) ?? [],
  );
  const tokens = new Tokens({ read, write, admin });

  const server: ServerOptions = {
    http: setting(address, "http-addr", "LISTEN_ADDR", "listen_addr") ?? local(8080),
    admin: setting(address, "admin-addr", "ADMIN_ADDR", "admin_addr") ?? local(8090),
    tcp: setting(toggle, "", "TCP_ENABLED", "tcp.enabled") === false ? undefined : tcp,
    paths: flags.memoryOnly ? undefined : paths,
    testMode:
      setting({ expects: "", parse: (value) => value === "1" }, "", "TEST_MODE") || flags.testMode === true,
    ack: setting(ack, "ack", "WAL_SYNC_MODE", "durability.wal_sync_mode"),
    syncDelayMs: setting(integer(1, 1000), "", "WAL_TICK_MS"),
    segmentBytes: setting(integer(4096, 2 ** 40), "", "WAL_SEGMENT_BYTES", "durability.wal_segment_bytes"),
    payloadBytesMax: setting(integer(16, 2 ** 28), "", "TCP_MAX_FRAME_BYTES", "tcp.max_frame_bytes"),
    memoryBytesMax: setting(size, "max-memory", "MAX_MEMORY", "max_memory"),
    snapshotLogBytes: setting(size, "", "SNAPSHOT_LOG_BYTES", "durability.snapshot_log_bytes"),
    purgeDelayMs: setting(timeout, "", "PURGE_DELAY", "durability.purge_delay"),
    connectionsMax: setting(integer(1, 1_000_000), "max-connections", "MAX_CONNECTIONS", "max_connections"),
    bufferedBytesMax: setting(size, "", "MAX_BUFFERED", "max_buffered"),
    idleTimeoutMs: setting(timeout, "idle-timeout", "IDLE_TIMEOUT", "idle_timeout"),
    stallTimeoutMs: setting(timeout, "stall-timeout", "STALL_TIMEOUT", "stall_timeout"),
    tls: cert && key ? await readTls(cert, key) : undefined,
    tokens,
  };
  const cluster = await readCluster(setting, server);
  const logLevel = setting(level, "log-level", "LOG_LEVEL", "log_level") ?? "info";
  const isOpenByChoice = setting(
    toggle,
    "allow-unauthenticated",
    "ALLOW_UNAUTHENTICATED",
    "allow_unauthenticated",
  );

  const unknownKey = [...unusedKeys].find((name) => !IDLE_YAML_KEYS.includes(name));
  if (unknownKey !== undefined) throw usageError(`${flags.config}: unknown setting ${quote(unknownKey)}`);
  const exposed = [server.http, server.tcp, server.admin].find(
    (each) => each !== undefined && !isLoopback(each.host),
  );
  if (exposed !== undefined && !tokens.areRequired && !isOpenByChoice) {
    const remedy = "set FRESHET_ADMIN_TOKENS, or pass --allow-unauthenticated if the network is trusted";
    throw usageError(
      `${formatAddress(exposed)} would let anyone who can reach it read and change all data; ${remedy}`,
    );
  }
  const defined = Object.fromEntries(Object.entries(server).filter(([, value]) => value !== undefined));
  return {
    server: defined as unknown as ServerOptions,
    cluster,
    logLevel,
    ignored: [...unusedVariables, ...unusedKeys].sort(),
  };
}
