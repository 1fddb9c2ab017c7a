/**
 * Who is alive and what each node holds, from the heartbeats that all nodes append to one topic. No guarantee rests
 * on it: it only says whom to ask, and every answer is checked against Kafka by the node that gives it.
 */
import type { NodeStatus, PartitionStatus } from "../server/cluster-node.js";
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

  constructor(topic: Topic, ownId: string, describe: () => NodeStatus) {
    this.topic = topic;
    this.ownId = ownId;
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
        const { offset, time } = await this.topic.append(0, Buffer.from(JSON.stringify(this.describe())));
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

/** A node's status, or only its id once it has gone. */
function parseHeartbeat(value: Buffer): Partial<NodeStatus> | undefined {
  try {
    return JSON.parse(value.toString()) as Partial<NodeStatus>;
  } catch {
    return undefined;
  }
}
