import { Sink } from "../../codec/sink.js";
import { FreshetError } from "../../core/errors.js";
import type { CallOptions } from "../app.js";
import { closedError, type Command, FrameWriter, type Transport } from "../client/transport.js";
import { rejectOnAbort } from "./aborts.js";
import { Batch, Call } from "./batch.js";
import { Dispatcher } from "./dispatcher.js";
import type { Endpoint } from "./link.js";
import { checkLimit, type Limits } from "./settings.js";

/**
 * A batch this large leaves without waiting for the end of the tick, so that the server works on it
 * while the next is being written (`npm run bench`, sdk suite).
 */
const BATCH_BYTES_TARGET = 16 * 1024;
const SINK_BYTES = 2 * BATCH_BYTES_TARGET;

/** Admits calls and gathers those of one tick into a batch. */
export class RemoteTransport implements Transport {
  private readonly dispatcher: Dispatcher;
  private readonly defer: Endpoint["defer"];
  private readonly frames: FrameWriter;
  private sink = new Sink(SINK_BYTES);
  private batch = new Batch();
  private isFlushDue = false;
  /** Of the batches that were flushed and have not settled. */
  private pendingCalls = 0;
  private pendingBytes = 0;
  private closing: Promise<void> | undefined = undefined;
  private onIdle: (() => void) | undefined = undefined;

  constructor(
    endpoints: readonly Endpoint[],
    private readonly limits: Limits,
  ) {
    this.dispatcher = new Dispatcher(endpoints, limits);
    this.defer = (flush) => endpoints[0].defer(flush);
    this.frames = new FrameWriter(limits.frameBytesMax);
  }

  call<Input, Result>(command: Command<Input, Result>, input: Input, options?: CallOptions): Promise<Result> {
    if (this.closing !== undefined) throw closedError();
    const timeoutMs =
      options?.timeoutMs === undefined ? this.limits.timeoutMs : checkLimit("timeoutMs", options.timeoutMs);
    const signal = options?.signal;
    signal?.throwIfAborted();
    const isRepeatable = command.isRepeatable(input);
    this.write(command, input);
    const call = new Call(this.batch, command, input, timeoutMs, isRepeatable);
    if (signal !== undefined) rejectOnAbort(call, signal);
    if (this.sink.at >= BATCH_BYTES_TARGET) this.flush();
    else if (!this.isFlushDue) {
      this.isFlushDue = true;
      this.defer(this.flushDue);
    }
    return call.promise as Promise<Result>;
  }

  /** Adds the call's frame to the batch, or throws. */
  private write<Input>(command: Command<Input>, input: Input): void {
    const { sink, limits } = this;
    const start = sink.at;
    const calls = this.pendingCalls + this.batch.calls.length;
    if (calls >= limits.pendingCallsMax || this.pendingBytes + start >= limits.pendingBytesMax) {
      const message = `too much is waiting for ${this.dispatcher.address}; await some calls before making more`;
      throw new FreshetError("overloaded", message, { status: 429 });
    }
    this.frames.write(sink, command, input);
    // A batch is one HTTP body, so it has the same limit as a frame.
    if (sink.at > limits.frameBytesMax) this.flush(start);
  }

  private readonly flushDue = (): void => {
    this.isFlushDue = false;
    this.flush();
  };

  /** Hands on the batch, whose frames end at `end`. Bytes after that start the next one. */
  private flush(end = this.sink.at): void {
    const { batch, sink } = this;
    batch.frames = sink.bytes.slice(0, end);
    const rest = sink.written(end);
    if (sink.bytes.length > SINK_BYTES) this.sink = new Sink(SINK_BYTES);
    this.sink.at = 0;
    this.sink.append(rest);
    this.batch = new Batch();
    if (batch.isSettled) return;
    const callCount = batch.calls.length;
    this.pendingCalls += callCount;
    this.pendingBytes += end;
    this.dispatcher.add(batch, () => {
      this.pendingCalls -= callCount;
      this.pendingBytes -= end;
      if (this.pendingCalls === 0) this.onIdle?.();
    });
  }

  close(): Promise<void> {
    return (this.closing ??= new Promise<void>((resolve) => {
      this.flush();
      this.onIdle = resolve;
      if (this.pendingCalls === 0) resolve();
    }).then(() => this.dispatcher.close()));
  }
}
