import { createServer, type Socket } from "node:net";
import { withBorrowedReads } from "./borrowed-reads.js";
import type { Commands } from "./commands.js";
import { type Address, listen, type Listener, type ListenerOptions } from "./listener.js";
import { recycleReplies } from "./reply-buffers.js";
import { Session } from "./session.js";

interface Connection {
  socket: Socket;
  session: Session;
  /** How far it had got when last looked at, and since when it has got no further. */
  progress: number;
  quietSince: number;
  limitMs: number;
}

export async function listenTcp(
  commands: Commands,
  address: Address,
  options: ListenerOptions,
): Promise<Listener> {
  const { tls, idleTimeoutMs, stallTimeoutMs } = options;
  const connections = new Set<Connection>();

  function serve(accepted: Socket): void {
    let isHeld = false;
    const receive = (chunk: Buffer): void => session.receive(chunk);
    const socket = tls ? accepted.on("data", receive) : withBorrowedReads(accepted, receive, () => !isHeld);
    const caller = { access: commands.tokens.accessOf(undefined), isRoute: false };
    const session = new Session(commands, caller, {
      write: (bytes) => !socket.writable || socket.write(bytes, () => recycleReplies(bytes)),
      setPaused: (isPaused) => ((isHeld = isPaused) ? socket.pause() : socket.resume()),
      // Reading on until the peer closes keeps a reset from overtaking the last replies.
      end: () => socket.end().resume(),
    });
    const connection = { socket, session, progress: -1, quietSince: 0, limitMs: 0 };
    connections.add(connection);
    commands.traffic.connections++;
    socket.on("drain", () => session.resume());
    socket.on("end", () => session.endInput());
    socket.on("error", () => socket.destroy());
    socket.on("close", () => {
      connections.delete(connection);
      commands.traffic.connections--;
      session.abandonInput();
    });
  }

  // One timer for all connections costs a request nothing. Progress is whole replies, so trickling bytes is none.
  function dropQuiet(): void {
    const now = performance.now();
    for (const connection of connections) {
      const { socket, session } = connection;
      const progress = socket.bytesWritten - socket.writableLength;
      const limitMs = session.isStalled || socket.writableEnded ? stallTimeoutMs : idleTimeoutMs || Infinity;
      if (progress !== connection.progress || limitMs !== connection.limitMs) {
        Object.assign(connection, { progress, limitMs, quietSince: now });
      } else if (now - connection.quietSince >= limitMs) socket.destroy();
    }
  }

  const settings = { allowHalfOpen: true, noDelay: true, keepAlive: true, keepAliveInitialDelay: 60_000 };
  const server = tls
    ? (await import("node:tls")).createServer(
        { ...settings, ...tls, handshakeTimeout: stallTimeoutMs },
        serve,
      )
    : createServer({ ...settings, pauseOnConnect: true }, serve);
  server.on("tlsClientError", (_: Error, socket: Socket) => socket.destroy());
  const timer = setInterval(dropQuiet, Math.min(1000, stallTimeoutMs / 4)).unref();
  return listen(server, address, {
    max: options.connectionsMax,
    drain() {
      clearInterval(timer);
      for (const { session } of connections) session.abandonInput();
    },
    destroy: () => connections.forEach(({ socket }) => socket.destroy()),
  });
}
