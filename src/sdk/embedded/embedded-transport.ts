import { setImmediate } from "node:timers/promises";
import { Frame } from "../../codec/frame.js";
import { Sink } from "../../codec/sink.js";
import { FreshetError } from "../../core/errors.js";
import { Access } from "../../server/access.js";
import { Commands } from "../../server/commands.js";
import { outcomeUnknown } from "../../server/errors.js";
import { Database } from "../../storage/database.js";
import { dataPaths } from "../../storage/directory.js";
import type { Ack, CallOptions } from "../app.js";
import { DUPLICATE, FRESH, Push } from "../client/pushes.js";
import { closedError, type Command, FrameWriter, type Transport } from "../client/transport.js";
import { checkMs, type Clock } from "../clock.js";

/** Pushes go to the log once they fill this, so that the disk works while more are being applied. */
const GROUP_BYTES = 16 * 1024;
const SINK_BYTES_MAX = 2 * Frame.PayloadBytesMax;
const STORED = Promise.resolve(FRESH);
const CALLER = { access: Access.All, isRoute: false };

export async function openTransport(
  dataDir: string | undefined,
  clock: Clock | undefined,
): Promise<Transport> {
  const now = clock && (() => checkMs("a clock's now()", clock.now()));
  const paths = dataDir === undefined ? undefined : dataPaths(dataDir);
  return new EmbeddedTransport(await Database.open({ paths, clock: now }), now ?? Date.now);
}

/**
 * Runs each call at once. Most go through the server's own command table. A plain push goes straight to
 * the database instead, with no reply to write or read, and shares its promise with the others of its tick.
 */
class EmbeddedTransport implements Transport {
  private readonly commands: Commands;
  private readonly frames = new FrameWriter(Frame.PayloadBytesMax);
  /** Holds the frames that the log has yet to copy. */
  private sink = new Sink(2 * GROUP_BYTES);
  private group: { stored: Promise<Ack>; settle: (failure?: Error) => void } | undefined = undefined;
  /**
   * Groups are acknowledged one to a turn of the event loop. All at once, their callers would keep the log
   * from starting its next write or sync until every one had pushed again (`npm run bench`, sdk suite).
   */
  private acked = Promise.resolve();
  private tickedAt = Number.NaN;
  /** Why calls are refused, if they are. */
  private refusal: (() => FreshetError) | undefined = undefined;

  constructor(
    private readonly database: Database,
    private readonly now: () => number,
  ) {
    this.commands = new Commands(database, { testMode: true });
  }

  call<Input, Result>(command: Command<Input, Result>, input: Input, options?: CallOptions): Promise<Result> {
    if (this.refusal !== undefined) throw this.refusal();
    options?.signal?.throwIfAborted();
    // A full tick reads two clocks and ends the log's run, so it is kept for when the time has moved.
    const now = this.now();
    if (now !== this.tickedAt) {
      this.database.tick();
      this.tickedAt = now;
    }
    // A request that was refused as too large may have grown the sink to any size.
    if (this.sink.bytes.length > SINK_BYTES_MAX) this.sink = new Sink(2 * GROUP_BYTES);
    const { sink } = this;
    const start = sink.at;
    this.frames.write(sink, command, input);
    if (command instanceof Push) return this.push(start) as Promise<Result>;
    return this.run(command, input, start);
  }

  private push(start: number): Promise<Ack> {
    const { database, sink } = this;
    try {
      database.write(sink.bytes, start, sink.at);
    } catch (error) {
      sink.at = start;
      throw this.noted(error);
    }
    let stored = STORED;
    if (database.store === undefined) sink.at = 0;
    else {
      ({ stored } = this.group ??= this.startGroup());
      if (sink.at >= GROUP_BYTES) this.endGroup();
    }
    return database.engine.pushes.duplicateOf === 0 ? stored : stored.then(() => DUPLICATE);
  }

  private startGroup() {
    let settle!: (failure?: Error) => void;
    const stored = new Promise<Ack>((resolve, reject) => {
      settle = (failure) => (failure ? reject(outcomeUnknown(failure)) : resolve(FRESH));
    });
    queueMicrotask(() => this.endGroup());
    return { stored, settle };
  }

  private endGroup(): void {
    if (this.group === undefined) return;
    const { settle } = this.group;
    this.database.whenStored(true, (failure) => {
      this.acked = this.acked.then(() => setImmediate()).then(() => settle(failure));
    });
    this.group = undefined;
    this.sink.at = 0;
  }

  private run<Input, Result>(command: Command<Input, Result>, input: Input, start: number): Promise<Result> {
    const { commands, sink } = this;
    let replies;
    try {
      replies = commands.run(CALLER, sink.written(start));
    } catch (error) {
      throw this.noted(error);
    } finally {
      sink.at = start;
    }
    return new Promise<void>((resolve) => commands.release(replies, resolve)).then(() => {
      const { bytes, error } = replies;
      if (error !== undefined) throw error;
      return command.read(bytes, Frame.HeaderBytes, bytes.length, input);
    });
  }

  /** A bug in the middle of a write may have left state half changed, so nothing may build on it. */
  private noted(error: unknown): unknown {
    if (!(error instanceof FreshetError)) {
      const message = `the engine stopped after an internal error (${String(error)}); open it again`;
      this.refusal = () => new FreshetError("internal_error", message, { status: 500 });
    }
    return error;
  }

  close(): Promise<void> {
    this.refusal = closedError;
    this.endGroup();
    return this.database.close().finally(() => this.acked);
  }
}
