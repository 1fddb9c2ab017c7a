/** The admin listener's routes under `/cluster`: status and placement for operators, and the calls between nodes. */
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { Frame, frameEnd, viewOf } from "../codec/frame.js";
import { JsonReader } from "../codec/json-reader.js";
import { encodeJson, readDocument } from "../codec/tree.js";
import { FreshetError } from "../core/errors.js";
import { invalidRequest } from "../engine/request.js";
import { isRecord } from "../pipeline/payload.js";
import { Access, accessDenied, type Tokens } from "../server/access.js";
import type { ClusterStatus } from "../server/cluster-node.js";
import { internalError } from "../server/errors.js";
import type { Exchange } from "../server/http-connection.js";
import { accessOf, notFound, pathOf, refuseMethod } from "../server/http.js";
import type { Context } from "./context.js";
import { notReady } from "./errors.js";
import type { Holdings } from "./holdings.js";
import { parseHold } from "./partitioning.js";
import { PEER_PATH, POSITION_HEADER } from "./peers.js";
import { READS } from "./read-router.js";
import type { Question, Replica } from "./replica.js";

interface Route {
  method: "GET" | "POST";
  tokens: Tokens;
  needs: Access;
  answer(exchange: Exchange, body: Buffer): Promise<void> | void;
}

export interface Surroundings {
  context: Context;
  holdings: Holdings;
  tokens: Tokens;
  peerTokens: Tokens;
  status: () => ClusterStatus;
}

const BYTES = "application/octet-stream";
/** A run of reads is one frame of any size, or several small ones. */
const RUN_BYTES_MAX = 1 << 20;

const queryOf = ({ request }: Exchange) => new URLSearchParams(request.url!.split("?")[1]);

function numberIn(exchange: Exchange, name: string): number {
  const number = Number(queryOf(exchange).get(name) ?? Number.NaN);
  if (number >= 0) return number;
  throw invalidRequest(name, `${name} must be a number`);
}

/** Anything else would reach one replica and not the log. */
function onlyReads(frames: Buffer): Buffer {
  const view = viewOf(frames);
  let at = 0;
  while (at + Frame.HeaderBytes <= frames.length && READS.has(view.getUint16(at + Frame.OpcodeAt)))
    at = frameEnd(view, at);
  if (at === frames.length) return frames;
  throw invalidRequest("<body>", "expected whole frames, each of them a read");
}

export function adminRoutes({
  context,
  holdings,
  tokens,
  peerTokens,
  status,
}: Surroundings): (exchange: Exchange) => void {
  const { data, timeoutMs, reporter, payloadBytesMax } = context;

  function replicaFor(exchange: Exchange): Replica {
    const partition = numberIn(exchange, "partition");
    const replica = holdings.serving(partition);
    if (replica === undefined) throw notReady(`it does not serve partition ${partition}`);
    return replica;
  }

  async function ask(exchange: Exchange, question: Question): Promise<void> {
    const { bytes, version } = await replicaFor(exchange).answer(question, performance.now() + timeoutMs);
    exchange.holdReply(bytes.length);
    exchange.send(200, bytes, [POSITION_HEADER, String(version)], BYTES);
  }

  async function copy(exchange: Exchange): Promise<void> {
    const replica = replicaFor(exchange);
    const { position, bytes } = await replica.snapshot();
    const { response } = exchange;
    response.writeHead(200, { "Content-Type": BYTES, "Content-Length": bytes, [POSITION_HEADER]: position });
    // A failure ends the connection, which tells the peer.
    await pipeline(Readable.from(replica.snapshots.read(position), { objectMode: false }), response).catch(
      () => {},
    );
  }

  function hold(exchange: Exchange, body: Buffer): void {
    const request = readDocument(new JsonReader().reset(body));
    if (!isRecord(request) || typeof request.hold !== "string")
      throw invalidRequest("hold", 'expected {"hold": "0-3,8"}');
    holdings.hold(parseHold(request.hold, data.partitionCount));
    reporter.info({ kind: "cluster.hold", hold: request.hold }, "told to hold other partitions");
    exchange.send(200, encodeJson(status()));
  }

  const peer = (action: string, answer: Route["answer"]): [string, Route] => [
    `${PEER_PATH}${data.id}/${action}`,
    { method: "POST", tokens: peerTokens, needs: Access.Admin, answer },
  ];
  const routes = new Map<string, Route>([
    [
      "/cluster",
      {
        method: "GET",
        tokens,
        needs: Access.Read,
        answer: (exchange) => exchange.send(200, encodeJson(status())),
      },
    ],
    ["/cluster/hold", { method: "POST", tokens, needs: Access.Admin, answer: hold }],
    peer("read", (exchange, frames) =>
      ask(exchange, {
        kind: "read",
        frames: onlyReads(frames),
        version: numberIn(exchange, "version"),
        stalenessMs: numberIn(exchange, "staleness"),
      }),
    ),
    peer("verdict", (exchange) =>
      ask(exchange, {
        kind: "verdict",
        id: queryOf(exchange).get("id") ?? "",
        offset: numberIn(exchange, "offset"),
      }),
    ),
    peer("copy", copy),
    peer("snapshot", async (exchange) => {
      await holdings.snapshot();
      exchange.send(200, encodeJson({ snapshot: true }));
    }),
  ]);

  async function answer(route: Route, exchange: Exchange, body: Buffer): Promise<void> {
    try {
      await route.answer(exchange, body);
    } catch (error) {
      exchange.refuse(error instanceof FreshetError ? error : internalError(error, reporter));
    }
  }

  return (exchange) => {
    const { request } = exchange;
    const route = routes.get(pathOf(request));
    if (route === undefined) return exchange.refuse(notFound(request));
    if (request.method !== route.method) return refuseMethod(exchange, route.method);
    const access = accessOf(request, route.tokens);
    if (!(access & route.needs)) return exchange.refuse(accessDenied(access, route.needs));
    exchange.withBody(payloadBytesMax + RUN_BYTES_MAX, (body) => void answer(route, exchange, body));
  };
}
