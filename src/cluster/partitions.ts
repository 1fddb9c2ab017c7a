/** Every partition, wherever it is held: a question goes to this node's replica or a peer's, whichever answers. */
import { FreshetError } from "../core/errors.js";
import type { Context } from "./context.js";
import { notReady, unknownOutcome } from "./errors.js";
import type { Holdings } from "./holdings.js";
import type { Answer, Question } from "./replica.js";
import type { Committed } from "./writer.js";

/** A replica that has not answered by then may be frozen, so the next is asked as well. */
const HEDGE_MS = 300;
/** The pause before those that have failed are asked again. */
const RETRY_MS = 100;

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
    const { peers, members } = this.context;
    /** Who has been asked and has not answered, and who has failed since the latest pause. */
    const calls = new Map<string, AbortController | undefined>();
    const failed = new Set<string>();
    let failure = notReady(`no node serves partition ${partition}`);
    let timer: NodeJS.Timeout | undefined;
    let isOver = false;

    return new Promise((resolve, reject) => {
      const finish = (settle: () => void) => {
        isOver = true;
        clearTimeout(timer);
        for (const call of calls.values()) call?.abort();
        settle();
      };
      const watch = (id: string, answering: Promise<Answer>, call?: AbortController) => {
        calls.set(id, call);
        answering.then(
          (answer) => {
            calls.delete(id);
            if (!isOver) finish(() => resolve(answer));
          },
          (error: Error) => {
            if (isOver) return;
            calls.delete(id);
            failed.add(id);
            peers.doubt(id);
            failure = error instanceof FreshetError ? error : notReady(`node ${id} failed: ${error.message}`);
            askNext();
          },
        );
      };
      const isUnasked = (id: string) => !calls.has(id) && !failed.has(id);
      const askNext = () => {
        clearTimeout(timer);
        const replica = this.holdings.serving(partition);
        const leftMs = deadline - performance.now();
        if (leftMs <= 0) {
          if (calls.size > 0)
            failure = notReady(
              calls.has(members.ownId) && replica
                ? replica.follower.problem
                : `no replica of partition ${partition} answered in time`,
            );
          return finish(() => reject(failure));
        }
        let waitMs = HEDGE_MS;
        if (replica !== undefined && isUnasked(members.ownId))
          watch(members.ownId, replica.answer(question, deadline));
        else {
          const peer = peers.serving(partition).find(({ id }) => isUnasked(id));
          if (peer === undefined) {
            failed.clear();
            waitMs = RETRY_MS;
          } else {
            const call = new AbortController();
            watch(peer.id, peers.ask(peer, partition, question, call.signal), call);
          }
        }
        timer = setTimeout(hedge, Math.min(waitMs, leftMs));
      };
      const hedge = () => {
        for (const id of calls.keys()) peers.doubt(id);
        askNext();
      };
      askNext();
    });
  }
}
