/** The settings that make a server a node of a cluster. */
import type { BrokerAddress, Security } from "../cluster/kafka/link.js";
import type { ClusterOptions } from "../cluster/options.js";
import { formatAddress } from "../server/listener.js";
import type { ServerOptions } from "../server/server.js";
import {
  type Form,
  integer,
  oneOf,
  readText,
  type Setting,
  text,
  timeout,
  toggle,
  tokenList,
  usageError,
} from "./setting-forms.js";

const PARTITIONS_MAX = 1024;
const WILDCARDS = ["0.0.0.0", "::"];

const matching = (pattern: RegExp, expects: string): Form<string> => ({
  expects,
  parse: (value) => (pattern.test(value) ? value : undefined),
});

const endpoint: Form<BrokerAddress> = {
  expects: "HOST:PORT",
  parse(value) {
    const [, bracketed, plain, digits = ""] =
      /^(?:\[([\da-f:.]+)\]|([\w.-]+)):(\d+)$/i.exec(value.trim()) ?? [];
    const port = integer(1, 65_535).parse(digits);
    return port === undefined ? undefined : { host: bracketed ?? plain, port };
  },
};

const endpoints: Form<BrokerAddress[]> = {
  expects: "HOST:PORT, or several separated by commas",
  parse(value) {
    const addresses = value.split(",").map((each) => endpoint.parse(each));
    return addresses.includes(undefined) ? undefined : (addresses as BrokerAddress[]);
  },
};

/** Kafka takes "." and "_" in a topic's name for the same, and the topics' own suffixes start with ".". */
const clusterName = matching(/^[\w-]{1,200}$/, 'up to 200 letters, digits, "-" and "_"');
const nodeId = matching(/^[!-~]{1,200}$/, "up to 200 printable ASCII characters");
const hold = matching(
  /^(?:all|none|\d+(?:-\d+)?(?:, ?\d+(?:-\d+)?)*)$/,
  'all, none, or partitions such as "0-3,8"',
);
const mechanism = oneOf({
  plain: "PLAIN",
  "scram-sha-256": "SCRAM-SHA-256",
  "scram-sha-512": "SCRAM-SHA-512",
} as const);
const delay: Form<number> = {
  expects: `0, or ${timeout.expects}`,
  parse: (value) => (value === "0" ? 0 : timeout.parse(value)),
};

const readIfGiven = (path: string | undefined) => (path === undefined ? undefined : readText(path));

async function readSecurity(setting: Setting): Promise<Security> {
  const usesTls = setting(toggle, "kafka-tls", "KAFKA_TLS", "kafka.tls");
  const ca = await readIfGiven(setting(text, "kafka-ca", "KAFKA_CA", "kafka.ca"));
  const cert = await readIfGiven(setting(text, "", "KAFKA_CERT", "kafka.cert"));
  const key = await readIfGiven(setting(text, "", "KAFKA_KEY", "kafka.key"));
  const saslMechanism = setting(mechanism, "kafka-sasl", "KAFKA_SASL", "kafka.sasl");
  const username = setting(text, "", "KAFKA_USERNAME", "kafka.username");
  const password = setting(text, "", "KAFKA_PASSWORD", "kafka.password");
  if ((cert === undefined) !== (key === undefined))
    throw usageError("a client certificate needs both FRESHET_KAFKA_CERT and FRESHET_KAFKA_KEY");
  if (new Set([saslMechanism, username, password].map(Boolean)).size > 1)
    throw usageError("SASL needs all of --kafka-sasl, FRESHET_KAFKA_USERNAME and FRESHET_KAFKA_PASSWORD");
  return {
    tls: usesTls || ca !== undefined || cert !== undefined ? { ca, cert, key } : undefined,
    sasl: saslMechanism && { mechanism: saslMechanism, username, password },
  };
}

export async function readCluster(
  anySetting: Setting,
  server: ServerOptions,
): Promise<ClusterOptions | undefined> {
  const given: string[] = [];
  const setting: Setting = (form, flag, variable, key) => {
    const value = anySetting(form, flag, variable, key);
    if (value !== undefined) given.push(flag ? `--${flag}` : `FRESHET_${variable}`);
    return value;
  };
  const brokers = setting(endpoints, "kafka", "KAFKA", "kafka.brokers");
  const name = setting(clusterName, "cluster", "CLUSTER", "cluster.name");
  const advertised = setting(endpoint, "advertise", "ADVERTISE", "cluster.advertise");
  const options = {
    security: await readSecurity(setting),
    kafkaReplicas: setting(integer(1, 100), "", "KAFKA_REPLICAS", "kafka.replicas"),
    partitionCount: setting(integer(1, PARTITIONS_MAX), "partitions", "PARTITIONS", "cluster.partitions"),
    hold: setting(hold, "hold", "HOLD", "cluster.hold"),
    nodeId: setting(nodeId, "node-id", "NODE_ID", "cluster.node_id"),
    advertise: advertised && formatAddress(advertised),
    peerTokens: setting(tokenList, "", "PEER_TOKENS", "tokens.peer"),
    peerCa: await readIfGiven(setting(text, "", "PEER_CA", "cluster.peer_ca")),
    timeoutMs: setting(timeout, "cluster-timeout", "CLUSTER_TIMEOUT", "cluster.timeout"),
    drainMs: setting(delay, "", "DRAIN", "cluster.drain"),
  };
  if (brokers === undefined) {
    // Starting alone would take writes that the cluster never sees.
    if (given.length > 0) throw usageError(`${given[0]} is for a cluster node, which needs --kafka`);
    return undefined;
  }
  if (name === undefined) throw usageError("--kafka needs --cluster, the cluster's name");
  if (server.paths === undefined)
    throw usageError("a cluster node keeps snapshots on disk, so it cannot be --memory-only");
  if (server.tokens?.areRequired && options.peerTokens === undefined)
    throw usageError(
      "with tokens, nodes must prove themselves to each other too; set FRESHET_PEER_TOKENS to the same secret on all",
    );
  if (advertised === undefined && WILDCARDS.includes(server.admin.host))
    throw usageError(
      `peers cannot reach this node at ${formatAddress(server.admin)}; give --advertise HOST:PORT`,
    );
  return { ...options, name, brokers };
}
