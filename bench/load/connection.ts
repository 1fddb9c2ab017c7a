import { connect, type Socket } from "node:net";
import type { Protocol } from "./protocol.js";

/** Twice the largest reply that either server sends. Pages that no reply reaches cost nothing. */
const INBOX_BYTES = 8 * 1024 * 1024;

/** A loopback socket that counts replies in place, making no object for any of them. */
export class Connection {
  readonly socket: Socket;
  inFlight = 0;
  private readonly inbox = Buffer.allocUnsafeSlow(INBOX_BYTES);
  /** The bytes of an incomplete reply, at the start of the inbox. */
  private held = 0;

  constructor(
    port: number,
    private readonly protocol: Protocol,
    onReplies: (count: number) => void,
  ) {
    const callback = (received: number) => {
      try {
        const count = this.countReplies(this.held + received);
        if (count > this.inFlight) throw new Error("more replies than requests");
        this.inFlight -= count;
        if (count > 0) onReplies(count);
      } catch (error) {
        this.socket.destroy(error as Error);
      }
      return true;
    };
    const buffer = () => (this.held === 0 ? this.inbox : this.inbox.subarray(this.held));
    this.socket = connect({ host: "127.0.0.1", port, noDelay: true, onread: { buffer, callback } });
    this.socket.on("end", () => this.socket.destroy(new Error("the server closed the connection")));
  }

  send(requests: Buffer, count: number): void {
    this.inFlight += count;
    this.socket.write(requests);
  }

  private countReplies(end: number): number {
    const { inbox, protocol } = this;
    let count = 0;
    let start = 0;
    for (let next; (next = protocol.replyEnd(inbox, start, end)) <= end; start = next) count++;
    if (start > 0) inbox.copyWithin(0, start, end);
    this.held = end - start;
    return count;
  }
}
