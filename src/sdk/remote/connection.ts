import { Format, Frame, frameEnd, Opcode, viewOf } from "../../codec/frame.js";
import { Sink } from "../../codec/sink.js";
import { FreshetError } from "../../core/errors.js";
import { ping } from "../client/commands.js";
import { errorOf, parseReply } from "../client/replies.js";
import { type Command, FrameWriter } from "../client/transport.js";
import { ConnectionError } from "../errors.js";
import { Batch, Call } from "./batch.js";
import type { Endpoint, Link, LinkListener } from "./link.js";
import { endsConnection, isWorthRepeating, wasDeclined } from "./refusals.js";
import { Watchdog } from "./watchdog.js";

export interface ConnectionSettings {
  /** How long it may owe a reply and say nothing. */
  silenceMsMax: number;
  /** Given if there are other nodes to turn to: how long this one may show no sign of life. */
  failoverMs?: number | undefined;
}

export interface ConnectionOwner {
  writable(): void;
  /** The connection is gone, and these batches still wait for replies. */
  lost(unanswered: Batch[], cause: Error, wasOpen: boolean): void;
  /** The same, for a reason that the server gave and that will not pass. */
  refused(unanswered: Batch[], error: FreshetError): void;
}

/**
 * One link, and the calls that were sent on it. Frames carry no ids: the next reply belongs to the oldest
 * unanswered call. So a call that gave up keeps its place until its reply comes, and a reply that does
 * not fit ends the connection before it can shift the others.
 */
