/** Reads one Kafka partition in order, and knows how fresh what it has read is. */
import { notReady } from "./errors.js";
import { KafkaError } from "./kafka/link.js";
import type { LogRecord, Topic } from "./kafka/topic.js";
import { Progress } from "./progress.js";
import { endOfTurn } from "./turns.js";

/** Kafka no longer holds the next record. */
export class GapError extends Error {}

export class Follower {
  /** The offset of the next record to apply, and the partition's end as last heard. */
  next: number;
  end: number;
  /** Every record that was committed before this moment, in `performance.now()` time, has been applied. */
  freshAt = -Infinity;
  isStopped = false;
  readonly progress = new Progress();
  private readonly topic: Topic;
  private readonly partition: number;
  /** Ends that Kafka has given and that are still ahead, each with the moment at which it was asked for. */
  private readonly goals: { end: number; askedAt: number }[] = [];
  private askedAt = -Infinity;
  private wantedAt = -Infinity;
  private isAsking = false;
  /** Why Kafka could not be asked, while that lasts. */
  private trouble: string | undefined = undefined;
  /** The same for fetching records. */
  private fetchTrouble: string | undefined = undefined;

  constructor(topic: Topic, partition: number, next: number) {
    this.topic = topic;
    this.partition = partition;
    this.next = this.end = next;
  }

  /**
   * Hands each record to `apply` until `stop`. `apply` may return a promise in place of applying, and then gets the
   * record again. It rejects at a gap or if `apply` throws, and the follower is then stopped.
   */
  async follow(apply: (record: LogRecord) => Promise<unknown> | void): Promise<void> {
    try {
      for (let coming = this.fetch(this.next); !this.isStopped;) {
        const records = await coming;
        if (records instanceof Error) throw records;
        if (this.isStopped) return;
        coming = this.fetch(this.next + records.length);
        // The broker gets on with the next answer while this one is applied.
        if (records.length > 0) await endOfTurn();
        for (const record of records) {
          if (record.offset !== this.next) throw this.gap(this.next);
          for (let wait; !this.isStopped && (wait = apply(record)) !== undefined;) await wait;
          if (this.isStopped) return;
          this.next++;
        }
        this.settle();
      }
    } finally {
      this.stop();
    }
  }

  /** It gives an error rather than rejecting, since nobody may be waiting yet. */
  private async fetch(offset: number): Promise<LogRecord[] | Error> {
    try {
      const { records, end } = await this.topic.fetch(this.partition, offset);
      this.end = Math.max(this.end, end);
      this.fetchTrouble = undefined;
      return records;
    } catch (error) {
      if (!(error instanceof KafkaError)) return error as Error;
      if (error.code === "OFFSET_OUT_OF_RANGE") return this.gap(offset);
      this.fetchTrouble = error.message;
      await this.topic.brokers.backOff();
      return [];
    }
  }

  private gap(offset: number): GapError {
    return new GapError(
      `Kafka does not hold offset ${offset} of ${this.topic.name}, partition ${this.partition}`,
    );
  }

  private settle(): void {
    while (this.goals.length > 0 && this.goals[0].end <= this.next)
      this.freshAt = this.goals.shift()!.askedAt;
    this.progress.notify();
  }

  /** Starts to find out whether it is fresh as of `moment`. One question to Kafka serves all who wait. */
  probe(moment = performance.now()): void {
    this.wantedAt = Math.max(this.wantedAt, moment);
    if (!this.isAsking && this.askedAt < this.wantedAt) void this.ask();
  }

  private async ask(): Promise<void> {
    this.isAsking = true;
    while (this.askedAt < this.wantedAt && !this.isStopped) {
      await endOfTurn();
      const askedAt = performance.now();
      try {
        const end = await this.topic.endOffset(this.partition);
        this.end = Math.max(this.end, end);
        this.goals.push({ end, askedAt: (this.askedAt = askedAt) });
        this.trouble = undefined;
        this.settle();
      } catch (error) {
        this.trouble = (error as Error).message;
        await this.topic.brokers.backOff();
      }
    }
    this.isAsking = false;
  }

  /** Resolves once it has applied all that was committed before `moment`, or refuses at the deadline. */
  catchUp(moment: number, deadline: number): Promise<void> {
    this.probe(moment);
    return this.until(() => this.freshAt >= moment, deadline);
  }

  async until(isMet: () => boolean, deadline: number): Promise<void> {
    if (!(await this.progress.until(isMet, deadline))) throw notReady(this.problem);
  }

  /** What to say when it is not fresh. */
  get problem(): string {
    const { end, next, fetchTrouble } = this;
    const behind = `it is ${end - next} records behind${fetchTrouble ? ` (${fetchTrouble})` : ""}`;
    const cause = this.trouble ?? (end > next ? behind : "Kafka has not answered");
    return `this node is not sure to be up to date with ${this.topic.name}, partition ${this.partition}: ${cause}`;
  }

  stop(): void {
    this.isStopped = true;
    this.progress.end();
  }
}
