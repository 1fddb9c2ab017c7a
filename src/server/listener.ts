import { once } from "node:events";
import { type AddressInfo, BlockList, isIP, type Server, type Socket } from "node:net";
import type { Connections } from "./connections.js";

export interface Address {
  host: string;
  port: number;
}

export interface ListenerOptions {
  /** PEM text. With it, the listener speaks only TLS. */
  tls?: { cert: string; key: string };
  connections: Connections;
}

export interface Listener {
  /** `ip:port` as it was really bound. */
  address: string;
  /** Takes no more connections. Once `drained` resolves, it ends those that never finished a TLS handshake. */
  close(drained: Promise<void>): Promise<void>;
}

/** This many connections past the limit are told why they are refused. Further ones are just closed. */
const REFUSED_CONNECTIONS_MAX = 256;

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet("127.0.0.0", 8);
LOOPBACK.addAddress("::1", "ipv6");

export const isLoopback = (ip: string): boolean => LOOPBACK.check(ip, isIP(ip) === 6 ? "ipv6" : "ipv4");

export const formatAddress = ({ host, port }: Address): string =>
  `${host.includes(":") ? `[${host}]` : host}:${port}`;

export async function listen(
  server: Server,
  address: Address,
  { connections }: ListenerOptions,
): Promise<Listener> {
  const accepted = new Set<Socket>();
  server.maxConnections = connections.limits.connectionsMax + REFUSED_CONNECTIONS_MAX;
  server.on("drop", () => connections.dropped.too_many_connections++);
  server.on("connection", (socket) => accepted.add(socket.on("close", () => accepted.delete(socket))));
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
    async close(drained) {
      server.close();
      await drained;
      for (const socket of accepted) socket.destroy();
    },
  };
}
