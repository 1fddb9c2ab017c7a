/** The load generator: plays a tape over some connections, for a while or up to a count. */
import { once } from "node:events";
import { setImmediate } from "node:timers/promises";
import { build, type Histogram } from "hdr-histogram-js";
import { Connection } from "./connection.js";
import type { Tape } from "./tape.js";

export interface Shape {
  connections: number;
  /** The most requests that a connection leaves unanswered. */
  depth: number;
  /** How many consecutive requests are timed as one, each sent after the reply to the last. */
  steps?: number;
}

export interface Phase {
  /** No request is sent after this long. */
  seconds?: number;
  /** Nor beyond this many, counted from the start of the tape. */
  untilSent?: number;
  /** Replaces the shape's depth. */
  depth?: number;
  /** Requests a second, sent on schedule whether or not replies keep up. The default is flat out. */
  rate?: number;
}

export interface Played {
  requests: number;
  /** From the first request to the last reply. */
  seconds: number;
  p50Ms: number;
  p99Ms: number;
}

/** Requests that left in one write. The first was due at `dueMs`, and each other `gapMs` after the last. */
interface Burst {
  unanswered: number;
  dueMs: number;
  gapMs: number;
}

interface Lane {
  connection: Connection;
  bursts: Burst[];
}

const SILENCE_MS_MAX = 60_000;
const NS_PER_MS = 1e6;
/** Timers are a millisecond apart at best, and spinning would take a core from the server. */
const NAP_MS = 0.02;
const napCell = new Int32Array(new SharedArrayBuffer(4));

export class Generator {
  sent = 0;
  private readonly lanes: Lane[];
  private readonly latenciesNs: Histogram = build({ numberOfSignificantValueDigits: 3 });
  private exchangeStartMs = 0;
  private afterReplies = (_lane: Lane, _nowMs: number) => {};
  private fail = (_error: Error) => {};

  private constructor(
    port: number,
    private readonly tape: Tape,
    private readonly shape: Shape,
  ) {
    this.lanes = Array.from({ length: shape.connections }, () => {
      const connection = new Connection(port, tape.protocol, (count) => this.onReplies(lane, count));
      const lane: Lane = { connection, bursts: [] };
      connection.socket.on("error", (error) => this.fail(error));
      connection.socket.setTimeout(SILENCE_MS_MAX, () => this.fail(new Error("the server stopped replying")));
      return lane;
    });
  }

  /** Connects, hands the generator to `work` and disconnects. */
  static async use<T>(port: number, tape: Tape, shape: Shape, work: (load: Generator) => Promise<T>) {
    const generator = new Generator(port, tape, shape);
    const sockets = generator.lanes.map((lane) => lane.connection.socket);
    try {
      await Promise.all(sockets.map((socket) => once(socket, "connect")));
      return await work(generator);
    } finally {
      for (const socket of sockets) socket.destroy();
    }
  }

  /** Resolves once every request of the phase has its reply. */
  async play({
    seconds = Infinity,
    untilSent = Infinity,
    depth = this.shape.depth,
    rate,
  }: Phase): Promise<Played> {
    const sentBefore = this.sent;
    const startMs = performance.now();
    this.latenciesNs.reset();
    await new Promise<void>((resolve, reject) => {
      this.fail = reject;
      if (rate) void this.keepSchedule(rate, Math.round(rate * seconds), resolve);
      else this.keepFull(startMs + seconds * 1000, untilSent, depth, resolve);
    });
    return {
      requests: this.sent - sentBefore,
      seconds: (performance.now() - startMs) / 1000,
      p50Ms: this.latenciesNs.getValueAtPercentile(50) / NS_PER_MS,
      p99Ms: this.latenciesNs.getValueAtPercentile(99) / NS_PER_MS,
    };
  }

  private keepFull(deadlineMs: number, untilSent: number, depth: number, done: () => void): void {
    const { steps = 1 } = this.shape;
    this.afterReplies = (lane, nowMs) => {
      const startsExchange = this.sent % steps === 0;
      if (startsExchange && (nowMs >= deadlineMs || this.sent >= untilSent)) {
        if (this.isIdle()) done();
        return;
      }
      if (startsExchange) this.exchangeStartMs = performance.now();
      // Waiting for a quarter of the pipeline to drain keeps the writes few and large.
      const room = depth - lane.connection.inFlight;
      if (room >= depth / 4) this.send(lane, Math.min(room, untilSent - this.sent), this.exchangeStartMs, 0);
    };
    for (const lane of this.lanes) this.afterReplies(lane, performance.now());
  }

  /** Latency runs from when a request was due, so a stall counts against every request behind it. */
  private async keepSchedule(rate: number, total: number, done: () => void): Promise<void> {
    const startMs = performance.now();
    const gapMs = 1000 / rate;
    let sent = 0;
    this.afterReplies = () => {
      if (sent === total && this.isIdle()) done();
    };
    for (let turn = 0; sent < total; turn++) {
      const due = Math.min(total, Math.floor((performance.now() - startMs) / gapMs) + 1);
      const lane = this.lanes[turn % this.lanes.length];
      if (due > sent) sent += this.send(lane, due - sent, startMs + sent * gapMs, gapMs);
      Atomics.wait(napCell, 0, 0, NAP_MS);
      await setImmediate();
    }
  }

  /** Sends `wanted` requests, or as many as there are before the tape loops, and returns how many. */
  private send(lane: Lane, wanted: number, dueMs: number, gapMs: number): number {
    const position = this.tape.positionAfter(this.sent);
    const count = Math.min(wanted, this.tape.length - position);
    this.sent += count;
    lane.bursts.push({ unanswered: count, dueMs, gapMs });
    lane.connection.send(this.tape.slice(position, count), count);
    return count;
  }

  private onReplies(lane: Lane, count: number): void {
    const nowMs = performance.now();
    const endsExchange = this.sent % (this.shape.steps ?? 1) === 0;
    while (count > 0) {
      const burst = lane.bursts[0];
      const alike = burst.gapMs > 0 ? 1 : Math.min(count, burst.unanswered);
      if (endsExchange) this.latenciesNs.recordValueWithCount((nowMs - burst.dueMs) * NS_PER_MS, alike);
      burst.dueMs += burst.gapMs;
      burst.unanswered -= alike;
      if (burst.unanswered === 0) lane.bursts.shift();
      count -= alike;
    }
    this.afterReplies(lane, nowMs);
  }

  private isIdle(): boolean {
    return this.lanes.every((lane) => lane.connection.inFlight === 0);
  }
}
