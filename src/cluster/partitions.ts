/** Every partition, wherever it is held: a question goes to this node's replica or a peer's, whichever answers. */
import type { Context } from "./context.js";
import { notReady, unknownOutcome } from "./errors.js";
import type { Holdings } from "./holdings.js";
import { Inquiry } from "./inquiry.js";
import type { Answer, Question } from "./replica.js";
import type { Committed } from "./writer.js";

export class Partitions {
  readonly count: number;
  private readonly context: Context;
  private readonly holdings: Holdings;
  /** The frames of many requests share a record, and so one question about it. */
  private readonly verdicts = new WeakMap<Committed, Promise<Buffer>>();
  private turn = 0;

  constructor(context: Context, holdings: Holdings) {
    this.context = context;
    this.holdings = holdings;
    this.count = context.data.partitionCount;
  }

  isServed(partition: number): boolean {
    return (
      this.holdings.serving(partition) !== undefined ||
      this.context.members.holdersOf(partition, true).length > 0
    );
  }

  /** Throws unless someone is there to apply a write, so that none is left in doubt for want of a replica. */
  checkServed(partition: number): void {
    if (!this.isServed(partition)) throw notReady(`no node serves partition ${partition}`);
  }

  /** The id of a node that holds the partition and is at its memory limit. */
  fullHolderOf(partition: number): string | undefined {
    const { members } = this.context;
    if (this.holdings.isFull && this.holdings.all.some((each) => each.partition === partition))
      return members.ownId;
    return members.holdersOf(partition, false).find(({ is_full }) => is_full)?.id;
  }

  /** For a request that has no key. They take turns, and one that is served is preferred. */
  any(): number {
    for (let tries = 1; tries < this.count && !this.isServed(this.turn % this.count); tries++) this.turn++;
    return this.turn++ % this.count;
  }

  /** Commits `count` frames and has them applied. Gives the replies to their record, and how many come before theirs. */
  async write(partition: number, version: number, frames: Uint8Array, count: number, deadline: number) {
    const { record, skipped } = await this.context.writers[partition].append(
      version,
      frames,
      count,
      deadline,
    );
    if (!this.verdicts.has(record)) this.verdicts.set(record, this.verdictOn(partition, record));
    return { bytes: await this.verdicts.get(record)!, skipped };
  }

  private async verdictOn(partition: number, record: Committed): Promise<Buffer> {
    try {
      return (
        await this.ask(partition, { kind: "verdict", ...record }, performance.now() + this.context.timeoutMs)
      ).bytes;
    } catch (error) {
      throw unknownOutcome(`no replica said in time what became of it (${(error as Error).message})`);
    }
  }

  /** Gives the first answer, or rejects with `not_ready` at the deadline. */
  ask(partition: number, question: Question, deadline: number): Promise<Answer> {
    return new Inquiry(this.context, this.holdings, partition, question, deadline).answer;
  }
}
