import { Frame } from "../codec/frame.js";
import { Database, type DatabaseOptions } from "../storage/database.js";
import { silent } from "../storage/reporter.js";
import { Tokens } from "./access.js";
import { serveAdmin } from "./admin.js";
import { type CommandOptions, Commands } from "./commands.js";
import { type ConnectionLimits, Connections, type ListenerName } from "./connections.js";
import { internalError } from "./errors.js";
import { listenHttp } from "./http.js";
import type { Address, Listener, ListenerOptions } from "./listener.js";
import { serveData } from "./routes.js";
import { listenTcp } from "./tcp.js";

export interface ServerOptions
  extends DatabaseOptions, CommandOptions, Partial<ConnectionLimits>, Pick<ListenerOptions, "tls"> {
  http: Address;
  /** Undefined leaves the TCP listener out. */
  tcp: Address | undefined;
  admin: Address;
  /** Runs after recovery, before any data request is taken. */
  prepare?: (commands: Commands) => Promise<unknown>;
  onBound?: (listener: ListenerName, address: string) => void;
}

export interface Server {
  commands: Commands;
  httpAddress: string;
  tcpAddress: string | undefined;
  adminAddress: string;
  /** Answers the requests under way, syncs the log and lets go of everything. */
  close(): Promise<void>;
}

function limitsOf(options: ServerOptions): ConnectionLimits {
  const {
    connectionsMax = 10_000,
    idleTimeoutMs = 86_400_000,
    stallTimeoutMs = 60_000,
    payloadBytesMax = Frame.PayloadBytesMax,
    bufferedBytesMax = Math.max(256 << 20, 4 * payloadBytesMax),
  } = options;
  return { connectionsMax, idleTimeoutMs, stallTimeoutMs, bufferedBytesMax };
}

export async function startServer(options: ServerOptions): Promise<Server> {
  const { tokens = new Tokens(), reporter = silent, onBound } = options;
  const connections = new Connections(limitsOf(options));
  const settings = { ...options, tokens, connections };
  const listeners: Listener[] = [];
  let database: Database | undefined;
  let closing: Promise<void> | undefined;
  let ready: Commands | undefined;

  async function bind(name: ListenerName, binding: Promise<Listener>): Promise<string> {
    const listener = await binding;
    listeners.push(listener);
    onBound?.(name, listener.address);
    return listener.address;
  }

  async function stop(): Promise<void> {
    const drained = connections.close();
    await Promise.all(listeners.map((listener) => listener.close(drained)));
    await database?.close();
  }

  const close = () => (closing ??= stop());

  try {
    // The admin listener comes first, so that probes can watch a long recovery.
    const admin = listenHttp(
      (exchange) =>
        void serveAdmin(exchange, ready, settings).catch((error: unknown) =>
          exchange.refuse(internalError(error, reporter)),
        ),
      options.admin,
      { ...settings, name: "admin" },
    );
    const adminAddress = await bind("admin", admin);
    database = await Database.open(options);
    const commands = new Commands(database, settings);
    await options.prepare?.(commands);
    const http = listenHttp((exchange) => serveData(commands, exchange), options.http, {
      ...settings,
      name: "http",
      onRefusal: (error) => commands.traffic.noteRefusal(error),
    });
    const httpAddress = await bind("http", http);
    const tcpAddress = options.tcp && (await bind("tcp", listenTcp(commands, options.tcp, settings)));
    ready = commands;
    return { commands, httpAddress, tcpAddress, adminAddress, close };
  } catch (error) {
    await close();
    throw error;
  }
}
