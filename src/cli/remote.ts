/** A server as the commands see it: the SDK's transport, with replies left as the server gives them. */
import { Format, Opcode } from "../codec/frame.js";
import { JsonWriter } from "../codec/json-writer.js";
import { MsgpackWriter } from "../codec/msgpack-writer.js";
import { type Tree, writeTree } from "../codec/tree.js";
import type { Change, Pipeline } from "../sdk/app.js";
import type { EventNode } from "../sdk/authoring/nodes.js";
import { awaitBackfill } from "../sdk/client/backfill.js";
import { type BackfillReply, backfills, pipeline } from "../sdk/client/commands.js";
import { parseReply } from "../sdk/client/replies.js";
import type { Command, Transport } from "../sdk/client/transport.js";
import { type EndpointMakers, FETCH_SCHEMES } from "../sdk/remote/connect.js";
import { RemoteTransport } from "../sdk/remote/remote-transport.js";
import { DEFAULT_LIMITS } from "../sdk/remote/settings.js";
import { tcpEndpoint } from "../sdk/remote/tcp-link.js";
import { CommandError, ExitCode } from "./failure.js";
import type { Bodies } from "./push-encoder.js";

const SCHEMES: EndpointMakers = { "tcp:": tcpEndpoint, "tls:": tcpEndpoint, ...FETCH_SCHEMES };
/** Longer than an application would wait, since giving up on a batch leaves its fate unknown. */
const LIMITS = { ...DEFAULT_LIMITS, timeoutMs: 30_000, failoverMs: 10_000 };

/** An explanation may wait for others, and then read gigabytes. */
const EXPLAIN_TIMEOUT_MS = 600_000;

export interface ServerOptions {
  url: string;
  token?: string;
}

export interface RegisterReply {
  /** "ok", or "backfilling"; absent if it was a dry run. */
  status?: string;
  registry_version?: number;
  diff: { additive: Change[]; destructive: Change[]; already_present: string[] };
  /** The features that lose their state, as "Table.feature". */
  reset: string[];
  warnings?: string[];
  /** A dry run has only its `features`. */
  backfill?: BackfillReply;
}

export interface ExplainReply {
  event: string;
  at: number;
  features: Record<string, Tree>;
  served?: Record<string, Tree>;
  incomplete: string[];
  retained_from: number | null;
  event_count: number;
  events: { time: number; fields: Record<string, Tree> }[];
}

export interface BatchAck {
  /** How many of the events repeated a dedupe key, and so changed nothing. */
  duplicates?: number;
}

export interface EraseReply {
  erased: number;
  /** The rows that each table keyed by the column lost. */
  tables: Record<string, number>;
}

export async function withServer(
  options: ServerOptions,
  work: (server: Server) => Promise<void>,
): Promise<void> {
  const endpoints = options.url.split(",").map((address) => {
    const url = parseUrl(address.trim());
    if (options.token) url.password = encodeURIComponent(options.token);
    return SCHEMES[url.protocol](url, LIMITS);
  });
  const transport = new RemoteTransport(endpoints, LIMITS);
  try {
    await work(new Server(transport));
  } finally {
    await transport.close();
  }
}

function parseUrl(address: string): URL {
  const url = URL.parse(address.includes("://") ? address : `http://${address}`);
  if (url === null || !Object.hasOwn(SCHEMES, url.protocol) || url.hostname === "") {
    // The URL stays out of the message, since it may hold a token.
    throw new CommandError("--url must be like http://host:8080 or tcp://host:8081", ExitCode.usage);
  }
  return url;
}

export class Server {
  constructor(private readonly transport: Transport) {}

  pipeline(): Promise<Pipeline> {
    return this.transport.call(pipeline, undefined);
  }

  register(request: object): Promise<RegisterReply> {
    return this.transport.call(jsonCommand<RegisterReply>(Opcode.Register), request);
  }

  get(request: object): Promise<Record<string, Tree>> {
    return this.transport.call(jsonCommand<Record<string, Tree>>(Opcode.Get), request);
  }

  explain(request: object): Promise<ExplainReply> {
    return this.transport.call(jsonCommand<ExplainReply>(Opcode.Explain), request, {
      timeoutMs: EXPLAIN_TIMEOUT_MS,
    });
  }

  backfills(): Promise<BackfillReply[]> {
    return this.transport.call(backfills, undefined);
  }

  awaitBackfill(id: string, onProgress: (status: BackfillReply) => void): Promise<BackfillReply> {
    return awaitBackfill(this.transport, id, onProgress);
  }

  cancelBackfill(): Promise<{ cancelled: boolean }> {
    return this.transport.call(jsonCommand<{ cancelled: boolean }>(Opcode.CancelBackfill), {});
  }

  erase(column: string, value: string): Promise<EraseReply> {
    return this.transport.call(jsonCommand<EraseReply>(Opcode.Erase), { column, value });
  }

  pushBatch(event: string, bodies: Bodies): Promise<BatchAck> {
    return this.transport.call(pushBatch, { event, ...bodies });
  }
}

const jsonCommand = <Reply>(opcode: Opcode): Command<object, Reply> => ({
  opcode,
  format: Format.Json,
  write: (sink, request) => writeTree(new JsonWriter(sink), request),
  read: parseReply,
  isRepeatable: () => false,
});

const pushBatch: Command<Bodies & { event: string }, BatchAck> = {
  opcode: Opcode.PushBatch,
  format: Format.Msgpack,
  write(sink, { event, count, bytes }) {
    const out = new MsgpackWriter(sink);
    out.beginMap(2);
    for (const text of ["event", event, "bodies"]) out.string(text);
    out.beginList(count);
    sink.append(bytes);
  },
  read: parseReply,
  isRepeatable: () => false,
};

export const eventsOf = ({ nodes }: Pipeline): EventNode[] =>
  nodes.filter((node): node is EventNode => node.kind === "event");
