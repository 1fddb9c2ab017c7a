import { frameEnd, viewOf } from "../../codec/frame.js";
import type { Command } from "../client/transport.js";

/** A promise that waits for one reply. The first outcome wins. */
export class Call {
  readonly command: Command;
  readonly input: unknown;
  readonly timeoutMs: number;
  readonly isRepeatable: boolean;
  readonly batch: Batch;
  readonly promise: Promise<unknown>;
  isSettled = false;
  /** How many of its batch's sends are known not to have run it. */
  declinedCount = 0;
  onSettled: (() => void) | undefined = undefined;
  private resolvePromise!: (result: unknown) => void;
  private rejectPromise!: (reason: unknown) => void;

  constructor(batch: Batch, command: Command, input: unknown, timeoutMs: number, isRepeatable: boolean) {
    this.command = command;
    this.input = input;
    this.timeoutMs = timeoutMs;
    this.isRepeatable = isRepeatable;
    this.batch = batch;
    this.promise = new Promise((resolve, reject) => {
      this.resolvePromise = resolve;
      this.rejectPromise = reject;
    });
    batch.add(this);
  }

  get maybeApplied(): boolean {
    return this.batch.sendCount > this.declinedCount;
  }

  /** Of the calls that can be repeated, only a write needs the server's word for it. */
  get isRead(): boolean {
    return this.isRepeatable && this.command.confirmRepeatable === undefined;
  }

  /** Whether it is the client's own, and so belongs to one connection. */
  get isOwn(): boolean {
    return this.timeoutMs === 0;
  }

  resolve(result: unknown): void {
    if (this.isSettled) return;
    this.resolvePromise(result);
    this.settled();
  }

  reject(reason: unknown): void {
    if (this.isSettled) return;
    this.rejectPromise(reason);
    this.settled();
  }

  private settled(): void {
    this.isSettled = true;
    this.onSettled?.();
    this.batch.callSettled();
  }
}

const NO_BYTES = new Uint8Array(0);

/** Calls made in the same tick and their frames, in the same order. They share their timers. */
export class Batch {
  calls: Call[] = [];
  frames: Uint8Array = NO_BYTES;
  /** How many times the frames may have reached the server. */
  sendCount = 0;
  private unsettled = 0;
  private readonly timers: ReturnType<typeof setTimeout>[] = [];
  private onSettled: (() => void) | undefined = undefined;

  add(call: Call): void {
    this.calls.push(call);
    this.unsettled++;
  }

  get isSettled(): boolean {
    return this.unsettled === 0;
  }

  callSettled(): void {
    if (--this.unsettled > 0) return;
    for (const timer of this.timers) clearTimeout(timer);
    this.onSettled?.();
  }

  /** Starts the calls' deadlines, with one timer for each distinct length. */
  start(expire: (timeoutMs: number) => void, onSettled: () => void): void {
    this.onSettled = onSettled;
    const lengths = new Set<number>();
    let previous = 0;
    for (const { timeoutMs } of this.calls) if (timeoutMs !== previous) lengths.add((previous = timeoutMs));
    for (const timeoutMs of lengths) this.timers.push(setTimeout(expire, timeoutMs, timeoutMs));
  }

  /** Rejects the calls that still wait and pass the test, all for the same reason. */
  reject(reason: unknown, test: (call: Call) => boolean = () => true): void {
    for (const call of this.calls) if (!call.isSettled && test(call)) call.reject(reason);
  }

  /** Takes out the calls that no longer wait, so that they are not sent. */
  dropSettled(): void {
    if (this.unsettled === this.calls.length) return;
    const view = viewOf(this.frames);
    // A copy, since a socket may still hold the old bytes.
    const kept = new Uint8Array(this.frames.length);
    let size = 0;
    let start = 0;
    for (const call of this.calls) {
      const end = frameEnd(view, start);
      if (!call.isSettled) {
        kept.set(this.frames.subarray(start, end), size);
        size += end - start;
      }
      start = end;
    }
    this.frames = kept.subarray(0, size);
    this.calls = this.calls.filter((call) => !call.isSettled);
  }
}
