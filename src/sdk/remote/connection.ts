import { Format, Frame, frameEnd, Opcode, viewOf } from "../../codec/frame.js";
import { Sink } from "../../codec/sink.js";
import type { FreshetError } from "../../core/errors.js";
import { errorOf, parseReply } from "../client/replies.js";
import { type Command, FrameWriter } from "../client/transport.js";
import { ConnectionError } from "../errors.js";
import { Batch, Call } from "./batch.js";
import type { Endpoint, Link, LinkListener } from "./link.js";

export interface ConnectionOwner {
  writable(): void;
  /** The connection is gone, and these batches still wait for replies. */
  lost(unanswered: Batch[], cause: Error, wasOpen: boolean): void;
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
  private readonly link: Link;
  private readonly sent: Batch[] = [];
  /** How many calls of the oldest batch have had their reply. */
  private answered = 0;
  /** The start of a reply whose end has not arrived. */
  private partial = new Sink(0);
  private heardAt = 0;
  private watchdog: ReturnType<typeof setTimeout> | undefined = undefined;
  private isOpen = false;
  private isGone = false;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly silenceMsMax: number,
    private readonly owner: ConnectionOwner,
  ) {
    this.link = endpoint.dial(this);
    this.watch();
  }

  get room(): number {
    return this.link.room;
  }

  send(batches: Batch[]): void {
    this.isOpen = true;
    if (this.sent.length === 0) this.watch();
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
    if (this.sent.length === 0) clearTimeout(this.watchdog);
    this.owner.writable();
  }

  received(chunk: Uint8Array): void {
    const { partial } = this;
    const continues = partial.at > 0;
    if (continues) partial.append(chunk);
    const bytes = continues ? partial.written() : chunk;
    const view = viewOf(bytes);
    this.heardAt = performance.now();
    let start = 0;
    while (start + Frame.HeaderBytes <= bytes.length && !this.isGone) {
      const call = this.sent[0]?.calls[this.answered];
      const opcode = view.getUint16(start + Frame.OpcodeAt);
      const end = frameEnd(view, start);
      const isFrame = bytes[start + Frame.FormatAt] === Format.Json && end >= start + Frame.HeaderBytes;
      if (call === undefined || !isFrame || !answers(opcode, call.command.opcode)) return this.misbehaved();
      if (end > bytes.length) break;
      if (++this.answered === this.sent[0].calls.length) {
        this.sent.shift();
        this.answered = 0;
      }
      this.hasAnswered = true;
      if (!call.isSettled) deliver(call, opcode, bytes, start + Frame.HeaderBytes, end);
      start = end;
    }
    if (this.sent.length === 0) clearTimeout(this.watchdog);
    if (continues && start === 0) return;
    if (continues) this.partial = new Sink(0);
    this.partial.append(bytes, start);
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
    this.owner.lost(this.sent, cause, wasOpen);
  }

  refused(error: FreshetError): void {
    if (this.isGone) return;
    this.destroy();
    this.owner.refused(this.sent, error);
  }

  destroy(): void {
    this.isGone = true;
    clearTimeout(this.watchdog);
    this.link.destroy();
  }

  /** A server that has vanished closes nothing, and would hold up every later call. */
  private watch(): void {
    clearTimeout(this.watchdog);
    this.heardAt = performance.now();
    const check = (): void => {
      const oldest = this.sent[0]?.calls[this.answered];
      const isPatient = oldest?.isSettled === false && oldest.timeoutMs > this.silenceMsMax;
      const leftMs = isPatient ? this.silenceMsMax : this.heardAt + this.silenceMsMax - performance.now();
      if (leftMs > 0) this.watchdog = setTimeout(check, Math.ceil(leftMs));
      else this.lost(new Error(`silent for ${this.silenceMsMax} ms`), this.isOpen);
    };
    this.watchdog = setTimeout(check, this.silenceMsMax);
  }
}

function answers(reply: Opcode, request: Opcode): boolean {
  return reply === request || reply === Opcode.Error || (reply === Opcode.Result && request >= Opcode.Get);
}

function deliver(call: Call, opcode: Opcode, bytes: Uint8Array, start: number, end: number): void {
  try {
    if (opcode === Opcode.Error) call.reject(errorOf(parseReply(bytes, start, end)));
    else call.resolve(call.command.read(bytes, start, end, call.input));
  } catch (error) {
    call.reject(error);
  }
}
