/**
 * A cluster node. Kafka is the log and does all the agreeing: a node appends what it is sent, follows the partitions
 * that it holds, and asks its peers about the others. docs/cluster.md states what that guarantees.
 */
import { setTimeout as sleep } from "node:timers/promises";
import { Frame } from "../codec/frame.js";
import type { FreshetError } from "../core/errors.js";
import type { Engine } from "../engine/engine.js";
import { type Caller, Tokens } from "../server/access.js";
import type { ClusterStatus, NodeStatus, SnapshotFigures } from "../server/cluster-node.js";
import { VERSION } from "../server/command-table.js";
import type { Commands } from "../server/commands.js";
import type { Exchange } from "../server/http-connection.js";
import type { JoinedNode, ServerOptions } from "../server/server.js";
import { Database } from "../storage/database.js";
import { silent } from "../storage/reporter.js";
import { adminRoutes } from "./admin-routes.js";
import { Catalog } from "./catalog.js";
import { Changes } from "./changes.js";
import { ClusterCommands } from "./commands.js";
import type { Context } from "./context.js";
import { notReady } from "./errors.js";
import type { Follower } from "./follower.js";
import { Gateway } from "./gateway.js";
import { Holdings } from "./holdings.js";
import { closeTopics, openTopics, type Topics } from "./kafka/setup.js";
import { Members } from "./members.js";
import type { ClusterOptions } from "./options.js";
import { allPartitions, parseHold } from "./partitioning.js";
import { Partitions } from "./partitions.js";
import { Peers } from "./peers.js";
import { Serial } from "./serial.js";
import { claimDirectory } from "./snapshots.js";
import { Verdicts } from "./verdicts.js";
import { Writer } from "./writer.js";

const CHORE_INTERVAL_MS = 250;
const READY_POLL_MS = 20;
const TIMEOUT_MS = 5000;
const DRAIN_MS = 2000;
const GOODBYE_MS_MAX = 1000;

const STOPPING = notReady("this node is stopping");

type Directory = Awaited<ReturnType<typeof claimDirectory>>;

class Node implements JoinedNode {
  readonly commands: Commands;
  readonly serveAdmin: (exchange: Exchange) => void;
  isDraining = false;
  private readonly options: ClusterOptions;
  private readonly topics: Topics;
  private readonly directory: Directory;
  private readonly url: string;
  private readonly context: Context;
  private readonly holdings: Holdings;
  private readonly partitions: Partitions;
  private timer: NodeJS.Timeout | undefined = undefined;
  private catalogFailure: Error | undefined = undefined;
  private hasStarted = false;
  private wasReady = true;

  constructor(
    options: ClusterOptions,
    server: ServerOptions,
    topics: Topics,
    directory: Directory,
    adminAddress: string,
  ) {
    const { advertise = adminAddress, nodeId = advertise, peerTokens = [], timeoutMs = TIMEOUT_MS } = options;
    const { tokens = new Tokens(), reporter = silent, payloadBytesMax = Frame.PayloadBytesMax } = server;
    const { data } = topics;
    this.options = options;
    this.topics = topics;
    this.directory = directory;
    this.url = `${server.tls ? "https" : "http"}://${advertise}`;

    const catalog = new Catalog(topics.control);
    const members = new Members(topics.nodes, nodeId, () => this.describe(), reporter);
    const context = (this.context = {
      data,
      writers: allPartitions(data.partitionCount).map((partition) => new Writer(data, partition)),
      catalog,
      members,
      peers: new Peers(members, data.id, peerTokens[0], options.peerCa),
      verdicts: new Verdicts(2 * timeoutMs),
      snapshotting: Object.assign(new Serial(), {
        figures: { bytes: 0, seconds: 0, syncSeconds: 0, failures: 0 },
      }),
      storage: server,
      timeoutMs,
      payloadBytesMax,
      reporter,
    });
    const database = new Database(catalog.engine, { clock: () => 0, memoryBytesMax: server.memoryBytesMax });
    const holdings = (this.holdings = new Holdings(context, directory.path, database.memoryBytesMax));
    const partitions = (this.partitions = new Partitions(context, holdings));
    this.commands = new ClusterCommands(database, server, {
      node: this,
      context,
      gateway: new Gateway(context, partitions, holdings, tokens),
      changes: new Changes(context, partitions, holdings),
      turnsAway: (caller, isStale) => this.turnsAway(caller, isStale),
    });
    this.serveAdmin = adminRoutes({
      context,
      holdings,
      tokens,
      peerTokens: new Tokens({ admin: peerTokens }),
      status: () => this.status(),
    });
  }

