/**
 * Who is alive and what each node holds, from the heartbeats that all nodes append to one topic. No guarantee rests
 * on it: it only says whom to ask, and every answer is checked against Kafka by the node that gives it.
 */
import { randomUUID } from "node:crypto";
import type { NodeStatus, PartitionStatus } from "../server/cluster-node.js";
import type { Reporter } from "../storage/reporter.js";
import { steadyClock } from "../storage/steady-clock.js";
import { Follower, GapError } from "./follower.js";
import type { LogRecord, Topic } from "./kafka/topic.js";
import { Progress } from "./progress.js";

export interface Member extends NodeStatus {
  /** Of its latest heartbeat. */
  offset: number;
  heardAt: number;
  states: Map<number, PartitionStatus["state"]>;
}

/** A node's status, or only its id once it has gone. */
type Heartbeat = Partial<NodeStatus> & { run?: string };

const HEARTBEAT_MS = 1000;
const SILENCE_MS_MAX = 5000;
/** A node that starts reads this many heartbeats back, so that it knows its peers at once. */
const LOOK_BACK = 128;

export class Members {
  /** This node's latest heartbeat that Kafka has. */
  published = { composedAt: -Infinity, offset: -1 };
  /** The brokers' time, so that reads and records go by the same clock whatever this machine's says. */
  readonly now = steadyClock(0, () => Math.floor(performance.now() + this.clockOffsetMs));
  /** Notified of every heartbeat. */
  readonly progress = new Progress();
  readonly ownId: string;
  private readonly topic: Topic;
  private readonly reporter: Reporter;
  /** Tells this process's heartbeats from those of another with its id. */
  private readonly run = randomUUID();
  private readonly describe: () => NodeStatus;
  private readonly others = new Map<string, Member>();
  private readonly pulse = new Progress();
  private follower: Follower | undefined = undefined;
  private beating: Promise<void> | undefined = undefined;
  private clockOffsetMs = 0;
  /** Time as the heartbeats tell it. It barely moves while Kafka is down, so an outage is nobody's death. */
  private heardAt = 0;
  private loggedAt = 0;
  private isWanted = false;
  private isGone = false;
  /** From this offset on, another process with this node's id is worth a complaint. */
  private twinsFrom = Infinity;

  constructor(topic: Topic, ownId: string, describe: () => NodeStatus, reporter: Reporter) {
    this.topic = topic;
    this.ownId = ownId;
    this.reporter = reporter;
    this.describe = describe;
  }

  /** The other live nodes. */
  get peers(): Member[] {
    return [...this.others.values()];
  }

  /** The other live nodes that hold a partition, or only those that answer for it. */
  holdersOf(partition: number, mustServe: boolean): Member[] {
    return this.peers.filter(
      ({ states }) => states.has(partition) && !(mustServe && states.get(partition) === "loading"),
    );
  }

  isAlive(id: string): boolean {
    return this.others.has(id);
  }

  /** Resolves once it has read up to its own first heartbeat. */
  async start(): Promise<void> {
    this.beating = this.beat();
    await this.pulse.until(() => this.published.offset >= 0);
    const { offset } = this.published;
    this.twinsFrom = offset;
    void this.listen();
    await this.progress.until(() => this.follower !== undefined && this.follower.next >= offset);
  }

  /** Sends the next heartbeat now. */
  announce(): void {
    this.isWanted = true;
    this.pulse.notify();
  }

  private async beat(): Promise<void> {
    while (!this.isGone) {
      this.isWanted = false;
      const composedAt = performance.now();
      try {
        const { offset, time } = await this.topic.append(
          0,
          Buffer.from(JSON.stringify({ ...this.describe(), run: this.run })),
        );
        this.clockOffsetMs = time - performance.now();
        this.published = { composedAt, offset };
        this.pulse.notify();
        await this.pulse.until(() => this.isWanted, composedAt + HEARTBEAT_MS);
      } catch {
        await this.topic.brokers.backOff();
      }
    }
  }

  private async listen(): Promise<void> {
    while (!this.isGone) {
      try {
        const start = Math.max(await this.topic.startOffset(0), this.published.offset - LOOK_BACK);
        if (this.isGone) return;
        this.follower = new Follower(this.topic, 0, start);
        await this.follower.follow((record) => this.hear(record));
      } catch (error) {
        if (!(error instanceof GapError)) await this.topic.brokers.backOff();
      }
    }
  }

  private hear({ value, offset, time }: LogRecord): void {
    this.heardAt += Math.min(Math.max(time - this.loggedAt, 0), HEARTBEAT_MS);
    this.loggedAt = time;
    const { heardAt, others } = this;
    const status = parseHeartbeat(value);
    if (status?.partitions === undefined) others.delete(status?.id ?? "");
    else if (status.id !== this.ownId) {
      const states = new Map(status.partitions.map(({ partition, state }) => [partition, state]));
      others.set(status.id!, { ...(status as NodeStatus), offset, heardAt, states });
    } else if (status.run !== this.run && offset > this.twinsFrom) {
      this.twinsFrom = Infinity;
      this.reporter.error(
        { kind: "cluster.duplicate_id", id: this.ownId },
        "another node has this one's id; give each its own --advertise or --node-id",
      );
    }
    for (const [id, member] of others) if (heardAt - member.heardAt > SILENCE_MS_MAX) others.delete(id);
    this.progress.notify();
  }

  /** Tells the others that it is gone, if Kafka can be reached at once. */
  async leave(): Promise<void> {
    if (this.isGone) return;
    this.stop();
    await this.beating;
    await this.topic.append(0, Buffer.from(JSON.stringify({ id: this.ownId }))).catch(() => {});
  }

  stop(): void {
    this.isGone = true;
    this.follower?.stop();
    this.pulse.end();
    this.progress.end();
  }
}

function parseHeartbeat(value: Buffer): Heartbeat | undefined {
  try {
    return JSON.parse(value.toString()) as Heartbeat;
  } catch {
    return undefined;
  }
}
