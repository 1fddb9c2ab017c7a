import { connect, isIP, type Socket } from "node:net";
import type { Endpoint, Link, LinkListener } from "./link.js";
import { type ConnectOptions, tokenOf } from "./settings.js";

const DEFAULT_PORT = 8081;
const KEEP_ALIVE_MS = 30_000;

/** For `tcp://` and `tls://`. */
export function tcpEndpoint(url: URL, { ca }: ConnectOptions): Endpoint {
  const port = url.port === "" ? DEFAULT_PORT : Number(url.port);
  const host = url.hostname.replace(/^\[|\]$/g, "");
  return {
    address: `${url.protocol}//${url.hostname}:${port}`,
    token: tokenOf(url),
    dial(listener) {
      if (url.protocol !== "tls:") return new TcpLink(connect({ host, port }), "connect", listener);
      const servername = isIP(host) ? undefined : host;
      const socket = process.getBuiltinModule("node:tls").connect({ host, port, servername, ca });
      return new TcpLink(socket, "secureConnect", listener);
    },
    // Later than a microtask, so that the calls of all requests served in this turn share one write.
    defer: (flush) => void setImmediate(flush),
  };
}

class TcpLink implements Link {
  private readonly socket: Socket;
  private isOpen = false;

  constructor(socket: Socket, openEvent: string, listener: LinkListener) {
    this.socket = socket;
    // The deadline of a call under way keeps the process alive; an idle client does not.
    socket.setNoDelay(true).setKeepAlive(true, KEEP_ALIVE_MS).unref();
    socket.on(openEvent, () => {
      this.isOpen = true;
      listener.writable();
    });
    socket.on("drain", () => listener.writable());
    socket.on("data", (bytes: Buffer) => listener.received(bytes));
    socket.on("error", (error) => listener.lost(error, this.isOpen));
    socket.on("end", () => listener.lost(new Error("the server closed it"), this.isOpen));
  }

  get room(): number {
    return this.isOpen && !this.socket.writableNeedDrain ? this.socket.writableHighWaterMark : 0;
  }

  send(frames: Uint8Array[]): void {
    this.socket.cork();
    for (const bytes of frames) this.socket.write(bytes);
    this.socket.uncork();
  }

  destroy(): void {
    this.socket.destroy();
  }
}
