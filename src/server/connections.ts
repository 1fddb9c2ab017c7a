/** The limits on clients that every listener shares: how many, how slow, and how much memory they may tie up. */
import type { Socket } from "node:net";
import { FreshetError } from "../core/errors.js";

export type ListenerName = "http" | "tcp" | "admin";

export interface ConnectionLimits {
  /** For each listener. */
  connectionsMax: number;
  /** Requests not yet run and replies not yet taken, over all connections. */
  bufferedBytesMax: number;
  /** A connection with nothing to do is closed after this. 0 keeps it for good. */
  idleTimeoutMs: number;
  /** A client that stops in the middle of a request, or stops reading, is dropped after this. */
  stallTimeoutMs: number;
}

export const enum Wait {
  Idle,
  /** For the rest of a request, or for a reply to be taken. */
  OnClient,
  /** For the disk, which is no fault of the client's. */
  OnServer,
}

type DropCode = keyof Connections["dropped"];

/** How long a client that is being sent away may take to collect its last replies. */
const FAREWELL_MS = 2000;

export abstract class Connection {
  readonly socket: Socket;
  /** Whether it takes no more requests. */
  isLeaving = false;
  bufferedBytes = 0;
  /** How far it had got when last looked at, and since when it has got no further. */
  progress = -1;
  limitMs = 0;
  quietSince = 0;
  readonly all: Connections;

  constructor(socket: Socket, all: Connections) {
    this.socket = socket;
    this.all = all;
  }

  abstract get wait(): Wait;

  /** Forgets the requests that have not been run, answers the others, sends `error` if given, and closes. */
  abstract leave(error?: FreshetError): void;
}

export class Connections {
  readonly limits: ConnectionLimits;
  readonly open: Record<ListenerName, Set<Connection>> = {
    http: new Set(),
    tcp: new Set(),
    admin: new Set(),
  };
  readonly dropped = { too_many_connections: 0, buffers_full: 0, client_stalled: 0 };
  bufferedBytes = 0;
  private readonly timer: NodeJS.Timeout;
  private onEmpty: (() => void) | undefined = undefined;

  constructor(limits: ConnectionLimits) {
    this.limits = limits;
    // One timer for all connections costs a request nothing.
    this.timer = setInterval(() => this.dropQuiet(), this.checkIntervalMs).unref();
  }

  get checkIntervalMs(): number {
    const { stallTimeoutMs, idleTimeoutMs } = this.limits;
    return Math.ceil(Math.min(FAREWELL_MS, stallTimeoutMs, idleTimeoutMs || Infinity) / 4);
  }

  /** Whether connections that wait for the disk should stop reading, so that nobody has to be dropped. */
  get isCrowded(): boolean {
    return this.bufferedBytes > this.limits.bufferedBytesMax / 2;
  }

  add(listener: ListenerName, connection: Connection): void {
    const peers = this.open[listener].add(connection);
    connection.socket.on("close", () => {
      peers.delete(connection);
      this.dismiss(connection);
      if (this.onEmpty !== undefined && this.everyone().next().done) this.onEmpty();
    });
    const { connectionsMax } = this.limits;
    if (this.onEmpty !== undefined) this.dismiss(connection);
    else if (peers.size > connectionsMax)
      this.drop(connection, "too_many_connections", `this listener takes ${connectionsMax} connections`);
  }

  /** Notes that a connection holds more bytes, or fewer. Past the limit, whoever holds the most is dropped. */
  hold(connection: Connection, bytes: number): void {
    if (connection.isLeaving) return;
    connection.bufferedBytes += bytes;
    this.bufferedBytes += bytes;
    while (this.bufferedBytes > this.limits.bufferedBytesMax) {
      let largest = connection;
      for (const other of this.everyone()) if (other.bufferedBytes > largest.bufferedBytes) largest = other;
      const reason = `clients' requests and unread replies passed ${this.limits.bufferedBytesMax} bytes, and this connection held the most`;
      this.drop(largest, "buffers_full", reason);
    }
  }

  dismiss(connection: Connection, error?: FreshetError): void {
    this.bufferedBytes -= connection.bufferedBytes;
    connection.bufferedBytes = 0;
    connection.isLeaving = true;
    connection.leave(error);
  }

  dropStalled(connection: Connection): void {
    const reason = `the client made no progress for ${this.limits.stallTimeoutMs} ms`;
    this.drop(connection, "client_stalled", reason, 408);
  }

  /** Resolves once every request under way is answered and every connection has closed. */
  async close(): Promise<void> {
    const emptied = new Promise<void>((resolve) => (this.onEmpty = resolve));
    for (const connection of this.everyone()) this.dismiss(connection);
    if (!this.everyone().next().done) await emptied;
    clearInterval(this.timer);
  }

  private *everyone(): Generator<Connection> {
    for (const peers of Object.values(this.open)) yield* peers;
  }

  private drop(connection: Connection, code: DropCode, reason: string, status = 503): void {
    this.dropped[code]++;
    // An error would queue behind the replies that the client is not reading, and keep them in memory.
    if (connection.socket.writableLength > 0) connection.socket.destroy();
    this.dismiss(connection, new FreshetError(code, reason, { status }));
  }

  private limitMsOf({ wait, isLeaving, socket }: Connection): number {
    const { stallTimeoutMs, idleTimeoutMs } = this.limits;
    if (wait === Wait.OnServer) return Infinity;
    if (isLeaving) return FAREWELL_MS;
    return wait === Wait.OnClient || socket.writableEnded ? stallTimeoutMs : idleTimeoutMs || Infinity;
  }

  /** Progress is whole replies, so trickling bytes is none. */
  private dropQuiet(): void {
    const now = performance.now();
    for (const connection of this.everyone()) {
      const { socket, isLeaving } = connection;
      const progress = isLeaving ? -1 : socket.bytesWritten - socket.writableLength;
      const limitMs = this.limitMsOf(connection);
      if (progress !== connection.progress || limitMs !== connection.limitMs) {
        Object.assign(connection, { progress, limitMs, quietSince: now });
      } else if (now - connection.quietSince < limitMs) continue;
      else if (isLeaving || connection.wait === Wait.Idle) socket.destroy();
      else this.dropStalled(connection);
    }
  }
}
