/** The HTTP data routes. Each turns its request into a frame for the command table. */
import type { IncomingMessage } from "node:http";
import { Format, Frame, Opcode } from "../codec/frame.js";
import { encodeJson } from "../codec/tree.js";
import { FreshetError } from "../core/errors.js";
import { Internal, requestFrame } from "../engine/command.js";
import { MalformedEventError } from "../engine/push-errors.js";
import { Access, accessDenied } from "./access.js";
import { HEALTH_PATHS, sendHealth } from "./admin.js";
import type { Commands } from "./commands.js";
import type { Exchange } from "./http-connection.js";
import { accessOf, notFound, pathOf, refuseMethod } from "./http.js";
import { footprintOf } from "./reply-buffers.js";
import { Session } from "./session.js";

interface Route {
  method: "GET" | "POST";
  /** Absent for `/frames`, whose body is frames already. */
  opcode?: number;
  alwaysSyncs?: boolean;
  /** Path segments after the route's own, still percent-encoded. */
  segments?: string[];
}

const post = (opcode?: number, alwaysSyncs = false): Route => ({ method: "POST", opcode, alwaysSyncs });

export const ROUTES = new Map<string, Route>([
  ["/ping", post(Opcode.Ping)],
  ["/register", post(Opcode.Register)],
  ["/push", post(Opcode.Push)],
  ["/push-sync", post(Opcode.PushSync)],
  ["/push-batch", post(Opcode.PushBatch)],
  ["/get", post(Opcode.Get)],
  ["/batch_get", post(Opcode.BatchGet)],
  ["/explain", post(Opcode.Explain)],
  ["/backfills", { method: "GET", opcode: Opcode.Backfills }],
  ["/cancel-backfill", post(Opcode.CancelBackfill)],
  ["/reset", post(Opcode.Reset)],
  ["/erase", post(Opcode.Erase)],
  ["/snapshot", post(Opcode.Snapshot)],
  ["/frames", post()],
  ["/pipeline", { method: "GET", opcode: Opcode.Pipeline }],
]);

export const EVENT_ROUTES = new Map<string, Route>([
  ["push", post(Internal.PushFields)],
  ["push-sync", post(Internal.PushFields, true)],
  ["push-batch", post(Internal.PushList)],
]);

function routeWithSegments(path: string): Route | undefined {
  const [, first, name, ...rest] = path.split("/");
  if (first === "get" && rest.length > 0)
    return { method: "GET", opcode: Internal.GetByName, segments: [name, rest.join("/")] };
  const route = EVENT_ROUTES.get(first);
  return route && rest.length === 0 ? { ...route, segments: [name] } : undefined;
}

/** A form's type is what plain `curl -d` sends. */
const REGISTER_TYPES = /^application\/(?:json|x-www-form-urlencoded)\s*(?:;|$)/i;

function decodeSegment(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw new FreshetError("invalid_request", "the path holds a % that is not an escape; write it as %25");
  }
}

function frameOf({ opcode, segments }: Route, request: IncomingMessage, body: Buffer): Uint8Array {
  if (opcode === Opcode.Register && !REGISTER_TYPES.test(request.headers["content-type"] ?? "")) {
    throw new FreshetError("unsupported_media_type", "expected application/json", {
      status: 415,
      path: "/register",
    });
  }
  const names = segments?.map(decodeSegment);
  return opcode === Internal.GetByName
    ? requestFrame(opcode, encodeJson(names))
    : requestFrame(opcode!, body, Format.Json, names?.[0]);
}

function answer(
  commands: Commands,
  access: Access,
  route: Route,
  frame: Uint8Array,
  exchange: Exchange,
): void {
  const replies = commands.run({ access, isRoute: true }, frame);
  if (replies.isDeferred) exchange.keepNextWaiting();
  replies.needsSync ||= route.alwaysSyncs === true;
  exchange.holdReply(footprintOf(replies.bytes));
  commands.release(replies, () => {
    const { error, bytes, isReplay } = replies;
    const body = bytes.subarray(Frame.HeaderBytes);
    if (error === undefined)
      exchange.send(200, body, isReplay ? ["X-Beava-Idempotent-Replay", "1"] : undefined);
    else if (error instanceof MalformedEventError && route.segments === undefined) {
      // Here the whole body is one JSON document, wherever in it the fault lies.
      exchange.sendError(new FreshetError("invalid_json_body", error.message, { path: error.path }));
    } else exchange.send(error.status, body);
  });
}

/** Many independent requests in one: the body is request frames, and the reply is their reply frames. */
function answerFrames(commands: Commands, access: Access, body: Buffer, exchange: Exchange): void {
  const { response, connection } = exchange;
  response.writeHead(200, { "Content-Type": "application/octet-stream" });
  const session = new Session(
    commands,
    { access, isRoute: false },
    {
      write: (bytes, onSent) => response.write(bytes, onSent),
      setPaused() {},
      hold: (bytes) => exchange.holdReply(bytes),
      isCrowded: () => connection.all.isCrowded,
      end: () => response.end(),
    },
  );
  // The frames may be run bit by bit, and no later request may overtake them.
  exchange.keepNextWaiting();
  response.on("drain", () => session.resume());
  session.receive(body);
  session.endInput();
}

export function serveData(commands: Commands, exchange: Exchange): void {
  const { request } = exchange;
  const path = pathOf(request);
  const route = ROUTES.get(path) ?? routeWithSegments(path);
  if (route === undefined)
    return HEALTH_PATHS.includes(path) ? sendHealth(exchange, commands) : exchange.refuse(notFound(request));
  if (request.method !== route.method) return refuseMethod(exchange, route.method);
  const access = accessOf(request, commands.tokens);
  if (access === Access.None) return exchange.refuse(accessDenied(access, Access.Read));

  const bytesMax = commands.payloadBytesMax + (route.opcode === undefined ? Frame.HeaderBytes : 0);
  exchange.withBody(bytesMax, (body) => {
    if (route.opcode === undefined) return answerFrames(commands, access, body, exchange);
    let frame;
    try {
      frame = frameOf(route, request, body);
    } catch (error) {
      return exchange.refuse(error as FreshetError);
    }
    answer(commands, access, route, frame, exchange);
  });
}
