import { Frame } from "../codec/frame.js";
import { Database, type DatabaseOptions } from "../storage/database.js";
import { refuseNodeData } from "../storage/node-data.js";
import { silent } from "../storage/reporter.js";
import { notReady, Tokens } from "./access.js";
import { serveAdmin } from "./admin.js";
import type { ClusterNode } from "./cluster-node.js";
import { type CommandOptions, Commands } from "./commands.js";
import { type ConnectionLimits, Connections, type ListenerName } from "./connections.js";
import { internalError } from "./errors.js";
import type { Exchange } from "./http-connection.js";
import { listenHttp, pathOf } from "./http.js";
import type { Address, Listener, ListenerOptions } from "./listener.js";
import { serveData } from "./routes.js";
import { listenTcp } from "./tcp.js";

/** A cluster node, which stands in for the database. */
export interface JoinedNode extends ClusterNode {
  readonly commands: Commands;
  readonly isDraining: boolean;
  /** Answers the admin listener's routes under `/cluster`. */
  serveAdmin(exchange: Exchange): void;
  /** Resolves once it has caught up on every partition that it holds. */
  start(): Promise<void>;
  /** Fails `/ready`, and gives clients and peers a moment to go elsewhere. */
  drain(): Promise<void>;
  close(): Promise<void>;
}

const CLUSTER_PATH = /^\/cluster(?:$|\/)/;

export interface ServerOptions
  extends DatabaseOptions, CommandOptions, Partial<ConnectionLimits>, Pick<ListenerOptions, "tls"> {
  http: Address;
  /** Undefined leaves the TCP listener out. */
  tcp: Address | undefined;
  admin: Address;
  /** Makes the server a node of a cluster. */
  join?: (options: ServerOptions, adminAddress: string) => Promise<JoinedNode>;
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
  let node: JoinedNode | undefined;
  let closing: Promise<void> | undefined;
  let ready: Commands | undefined;
  let httpAddress: string | undefined;

  async function bind(name: ListenerName, binding: Promise<Listener>): Promise<string> {
    const listener = await binding;
    listeners.push(listener);
    onBound?.(name, listener.address);
    return listener.address;
  }

  async function stop(): Promise<void> {
    await node?.drain();
    const drained = connections.close();
    await Promise.all(listeners.map((listener) => listener.close(drained)));
    await (node ?? database)?.close();
  }

  function answerAdmin(exchange: Exchange): void {
    if (options.join !== undefined && CLUSTER_PATH.test(pathOf(exchange.request)))
      return node === undefined ? exchange.refuse(notReady()) : node.serveAdmin(exchange);
    serveAdmin(exchange, ready, { ...settings, httpAddress }).catch((error: unknown) =>
      exchange.refuse(internalError(error, reporter)),
    );
  }

  function answerData(commands: Commands, exchange: Exchange): void {
    // Closing an idle connection later could meet the client's next request on its way.
    if (node?.isDraining) exchange.response.shouldKeepAlive = false;
    serveData(commands, exchange);
  }

  async function recover(adminAddress: string): Promise<Commands> {
    if (options.join === undefined) {
      if (options.paths !== undefined) await refuseNodeData(options.paths.snapshotDir);
      return new Commands((database = await Database.open(options)), settings);
    }
    node = await options.join(settings, adminAddress);
    await node.start();
    return node.commands;
  }

  const close = () => (closing ??= stop());

  try {
    // The admin listener comes first, so that probes can watch a long recovery.
    const admin = listenHttp(answerAdmin, options.admin, { ...settings, name: "admin" });
    const adminAddress = await bind("admin", admin);
    const commands = await recover(adminAddress);
    await options.prepare?.(commands);
    const http = listenHttp((exchange) => answerData(commands, exchange), options.http, {
      ...settings,
      name: "http",
      onRefusal: (error) => commands.traffic.noteRefusal(error),
    });
    httpAddress = await bind("http", http);
    const tcpAddress = options.tcp && (await bind("tcp", listenTcp(commands, options.tcp, settings)));
    ready = commands;
    return { commands, httpAddress, tcpAddress, adminAddress, close };
  } catch (error) {
    await close();
    throw error;
  }
}
