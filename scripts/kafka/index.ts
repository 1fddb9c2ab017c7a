/** Starts Apache Kafka in KRaft mode, on free loopback ports and a throwaway directory. */
import { randomBytes } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { freePort, HOST } from "../ports.js";
import { scratchDirectory } from "../scratch-directory.js";
import { Broker } from "./broker.js";
import { fetchKafka, runTool } from "./jars.js";

export interface KafkaOptions {
  /** With three, topics have three replicas and a write needs two. The default is one. */
  brokers?: 1 | 3;
  /** Adds a listener that takes TLS with SASL: PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512. */
  secure?: boolean;
  /** Sets the JVM up for throughput rather than for a quick start. */
  forSpeed?: boolean;
  /** Broker settings, over those chosen here. */
  settings?: Record<string, string | number>;
}

export interface RunningKafka {
  brokers: Broker[];
  /** Each broker's plain listener, as `127.0.0.1:PORT`. */
  addresses: string[];
  /** Each broker's TLS listener, as `localhost:PORT`, and what a client needs for it. Set with `secure`. */
  secure?: { addresses: string[]; caFile: string; username: string; password: string };
  /** Kills the brokers and removes their data. */
  stop(): Promise<void>;
}

const QUICK_JVM = ["-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"];
const FAST_JVM = ["-Xms1g", "-Xmx1g", "-XX:+UseParallelGC", "-XX:-UsePerfData"];
const LOGGING = ["defaultLogLevel=warn", "log.kafka.server.KafkaRaftServer=info"].map(
  (setting) => `-Dorg.slf4j.simpleLogger.${setting}`,
);
const SCRAM = ["SCRAM-SHA-256", "SCRAM-SHA-512"];
const USERNAME = "freshet";

const SMALL_AND_QUICK = {
  "auto.create.topics.enable": "false",
  "background.threads": 2,
  "num.io.threads": 2,
  "num.network.threads": 2,
  "log.cleaner.dedupe.buffer.size": 2 << 20,
  "log.index.size.max.bytes": 1 << 20,
  "offsets.topic.num.partitions": 1,
  "group.initial.rebalance.delay.ms": 0,
  // A lost broker's partitions get new leaders after 4 s rather than 9.
  "broker.heartbeat.interval.ms": 500,
  "broker.session.timeout.ms": 4000,
  "replica.lag.time.max.ms": 4000,
};

export async function startKafka(options: KafkaOptions = {}): Promise<RunningKafka> {
  const { brokers: count = 1, secure = false } = options;
  const classPath = await fetchKafka();
  const scratch = await scratchDirectory("kafka");
  const directory = scratch.path;
  const brokers: Broker[] = [];
  async function stop(): Promise<void> {
    await Promise.all(brokers.map((broker) => broker.kill()));
    scratch.remove();
  }

  try {
    const ports: { plain: number; secure: number; controller: number }[] = [];
    while (ports.length < count) {
      ports.push({ plain: await freePort(), secure: await freePort(), controller: await freePort() });
    }
    // Kafka's tools would take an id that starts with "-" for a flag.
    const clusterId = Buffer.concat([Buffer.of(0), randomBytes(15)]).toString("base64url");
    const password = randomBytes(12).toString("hex");
    const caFile = join(directory, "ca.pem");
    const security = secure ? await secureListener(directory, caFile, password) : {};
    const users = secure
      ? SCRAM.map((kind) => `--add-scram=${kind}=[name=${USERNAME},password=${password}]`)
      : [];

    const formatted = ports.map(async (port, id) => {
      const listeners = [`PLAIN://${HOST}:${port.plain}`, `CONTROLLER://${HOST}:${port.controller}`];
      if (secure) listeners.push(`SECURE://localhost:${port.secure}`);
      const settings = {
        "node.id": id,
        "process.roles": "broker,controller",
        "log.dirs": join(directory, String(id)),
        listeners: listeners.join(),
        "listener.security.protocol.map": "PLAIN:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:SASL_SSL",
        "inter.broker.listener.name": "PLAIN",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": ports.map((voter, at) => `${at}@${HOST}:${voter.controller}`).join(),
        "default.replication.factor": count,
        "offsets.topic.replication.factor": count,
        "min.insync.replicas": Math.min(count, 2),
        ...SMALL_AND_QUICK,
        ...security,
        ...options.settings,
      };
      const file = join(directory, `${id}.properties`);
      const lines = Object.entries(settings).map(([name, value]) => `${name}=${String(value)}\n`);
      await writeFile(file, lines.join(""));
      const common = [...LOGGING, "-cp", classPath];
      const jvm = options.forSpeed ? FAST_JVM : QUICK_JVM;
      brokers[id] = new Broker(id, `${HOST}:${port.plain}`, [...jvm, ...common, "kafka.Kafka", file]);
      const format = ["kafka.tools.StorageTool", "format", "-t", clusterId, "-c", file, ...users];
      await runTool("java", [...QUICK_JVM, ...common, ...format]);
    });
    await Promise.all(formatted);
    await Promise.all(brokers.map((broker) => broker.start()));

    const addresses = ports.map((port) => `localhost:${port.secure}`);
    return {
      brokers,
      addresses: brokers.map((broker) => broker.address),
      secure: secure ? { addresses, caFile, username: USERNAME, password } : undefined,
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Makes a self-signed certificate for "localhost", and returns the settings of a listener that uses it. */
async function secureListener(directory: string, caFile: string, password: string) {
  const keyStore = join(directory, "keys.p12");
  const store = ["-keystore", keyStore, "-storepass", password];
  const subject = ["-dname", "CN=localhost", "-ext", "SAN=dns:localhost"];
  await runTool("keytool", ["-genkeypair", "-keyalg", "EC", ...subject, ...store]);
  await runTool("keytool", ["-exportcert", "-rfc", "-file", caFile, ...store]);
  const login = (mechanism: string, module: string) => [
    `listener.name.secure.${mechanism.toLowerCase()}.sasl.jaas.config`,
    `org.apache.kafka.common.security.${module};`,
  ];
  return {
    "ssl.keystore.type": "PKCS12",
    "ssl.keystore.location": keyStore,
    "ssl.keystore.password": password,
    "sasl.enabled.mechanisms": ["PLAIN", ...SCRAM].join(),
    ...Object.fromEntries([
      login("PLAIN", `plain.PlainLoginModule required user_${USERNAME}="${password}"`),
      ...SCRAM.map((mechanism) => login(mechanism, "scram.ScramLoginModule required")),
    ]),
  };
}