  async start(): Promise<void> {
    const { catalog, members, reporter, data } = this.context;
    const wanted = parseHold(this.options.hold ?? "all", data.partitionCount);
    if (data.settings.minInSync < 2) {
      const reason = `${data.name} has min.insync.replicas=1, so losing one broker can lose acknowledged pushes`;
      reporter.warn({ kind: "cluster.unreplicated" }, reason);
    }
    catalog.follow().catch((error: Error) => {
      this.catalogFailure = error;
      reporter.error(
        { kind: "registry.failed", error: error.message },
        "the registry cannot be followed; upgrade or restart this node",
      );
    });
    await members.start();
    this.holdings.hold(wanted, this.directory.partitions);
    this.timer = setInterval(() => this.maintain(), CHORE_INTERVAL_MS);
    catalog.follower.probe();
    while (!this.holdings.isComplete || this.refusal !== undefined) {
      if (this.catalogFailure !== undefined) throw this.catalogFailure;
      await sleep(READY_POLL_MS);
    }
    this.hasStarted = true;
  }

  private maintain(): void {
    const { catalog, verdicts, reporter } = this.context;
    const moment = performance.now() - CHORE_INTERVAL_MS;
    for (const { follower } of [catalog, ...this.holdings.replicas]) follower.probe(moment);
    this.holdings.maintain();
    verdicts.forgetOld();
    for (const { registers } of catalog.engine.registry.sources.values()) registers.letGo();
    const { refusal } = this;
    if (!this.hasStarted || this.isDraining || this.wasReady === (refusal === undefined)) return;
    this.wasReady = refusal === undefined;
    if (refusal === undefined) reporter.info({ kind: "cluster.ready" }, "ready again");
    else reporter.warn({ kind: "cluster.not_ready", reason: refusal.message }, "not ready");
  }

  private isStale(follower: Follower): boolean {
    return performance.now() - follower.freshAt > this.context.timeoutMs;
  }

  get refusal(): FreshetError | undefined {
    if (this.isDraining) return STOPPING;
    const { catalog } = this.context;
    const serving = this.holdings.all.flatMap(({ replica, isServing }) => (isServing ? replica! : []));
    const stale = [catalog, ...serving].find(({ follower }) => this.isStale(follower));
    if (stale !== undefined) return notReady(stale.follower.problem);
    const lost = this.holdings.all.find(({ isServing, hasServed }) => hasServed && !isServing);
    return lost && notReady(`this node is loading partition ${lost.partition} again`);
  }

  /**
   * While it drains, clients that speak frames can fail over and are told to. Plain HTTP is still answered, until the
   * load balancer has noticed. Cut off from Kafka, it refuses at once all but the reads that allow for that.
   */
  private turnsAway(caller: Caller, mayBeStale: boolean): FreshetError | undefined {
    const { follower } = this.context.catalog;
    if (this.isDraining && !caller.isRoute) return STOPPING;
    return !mayBeStale && this.isStale(follower) ? notReady(follower.problem) : undefined;
  }

  private describe(): NodeStatus {
    const partitions = this.holdings.all.map(({ status }) =>
      this.isDraining && status.state === "serving" ? { ...status, state: "leaving" as const } : status,
    );
    return {
      id: this.context.members.ownId,
      url: this.url,
      release: VERSION,
      is_full: this.holdings.isFull,
      partitions,
    };
  }

  status(): ClusterStatus {
    const { members, catalog } = this.context;
    const peers = members.peers.map(({ id, url, release, is_full, partitions }) => ({
      id,
      url,
      release,
      is_full,
      partitions,
    }));
    return {
      cluster: this.options.name,
      node: members.ownId,
      ready: this.hasStarted && this.refusal === undefined,
      partition_count: this.partitions.count,
      registry_version: catalog.version,
      nodes: [this.describe(), ...peers].sort((a, b) => a.id.localeCompare(b.id)),
      unserved: allPartitions(this.partitions.count).filter(
        (partition) => !this.partitions.isServed(partition),
      ),
    };
  }

  engines(): Engine[] {
    return this.holdings.replicas.map(({ state }) => state.engine);
  }

  get snapshots(): SnapshotFigures & { holdsErased: boolean } {
    return {
      ...this.context.snapshotting.figures,
      holdsErased: this.holdings.replicas.some(({ holdsErased }) => holdsErased),
    };
  }

  async drain(): Promise<void> {
    const { members } = this.context;
    this.isDraining = true;
    members.announce();
    if (this.hasStarted) await sleep(this.options.drainMs ?? DRAIN_MS);
    await Promise.race([members.leave(), sleep(GOODBYE_MS_MAX, undefined, { ref: false })]);
  }

  async close(): Promise<void> {
    const { catalog, members, peers } = this.context;
    clearInterval(this.timer);
    members.stop();
    try {
      await this.holdings.close();
    } finally {
      catalog.follower.stop();
      peers.close();
      closeTopics(this.topics);
      await this.directory.unlock();
    }
  }
}

/** Connects to Kafka and takes the data directory. The node does nothing until it is started. */
export async function joinCluster(
  options: ClusterOptions,
  server: ServerOptions,
  adminAddress: string,
): Promise<JoinedNode> {
  const topics = await openTopics(
    options,
    server.payloadBytesMax ?? Frame.PayloadBytesMax,
    server.reporter ?? silent,
  );
  try {
    return new Node(
      options,
      server,
      topics,
      await claimDirectory(server.paths!, topics.data.id),
      adminAddress,
    );
  } catch (error) {
    closeTopics(topics);
    throw error;
  }
}
