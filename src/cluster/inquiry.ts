/** One question to a partition's replicas: this node's own first, then one peer after another, until any answers. */
import { FreshetError } from "../core/errors.js";
import type { Context } from "./context.js";
import { notReady } from "./errors.js";
import type { Holdings } from "./holdings.js";
import type { Answer, Question } from "./replica.js";

/** A replica that has not answered by then may be frozen, so the next is asked as well. */
const HEDGE_MS = 300;
/** The pause before those that have failed are asked again. */
const RETRY_MS = 100;

export class Inquiry {
  /** It rejects with `not_ready` at the deadline. */
  readonly answer: Promise<Answer>;
  private readonly context: Context;
  private readonly holdings: Holdings;
  private readonly partition: number;
  private readonly question: Question;
  private readonly deadline: number;
  /** The nodes that have been asked and have not answered, and those that have failed since the latest pause. */
  private readonly calls = new Map<string, AbortController | undefined>();
  private readonly failed = new Set<string>();
  private failure: FreshetError | undefined = undefined;
  private timer: NodeJS.Timeout | undefined = undefined;
  private settle: ((outcome: Answer | FreshetError) => void) | undefined;

  constructor(context: Context, holdings: Holdings, partition: number, question: Question, deadline: number) {
    this.context = context;
    this.holdings = holdings;
    this.partition = partition;
    this.question = question;
    this.deadline = deadline;
    this.answer = new Promise((resolve, reject) => {
      this.settle = (outcome) => (outcome instanceof FreshetError ? reject(outcome) : resolve(outcome));
    });
    this.goOn();
  }

  private goOn(): void {
    clearTimeout(this.timer);
    const leftMs = this.deadline - performance.now();
    if (leftMs <= 0) return this.finish(this.explanation());
    const hasAsked = this.askNext();
    if (!hasAsked) this.failed.clear();
    this.timer = setTimeout(() => this.hedge(), Math.min(hasAsked ? HEDGE_MS : RETRY_MS, leftMs));
  }

  private hedge(): void {
    for (const id of this.calls.keys()) this.context.peers.doubt(id);
    this.goOn();
  }

  /** Returns false if nobody is left to ask. */
  private askNext(): boolean {
    const { partition, question } = this;
    const { peers, members } = this.context;
    const isUnasked = (id: string) => !this.calls.has(id) && !this.failed.has(id);
    const replica = this.holdings.serving(partition);
    if (replica !== undefined && isUnasked(members.ownId)) {
      void this.follow(members.ownId, replica.answer(question, this.deadline));
      return true;
    }
    const peer = peers.serving(partition).find(({ id }) => isUnasked(id));
    if (peer === undefined) return false;
    const call = new AbortController();
    void this.follow(peer.id, peers.ask(peer, partition, question, call.signal), call);
    return true;
  }

  private async follow(id: string, answering: Promise<Answer>, call?: AbortController): Promise<void> {
    this.calls.set(id, call);
    try {
      this.finish(await answering.finally(() => this.calls.delete(id)));
    } catch (error) {
      if (this.settle === undefined) return;
      this.failure =
        error instanceof FreshetError ? error : notReady(`node ${id} failed: ${(error as Error).message}`);
      this.failed.add(id);
      this.context.peers.doubt(id);
      this.goOn();
    }
  }

  private explanation(): FreshetError {
    const { partition, calls } = this;
    const replica = this.holdings.serving(partition);
    if (replica !== undefined && calls.has(this.context.members.ownId))
      return notReady(replica.follower.problem);
    return (
      this.failure ??
      notReady(
        calls.size > 0
          ? `no replica of partition ${partition} answered in time`
          : `no node serves partition ${partition}`,
      )
    );
  }

  private finish(outcome: Answer | FreshetError): void {
    clearTimeout(this.timer);
    this.settle?.(outcome);
    this.settle = undefined;
    for (const call of this.calls.values()) call?.abort();
  }
}
