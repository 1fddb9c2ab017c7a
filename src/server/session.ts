import { Frame } from "../codec/frame.js";
import type { Caller } from "./access.js";
import type { Commands } from "./commands.js";
import type { Replies } from "./replies.js";

/** The byte stream that a session's frames travel on. */
export interface Channel {
  /** Returns false once the peer is not keeping up; the owner then calls `resume` when it has. */
  write(bytes: Buffer): boolean;
  /** Stops or restarts calls to `receive`. */
  setPaused(isPaused: boolean): void;
  /** Every reply has been written. */
  end(): void;
}

/** Request and reply bytes that one session may have waiting for the disk. */
const HELD_BYTES_MAX = 16 << 20;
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
  private isCongested = false;
  private isPaused = false;
  private isPumping = false;
  private isInputOver = false;

  constructor(commands: Commands, caller: Caller, channel: Channel) {
    this.commands = commands;
    this.caller = caller;
    this.channel = channel;
  }

  /** Whether part of a request, or a reply that the peer has not taken, is waiting. */
  get isStalled(): boolean {
    return this.isCongested || (this.receivedBytes > 0 && !this.isPaused);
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

  /** Drops the requests that have not been started, and ends once the others are answered. */
  abandonInput(): void {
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
    const isBlocked = () => this.isCongested || this.heldBytes > HELD_BYTES_MAX;
    while (this.receivedBytes >= this.neededBytes && !isBlocked()) this.answer();
    this.isPumping = false;
    if (this.isPaused !== isBlocked()) this.channel.setPaused((this.isPaused = !this.isPaused));
    if (this.isInputOver && this.held.length === 0 && this.receivedBytes < this.neededBytes)
      this.channel.end();
  }

  private answer(): void {
    const bytes = joined(this.chunks, this.receivedBytes);
    const replies = this.commands.run(this.caller, bytes);
    const rest = replies.isBroken ? NO_BYTES : bytes.subarray(replies.consumed);
    this.isInputOver ||= replies.isBroken;
    this.chunks = rest.length === 0 ? [] : [rest.buffer === JOINT.buffer ? Buffer.from(rest) : rest];
    this.receivedBytes = rest.length;
    // A length beyond the limit is refused as soon as it is seen, without waiting for its payload.
    const declared = rest.length < Frame.LengthBytes ? 0 : rest.readUInt32BE(0);
    this.neededBytes =
      Frame.LengthBytes + (declared - Frame.Overhead > this.commands.payloadBytesMax ? 0 : declared);
    if (replies.bytes.length === 0) return;

    const entry = { replies, size: replies.consumed + replies.bytes.length, isReleased: false };
    this.held.push(entry);
    this.heldBytes += entry.size;
    this.commands.release(replies, () => {
      entry.isReleased = true;
      while (this.held[0]?.isReleased) {
        const { size, replies: next } = this.held.shift()!;
        this.heldBytes -= size;
        if (!this.channel.write(next.bytes)) this.isCongested = true;
      }
      this.pump();
    });
  }
}