export class Connection implements LinkListener {
  /** Whether the server has answered anything. */
  hasAnswered = false;
  /** Whether it has done so for a caller, other than to send the call elsewhere. */
  hasServed = false;
  private readonly link: Link;
  private readonly sent: Batch[] = [];
  /** How many calls of the oldest batch have had their reply. */
  private answered = 0;
  /** The start of a reply whose end has not arrived. */
  private partial = new Sink(0);
  /** Answered batches with calls that must be sent again. */
  private readonly returned: Batch[] = [];
  /** The refusal that sent the first of those back. From then on it only collects the replies that it is owed. */
  private leavingFor: FreshetError | undefined = undefined;
  private readonly watchdog: Watchdog;
  private isOpen = false;
  private isGone = false;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly settings: ConnectionSettings,
    private readonly owner: ConnectionOwner,
  ) {
    this.link = endpoint.dial(this);
    this.watchdog = new Watchdog(settings, {
      oldestCall: () => this.sent[0]?.calls[this.answered],
      probe: (onAlive) => probe(endpoint, settings.silenceMsMax, onAlive),
      silent: (forMs) => this.lost(new Error(`silent for ${forMs} ms`), this.isOpen),
    });
    this.watchdog.start();
  }

  get room(): number {
    return this.leavingFor === undefined ? this.link.room : 0;
  }

  send(batches: Batch[]): void {
    this.isOpen = true;
    if (this.sent.length === 0) this.watchdog.start();
    for (const batch of batches) {
      batch.sendCount++;
      this.sent.push(batch);
    }
    this.link.send(batches.map((batch) => batch.frames));
  }

  /** Sends a command of the client's own. If the connection is lost, it rejects and is not repeated. */
  ask<Input, Result>(command: Command<Input, Result>, input: Input): Promise<Result> {
    const sink = new Sink(64);
    new FrameWriter(Frame.PayloadBytesMax).write(sink, command, input);
    const batch = new Batch();
    batch.frames = sink.written();
    const call = new Call(batch, command, input, 0, false);
    this.send([batch]);
    return call.promise as Promise<Result>;
  }

  writable(): void {
    if (this.isGone) return;
    this.isOpen = true;
    if (this.sent.length === 0) this.watchdog.stop();
    this.owner.writable();
  }

  received(chunk: Uint8Array): void {
    const { partial } = this;
    const continues = partial.at > 0;
    if (continues) partial.append(chunk);
    const bytes = continues ? partial.written() : chunk;
    const view = viewOf(bytes);
    this.watchdog.heard();
    let start = 0;
    while (start + Frame.HeaderBytes <= bytes.length && !this.isGone) {
      const call = this.sent[0]?.calls[this.answered];
      const opcode = view.getUint16(start + Frame.OpcodeAt);
      const end = frameEnd(view, start);
      const isFrame = bytes[start + Frame.FormatAt] === Format.Json && end >= start + Frame.HeaderBytes;
      const fits = opcode === Opcode.Error || (call !== undefined && answers(opcode, call.command.opcode));
      if (!isFrame || !fits) return this.misbehaved();
      if (end > bytes.length) break;
      const error = opcode === Opcode.Error ? errorIn(bytes, start + Frame.HeaderBytes, end) : undefined;
      if (error instanceof FreshetError && endsConnection(error)) return this.refused(error);
      if (call === undefined) return this.misbehaved();
      if (++this.answered === this.sent[0].calls.length) {
        this.sent.shift();
        this.answered = 0;
      }
      this.hasAnswered = true;
      if (call.isSettled) this.hasServed = true;
      else if (this.mustRepeat(call, error)) this.sendBack(call, error as FreshetError | undefined);
      else {
        this.hasServed ||= !call.isOwn;
        if (error !== undefined) call.reject(error);
        else deliver(call, bytes, start + Frame.HeaderBytes, end);
      }
      start = end;
    }
    if (this.sent.length === 0) {
      this.watchdog.stop();
      if (this.leavingFor !== undefined) return this.lost(this.leavingFor, true);
    }
    if (continues && start === 0) return;
    if (continues) this.partial = new Sink(0);
    this.partial.append(bytes, start);
  }

  private mustRepeat(call: Call, error: unknown): boolean {
    // A read must see the calls before it, and some of those are yet to be run.
    if (error === undefined) return this.leavingFor !== undefined && call.isRead;
    return error instanceof FreshetError && this.isWorthRepeating(call, error);
  }

  private isWorthRepeating(call: Call, error: FreshetError): boolean {
    return isWorthRepeating(call, error, this.settings.failoverMs !== undefined);
  }

  private sendBack(call: Call, error: FreshetError | undefined): void {
    this.leavingFor ??= error;
    if (error !== undefined && wasDeclined(error)) call.declinedCount++;
    if (this.returned.at(-1) !== call.batch) this.returned.push(call.batch);
  }

  exhausted(): void {
    if (this.sent.length > 0 || this.partial.at > 0) this.misbehaved();
  }

  private misbehaved(): void {
    const message = `${this.endpoint.address} did not answer as Freshet would; check the URL's scheme and port`;
    this.refused(new ConnectionError("unexpected_reply", message, true));
  }

  lost(cause: Error, wasOpen: boolean): void {
    if (this.isGone) return;
    this.destroy();
    if (!wasOpen) for (const batch of this.sent) batch.sendCount--;
    this.owner.lost([...new Set([...this.returned, ...this.sent])], cause, wasOpen);
  }

  refused(error: FreshetError): void {
    if (this.isGone) return;
    if (!wasDeclined(error)) {
      this.destroy();
      return this.owner.refused([...this.returned, ...this.sent], error);
    }
    for (const call of this.sent.flatMap(({ calls }, at) => calls.slice(at === 0 ? this.answered : 0))) {
      if (this.isWorthRepeating(call, error)) call.declinedCount++;
      else call.reject(error);
    }
    this.lost(error, true);
  }

  destroy(): void {
    this.isGone = true;
    this.watchdog.stop();
    this.link.destroy();
  }
}

/** Pings over a connection of its own, where no slow call is ahead of it. Returns a function that gives up. */
function probe(endpoint: Endpoint, silenceMsMax: number, onAlive: () => void): () => void {
  let isAsked = false;
  const answered = () => {
    connection.destroy();
    onAlive();
  };
  const connection: Connection = new Connection(
    endpoint,
    { silenceMsMax },
    {
      writable() {
        if (!isAsked) void connection.ask(ping, undefined).then(answered, answered);
        isAsked = true;
      },
      // A node that is shutting down takes no new connection, but still answers on the old one.
      lost: (_, cause) => (cause instanceof FreshetError || isRefusal(cause)) && onAlive(),
      refused: onAlive,
    },
  );
  if (connection.room > 0) connection.writable();
  return () => connection.destroy();
}

const isRefusal = (cause: Error): boolean => (cause as { code?: string }).code === "ECONNREFUSED";

function answers(reply: Opcode, request: Opcode): boolean {
  return reply === request || (reply === Opcode.Result && request >= Opcode.Get);
}

function errorIn(bytes: Uint8Array, start: number, end: number): unknown {
  try {
    return errorOf(parseReply(bytes, start, end));
  } catch (error) {
    return error;
  }
}

function deliver(call: Call, bytes: Uint8Array, start: number, end: number): void {
  try {
    call.resolve(call.command.read(bytes, start, end, call.input));
  } catch (error) {
    call.reject(error);
  }
}
