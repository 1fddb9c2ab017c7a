/** Starts the nodes of a cluster as processes of their own, which keep their ports and data over a restart. */
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { freePort, HOST } from "./ports.js";
import { type ScratchDirectory, scratchDirectory } from "./scratch-directory.js";
import { type RunningServer, type ServerOptions, startServer } from "./servers.js";

export interface ClusterOptions extends Pick<ServerOptions, "args" | "env" | "nodeArgs"> {
  brokers: string[];
  partitions: number;
  /** Each node's `--hold`. */
  holds: string[];
}

export interface ClusterStatus {
  ready: boolean;
  nodes: {
    id: string;
    partitions: { partition: number; state: string; entities: number; bytes: number }[];
  }[];
  unserved: number[];
}

const SETTLE_TIMEOUT_MS = 90_000;

export class ClusterNode {
  /** Of its latest start. The addresses are the same each time. */
  server!: RunningServer;

  constructor(
    readonly id: string,
    private hold: string,
    private readonly options: ServerOptions & { args: string[] },
  ) {}

  async start(): Promise<void> {
    const args = [...this.options.args, "--node-id", this.id, "--hold", this.hold];
    this.server = await startServer("freshet", { ...this.options, args });
  }

  async stop(signal: NodeJS.Signals = "SIGKILL"): Promise<void> {
    await this.server?.stop(signal);
  }

  pause(): void {
    process.kill(this.server.pid, "SIGSTOP");
  }

  resume(): void {
    process.kill(this.server.pid, "SIGCONT");
  }

  async status(): Promise<ClusterStatus> {
    return (await (await fetch(`${this.server.adminUrl}/cluster`)).json()) as ClusterStatus;
  }

  /** Tells the running node which partitions to hold. */
  async setHold(hold: string): Promise<void> {
    const request = { method: "POST", body: JSON.stringify({ hold }) };
    const response = await fetch(`${this.server.adminUrl}/cluster/hold`, request);
    if (!response.ok) throw new Error(`${this.id} refused to hold ${hold}: ${await response.text()}`);
    this.hold = hold;
  }
}

export class Cluster {
  readonly name = `c${randomUUID().slice(0, 8)}`;
  readonly nodes: ClusterNode[] = [];
  /** Every node's log lines, in the order they came. */
  readonly log: string[] = [];

  private constructor(
    readonly options: ClusterOptions,
    private readonly directory: ScratchDirectory,
  ) {}

  static async start(options: ClusterOptions): Promise<Cluster> {
    const cluster = new Cluster(options, await scratchDirectory("cluster"));
    try {
      for (const hold of options.holds) await cluster.add(hold);
      const starts = cluster.nodes.map((node) => node.start());
      await Promise.allSettled(starts);
      await Promise.all(starts);
      await cluster.settled();
      return cluster;
    } catch (error) {
      await cluster.stop();
      throw new Error(`the cluster did not start:\n${cluster.log.slice(-20).join("\n")}`, { cause: error });
    }
  }

  /** Makes a node, which is yet to be started. */
  async add(hold: string): Promise<ClusterNode> {
    const { brokers, partitions, args = [], env, nodeArgs } = this.options;
    const id = `node${this.nodes.length}`;
    const flags = ["--kafka", brokers.join(), "--cluster", this.name, "--partitions", String(partitions)];
    for (const listener of ["http", "tcp", "admin"])
      flags.push(`--${listener}-addr`, `${HOST}:${await freePort()}`);
    const dataDir = join(this.directory.path, id);
    const onLog = (line: string) => this.log.push(`${id} ${line}`);
    const node = new ClusterNode(id, hold, { args: [...flags, ...args], env, nodeArgs, dataDir, onLog });
    this.nodes.push(node);
    return node;
  }

  /** Resolves once these nodes are ready, know of each other, and load or leave no partition. */
  async settled(nodes = this.nodes): Promise<void> {
    const isSettled = ({ ready, unserved, nodes: known }: ClusterStatus) =>
      ready &&
      unserved.length === 0 &&
      nodes.every(({ id }) =>
        known.find((node) => node.id === id)?.partitions.every(({ state }) => state === "serving"),
      );
    for (const deadline = Date.now() + SETTLE_TIMEOUT_MS; ; await setTimeout(100)) {
      const statuses = await Promise.all(nodes.map((node) => node.status()));
      if (statuses.every(isSettled)) return;
      if (Date.now() > deadline) throw new Error(`the cluster did not settle: ${JSON.stringify(statuses)}`);
    }
  }

  async stop(signal?: NodeJS.Signals): Promise<void> {
    await Promise.all(this.nodes.map((node) => node.stop(signal)));
    this.directory.remove();
  }
}
