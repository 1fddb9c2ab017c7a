import { once } from "node:events";
import type { AddressInfo, Server } from "node:net";

export interface Address {
  host: string;
  port: number;
}

export interface ListenerOptions {
  /** PEM text. With it, the listener speaks only TLS. */
  tls?: { cert: string; key: string };
  connectionsMax: number;
  /** A connection with nothing to do is closed after this. 0 keeps it for good. */
  idleTimeoutMs: number;
  /** A client that stops in the middle of a request, or stops reading, is dropped after this. */
  stallTimeoutMs: number;
}

export interface Listener {
  /** `ip:port` as it was really bound. */
  address: string;
  /** Stops taking requests, and resolves once those under way are answered. */
  close(): Promise<void>;
}

/** How long a client may take to collect its last replies when the server stops. */
const SHUTDOWN_GRACE_MS = 2000;

export const formatAddress = ({ host, port }: Address): string =>
  `${host.includes(":") ? `[${host}]` : host}:${port}`;

/** `drain` asks every connection to finish, and `destroy` ends those that have not. */
export async function listen(
  server: Server,
  address: Address,
  connections: { max: number; drain(): void; destroy(): void },
): Promise<Listener> {
  server.maxConnections = connections.max;
  try {
    await once(server.listen({ ...address, backlog: 4096 }), "listening");
  } catch (error) {
    const isTaken = (error as NodeJS.ErrnoException).code === "EADDRINUSE";
    const problem = isTaken ? "another program is using that address" : (error as Error).message;
    throw new Error(`cannot listen on ${formatAddress(address)}: ${problem}`, { cause: error });
  }
  // Running out of file descriptors fails one accept, and must not end the process.
  server.on("error", () => {});
  const bound = server.address() as AddressInfo;
  return {
    address: formatAddress({ host: bound.address, port: bound.port }),
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      connections.drain();
      let timer: NodeJS.Timeout | undefined;
      await Promise.race([
        closed,
        new Promise((resolve) => (timer = setTimeout(resolve, SHUTDOWN_GRACE_MS))),
      ]);
      clearTimeout(timer);
      connections.destroy();
    },
  };
}
