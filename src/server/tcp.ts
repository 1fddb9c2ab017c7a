import { createServer, type Socket } from "node:net";
import { FreshetError } from "../core/errors.js";
import { Access, type Caller } from "./access.js";
import { withBorrowedReads } from "./borrowed-reads.js";
import type { Commands } from "./commands.js";
import { Connection, Wait } from "./connections.js";
import { type Address, listen, type Listener, type ListenerOptions } from "./listener.js";
import { Session } from "./session.js";

const NODE_STOPPING = new FreshetError(
  "connection_closing",
  "this node is stopping; requests with no reply were not run",
  { status: 503 },
);

class TcpConnection extends Connection {
  private readonly caller: Caller;
  private readonly session: Session;
  /** A cluster's client can take its unanswered requests elsewhere, once it knows that they were not run. */
  private readonly farewell: FreshetError | undefined;

  constructor(accepted: Socket, commands: Commands, { tls, connections }: ListenerOptions) {
    let isHeld = false;
    const receive = (chunk: Buffer): void => session.receive(chunk);
    const socket = tls ? accepted.on("data", receive) : withBorrowedReads(accepted, receive, () => !isHeld);
    super(socket, connections);
    this.farewell = commands.node && NODE_STOPPING;
    this.caller = { access: commands.tokens.accessOf(undefined), isRoute: false };
    const session = (this.session = new Session(commands, this.caller, {
      write: (bytes, onSent) => !socket.writable || socket.write(bytes, onSent),
      setPaused(isPaused) {
        isHeld = isPaused;
        if (isPaused) socket.pause();
        else socket.resume();
      },
      hold: (bytes) => connections.hold(this, bytes),
      isCrowded: () => connections.isCrowded,
      // Reading on until the peer closes keeps a reset from overtaking the last replies.
      end: () => socket.end().resume(),
    }));
    socket.on("drain", () => session.resume());
    socket.on("end", () => session.endInput());
    socket.on("error", () => socket.destroy());
  }

  get wait(): Wait {
    const { session } = this;
    if (this.socket.writableLength > 0) return Wait.OnClient;
    if (session.awaitsDisk) return Wait.OnServer;
    // A stranger may not keep a place for as long as an idle client.
    return session.hasInput || this.caller.access === Access.None ? Wait.OnClient : Wait.Idle;
  }

  leave(error?: FreshetError): void {
    this.session.abandonInput(error ?? this.farewell);
  }
}

export async function listenTcp(
  commands: Commands,
  address: Address,
  options: ListenerOptions,
): Promise<Listener> {
  const { tls, connections } = options;
  const serve = (socket: Socket) => connections.add("tcp", new TcpConnection(socket, commands, options));
  const settings = { allowHalfOpen: true, noDelay: true, keepAlive: true, keepAliveInitialDelay: 60_000 };
  const server = tls
    ? (await import("node:tls")).createServer(
        { ...settings, ...tls, handshakeTimeout: connections.limits.stallTimeoutMs },
        serve,
      )
    : createServer({ ...settings, pauseOnConnect: true }, serve);
  server.on("tlsClientError", (_: Error, socket: Socket) => socket.destroy());
  return listen(server, address, options);
}
