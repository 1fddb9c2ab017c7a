import type { Command } from "commander";
import type { Flags } from "./config.js";

export function addServeCommand(program: Command): void {
  program
    .command("serve")
    .description("run the server (the default command)")
    .argument("[pipeline]", "a .ts, .js or .json pipeline to register at start")
    .option("-c, --config <file>", "read settings from a YAML file")
    .option("--http-addr <ip:port>", "HTTP address (default: 127.0.0.1:8080)")
    .option("--tcp-addr <ip:port>", "TCP address (default: 127.0.0.1:8081)")
    .option("--admin-addr <ip:port>", "console, health and metrics address (default: 127.0.0.1:8090)")
    .option("--data-dir <dir>", "keep data in <dir>/wal and <dir>/snapshots")
    .option("--memory-only", "store nothing on disk")
    .option("--test-mode", "allow reset, which drops all data")
    .option("--ack <when>", "acknowledge a push once it is synced (default) or written")
    .option("--max-memory <size>", "the most memory that state may take (default: half of the machine's)")
    .option("--max-connections <n>", "connections for each listener (default: 10000)")
    .option("--idle-timeout <duration>", "close a connection that has been idle this long (default: 1d)")
    .option(
      "--stall-timeout <duration>",
      "drop a client that stalls mid-request or stops reading (default: 60s)",
    )
    .option("--tls-cert <file>", "serve TLS on every listener, with this PEM certificate")
    .option("--tls-key <file>", "the certificate's PEM key")
    .option("--allow-unauthenticated", "listen beyond loopback without any token")
    .option("--kafka <host:port,...>", "be a node of a cluster whose log is on these Kafka brokers")
    .option("--cluster <name>", "the cluster's name, which its topics start with")
    .option("--partitions <n>", "how many partitions a new cluster has (default: 1)")
    .option(
      "--hold <partitions>",
      "the partitions that this node holds: all (default), none, or such as 0-3,8",
    )
    .option("--advertise <host:port>", "where peers reach this node's admin listener (default: its address)")
    .option("--node-id <id>", "this node's name in status and logs (default: the advertised address)")
    .option("--cluster-timeout <duration>", "how long a request waits for Kafka or a peer (default: 5s)")
    .option("--kafka-tls", "speak TLS to the brokers")
    .option("--kafka-ca <file>", "trust this PEM authority for the brokers; implies --kafka-tls")
    .option("--kafka-sasl <mechanism>", "plain, scram-sha-256 or scram-sha-512")
    .option("--log-level <level>", "trace, debug, info (default), warn or error")
    .option("--force", "let the pipeline discard state whose meaning it changes")
    .option(
      "--watch",
      "register the pipeline again whenever it is saved; implies --force, except to drop retained events",
    )
    .action(async (pipeline: string | undefined, flags: Flags) => {
      await (await import("./run-server.js")).runServer(pipeline, flags);
    });
}

/** Under npm, one Ctrl-C arrives twice: from the terminal, and passed on by npm. */
const SIGNAL_ECHO_MS = 500;

/** Resolves at the first SIGINT or SIGTERM. A later one ends the process at once. */
export function stopSignal(): Promise<string> {
  return new Promise((resolve) => {
    const stop = (signal: string) => {
      setTimeout(() => process.off("SIGINT", stop).off("SIGTERM", stop), SIGNAL_ECHO_MS).unref();
      resolve(signal);
    };
    process.on("SIGINT", stop).on("SIGTERM", stop);
  });
}
