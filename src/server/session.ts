import { Frame, Opcode } from "../codec/frame.js";
import { encodeJson } from "../codec/tree.js";
import type { FreshetError } from "../core/errors.js";
import { requestFrame } from "../engine/command.js";
import type { Caller } from "./access.js";
import type { Commands } from "./commands.js";
import { errorBody, protocolError } from "./errors.js";
import type { Replies } from "./replies.js";
import { footprintOf, recycleReplies } from "./reply-buffers.js";

/** The byte stream that a session's frames travel on. */
export interface Channel {
  /** Returns false once the peer is not keeping up; the owner then calls `resume` when it has. */
  write(bytes: Uint8Array, onSent?: () => void): boolean;
  /** Stops or restarts calls to `receive`. */
  setPaused(isPaused: boolean): void;
  /** Notes that the session holds this many more bytes of memory, or fewer. */
  hold(bytes: number): void;
  /** Whether memory is short, so that the session should not run ahead of the disk. */
  isCrowded(): boolean;
  /** Every reply has been written. */
  end(): void;
}

/** Request and reply bytes that one session may have waiting for the disk. */
const HELD_BYTES_MAX = 16 << 20;
/** Roughly what a buffer takes beside its bytes, which matters when a request trickles in. */
export const CHUNK_OVERHEAD_BYTES = 256;
const NO_BYTES = Buffer.alloc(0);

/** Most reads of a busy connection end inside a frame. Its start and the next read meet here. */
const JOINT = Buffer.allocUnsafeSlow(256 << 10);

function joined(chunks: Buffer[], length: number): Buffer {
  if (chunks.length === 1) return chunks[0];
  if (length > JOINT.length) return Buffer.concat(chunks);
  return JOINT.subarray(
    0,
    chunks.reduce((at, chunk) => at + chunk.copy(JOINT, at), 0),
  );
}

/** One client's stream of frames: requests are answered as they become whole, and replies leave in order. */
export class Session {
  private readonly commands: Commands;
  private readonly caller: Caller;
  private readonly channel: Channel;
  private chunks: Buffer[] = [];
  private receivedBytes = 0;
  /** How many bytes make the next frame whole. */
  private neededBytes: number = Frame.LengthBytes;
  private readonly held: { replies: Replies; size: number; isReleased: boolean }[] = [];
  private heldBytes = 0;
  private isHeldBack = false;
  /** The memory of the replies that have not left, and all the memory that the channel has been told of. */
  private unsentBytes = 0;
  private reportedBytes = 0;
  /** What to tell the client after the last reply. */
  private farewell: FreshetError | undefined = undefined;
  private isEnded = false;
  private isCongested = false;
  private isPaused = false;
  private isPumping = false;
  private isInputOver = false;

  constructor(commands: Commands, caller: Caller, channel: Channel) {
    this.commands = commands;
    this.caller = caller;
    this.channel = channel;
  }

  get hasInput(): boolean {
    return this.receivedBytes > 0;
  }

  get awaitsDisk(): boolean {
    return this.held.length > 0;
  }

  /** The chunk is only borrowed. */
  receive(chunk: Buffer): void {
    if (this.isInputOver) return;
    this.chunks.push(chunk);
    this.receivedBytes += chunk.length;
    this.pump();
    const last = this.chunks.at(-1);
    if (last?.buffer === chunk.buffer) this.chunks[this.chunks.length - 1] = Buffer.from(last);
  }

  /** No more requests will come. Those that are whole are still answered. */
  endInput(): void {
    this.isInputOver = true;
    this.pump();
  }

  /** Drops the requests that have not been started, and ends once the others are answered, with `error` if given. */
  abandonInput(error?: FreshetError): void {
    this.farewell ??= error;
    this.chunks = [];
    this.receivedBytes = 0;
    this.endInput();
  }

  resume(): void {
    this.isCongested = false;
    this.pump();
  }

  private pump(): void {
    if (this.isPumping) return;
    this.isPumping = true;
    while (this.receivedBytes >= this.neededBytes && !this.isBlocked()) this.answer();
    this.isPumping = false;
    if (this.isPaused !== this.isBlocked()) this.channel.setPaused((this.isPaused = !this.isPaused));
    if (this.isInputOver && this.held.length === 0 && this.receivedBytes < this.neededBytes) this.end();
    this.reportMemory();
  }

  private isBlocked(): boolean {
    if (this.isInputOver && !this.hasInput) return false;
    if (this.isHeldBack) return true;
    return (
      this.isCongested || this.heldBytes > HELD_BYTES_MAX || (this.awaitsDisk && this.channel.isCrowded())
    );
  }

  private reportMemory(): void {
    const bytes = this.receivedBytes + this.chunks.length * CHUNK_OVERHEAD_BYTES + this.unsentBytes;
    const growth = bytes - this.reportedBytes;
    this.reportedBytes = bytes;
    if (growth !== 0) this.channel.hold(growth);
  }

  private end(): void {
    if (this.isEnded) return;
    this.isEnded = true;
    const error = this.hasInput
      ? protocolError("frame_error", "the input ends inside a frame")
      : this.farewell;
    if (error !== undefined)
      this.channel.write(requestFrame(Opcode.Error, encodeJson(errorBody(error, { status: error.status }))));
    this.channel.end();
  }

  private send(bytes: Buffer): void {
    const onSent = () => {
      this.unsentBytes -= footprintOf(bytes);
      recycleReplies(bytes);
      this.reportMemory();
    };
    if (!this.channel.write(bytes, onSent)) this.isCongested = true;
  }

  private answer(): void {
    const bytes = joined(this.chunks, this.receivedBytes);
    const replies = this.commands.run(this.caller, bytes);
    const rest = replies.isBroken ? NO_BYTES : bytes.subarray(replies.consumed);
    this.isInputOver ||= replies.isBroken;
    // A few bytes must not keep a large request in memory.
    const isCopied = rest.buffer === JOINT.buffer || 2 * rest.length < rest.buffer.byteLength;
    this.chunks = rest.length === 0 ? [] : [isCopied ? Buffer.from(rest) : rest];
    this.receivedBytes = rest.length;
    // A length beyond the limit is refused as soon as it is seen, without waiting for its payload.
    const declared = rest.length < Frame.LengthBytes ? 0 : rest.readUInt32BE(0);
    this.neededBytes =
      Frame.LengthBytes + (declared - Frame.Overhead > this.commands.payloadBytesMax ? 0 : declared);
    if (replies.bytes.length === 0 && !replies.isDeferred) return;
    this.isHeldBack = replies.holdsBack;

    const footprint = footprintOf(replies.bytes);
    const entry = { replies, size: replies.consumed + replies.bytes.length, isReleased: false };
    this.unsentBytes += footprint;
    this.held.push(entry);
    this.heldBytes += entry.size;
    this.commands.release(replies, () => {
      if (replies.holdsBack) this.isHeldBack = false;
      // Deferred replies have been made by now, or a failed sync has put errors in place of the acks.
      this.unsentBytes += footprintOf(replies.bytes) - footprint;
      entry.isReleased = true;
      while (this.held[0]?.isReleased) {
        const { size, replies: next } = this.held.shift()!;
        this.heldBytes -= size;
        this.send(next.bytes);
      }
      this.pump();
    });
  }
}
