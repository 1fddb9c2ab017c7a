import { Database, type DatabaseOptions } from "../storage/database.js";
import { Tokens } from "./access.js";
import { serveAdmin } from "./admin.js";
import { type CommandOptions, Commands } from "./commands.js";
import { listenHttp } from "./http.js";
import type { Address, Listener, ListenerOptions } from "./listener.js";
import { serveData } from "./routes.js";
import { listenTcp } from "./tcp.js";

export interface ServerOptions extends DatabaseOptions, CommandOptions, Partial<ListenerOptions> {
  http: Address;
  /** Undefined leaves the TCP listener out. */
  tcp: Address | undefined;
  admin: Address;
  /** Runs after recovery, before any data request is taken. */
  prepare?: (commands: Commands) => Promise<void>;
  onBound?: (listener: "http" | "tcp" | "admin", address: string) => void;
}

export interface Server {
  commands: Commands;
  httpAddress: string;
  tcpAddress: string | undefined;
  adminAddress: string;
  /** Answers the requests under way, syncs the log and lets go of everything. */
  close(): Promise<void>;
}

export const LISTENER_DEFAULTS = {
  connectionsMax: 10_000,
  idleTimeoutMs: 86_400_000,
  stallTimeoutMs: 60_000,
};

export async function startServer(options: ServerOptions): Promise<Server> {
  const { tokens = new Tokens(), onBound } = options;
  const settings = { ...LISTENER_DEFAULTS, ...options, tokens };
  const listeners: Listener[] = [];
  let database: Database | undefined;
  let ready: Commands | undefined;

  async function bind(name: "http" | "tcp" | "admin", binding: Promise<Listener>): Promise<string> {
    const listener = await binding;
    listeners.push(listener);
    onBound?.(name, listener.address);
    return listener.address;
  }

  async function close(): Promise<void> {
    await Promise.all(listeners.splice(0).map((listener) => listener.close()));
    await database?.close();
  }

  try {
    // The admin listener comes first, so that probes can watch a long recovery.
    const admin = listenHttp(
      (request, response) => void serveAdmin(ready, tokens, request, response),
      options.admin,
      settings,
    );
    const adminAddress = await bind("admin", admin);
    database = await Database.open(options);
    const commands = new Commands(database, settings);
    await options.prepare?.(commands);
    const http = listenHttp(
      (request, response) => serveData(commands, request, response),
      options.http,
      settings,
    );
    const httpAddress = await bind("http", http);
    const tcpAddress = options.tcp && (await bind("tcp", listenTcp(commands, options.tcp, settings)));
    ready = commands;
    return { commands, httpAddress, tcpAddress, adminAddress, close };
  } catch (error) {
    await close();
    throw error;
  }
}
