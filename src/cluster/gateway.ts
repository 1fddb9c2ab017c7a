/** Takes a run of pushes or of reads to its partitions, and writes the replies. */
import { Frame } from "../codec/frame.js";
import { FreshetError } from "../core/errors.js";
import { replyTooLarge } from "../engine/request.js";
import type { Tokens } from "../server/access.js";
import type { Context } from "./context.js";
import type { Holdings } from "./holdings.js";
import type { Partitions } from "./partitions.js";
import { failureOf, writeAck } from "./push-acks.js";
import { PushRouter } from "./push-router.js";
import { ReadRouter, type RoutedRead, stalenessOf } from "./read-router.js";
import type { Answer } from "./replica.js";
import type { Outbox, Request } from "./shares.js";

export interface Run {
  bytes: Buffer;
  requests: Request[];
  outbox: Outbox;
  arrivedAt: number;
}

export class Gateway {
  private readonly context: Context;
  private readonly partitions: Partitions;
  private readonly pushRouter: PushRouter;
  private readonly readRouter: ReadRouter;

  constructor(context: Context, partitions: Partitions, holdings: Holdings, tokens: Tokens) {
    this.context = context;
    this.partitions = partitions;
    this.pushRouter = new PushRouter(context, partitions, holdings);
    this.readRouter = new ReadRouter(context.catalog.engine, partitions, tokens);
  }

  /**
   * Resolves once the pushes have their places in the partitions' queues, so that the connection's next may follow.
   * `acked` resolves once the replies are written, to how many events were new.
   */
  async push(
    { bytes, requests, outbox, arrivedAt }: Run,
    mayRead: boolean,
  ): Promise<{ acked: Promise<{ events: number; isReplay: boolean }> }> {
    const { partitions, pushRouter } = this;
    const { catalog, timeoutMs } = this.context;
    const deadline = arrivedAt + timeoutMs;
    // A single partition judges a push by the registry at its own offset, so only a refusal needs the latest here.
    let routed = partitions.count === 1 ? pushRouter.route(bytes, requests, mayRead) : undefined;
    if (routed === undefined || routed.pushes.some((push) => push instanceof FreshetError)) {
      await catalog.follower.catchUp(arrivedAt, deadline);
      routed = pushRouter.route(bytes, requests, mayRead);
    }
    const { pushes, shares } = routed;
    const written = shares.all.map((share) =>
      share.receive(
        partitions.write(share.partition, catalog.version, share.sink.written(), share.count, deadline),
      ),
    );
    const acknowledge = () => {
      let events = 0;
      for (const [index, push] of pushes.entries()) {
        const failure = push instanceof FreshetError ? push : failureOf(push.parts);
        if (failure !== undefined) outbox.refuse(failure, requests[index].opcode);
        else if (!(push instanceof FreshetError)) events += writeAck(outbox.sink, push);
      }
      const [first] = pushes;
      return {
        events,
        isReplay: events === 0 && !(first instanceof FreshetError) && first.batch === undefined,
      };
    };
    return { acked: Promise.all(written).then(acknowledge) };
  }

  async read({ bytes, requests, outbox }: Run): Promise<void> {
    const bounds = requests.map((request) => {
      try {
        return stalenessOf(bytes, request);
      } catch (error) {
        return error as FreshetError;
      }
    });
    const stalenessMs = Math.min(
      ...bounds.map((bound) => (typeof bound === "number" ? bound : Number.MAX_SAFE_INTEGER)),
    );
    const reads = await this.answer(bytes, requests, stalenessMs);
    const bytesMax = Math.max(this.context.payloadBytesMax, Frame.PayloadBytesMax);
    for (const [index, { parts, merge }] of reads.entries()) {
      const bound = bounds[index];
      let error =
        bound instanceof FreshetError ? bound : parts.find((part) => part.error !== undefined)?.error;
      const merged = error === undefined ? merge?.() : undefined;
      if (merged !== undefined && merged.length - Frame.HeaderBytes > bytesMax)
        error = replyTooLarge(bytesMax);
      if (error !== undefined) outbox.refuse(error, requests[index].opcode);
      else if (merged === undefined) parts[0].copyReply(outbox.sink);
      else outbox.sink.append(merged);
    }
  }

  /** Keys are found by the registry at hand. If a partition answers by a later one, they are found again. */
  private async answer(bytes: Buffer, requests: Request[], stalenessMs: number): Promise<RoutedRead[]> {
    const { partitions } = this;
    const { catalog, timeoutMs } = this.context;
    const deadline = performance.now() + timeoutMs;
    for (;;) {
      const { version } = catalog;
      const { reads, shares } = this.readRouter.route(bytes, requests);
      let latest = version;
      const noteVersion = (answer: Answer) => {
        latest = Math.max(latest, answer.version);
        return answer;
      };
      const answered = shares.all.map((share) => {
        const question = { kind: "read", frames: share.sink.written(), version, stalenessMs } as const;
        return share.receive(partitions.ask(share.partition, question, deadline).then(noteVersion));
      });
      await Promise.all(answered);
      if (latest === version || partitions.count === 1) return reads;
      await catalog.follower.until(() => catalog.version >= latest, deadline);
    }
  }
}
