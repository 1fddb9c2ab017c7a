/** The HTTP data routes. Each turns its request into a frame for the command table. */
import type { IncomingMessage, ServerResponse } from "node:http";
import { Format, Frame, Opcode } from "../codec/frame.js";
import { encodeJson } from "../codec/tree.js";
import { FreshetError } from "../core/errors.js";
import { Internal, requestFrame } from "../engine/command.js";
import { MalformedEventError } from "../engine/push-errors.js";
import { Access, accessDenied } from "./access.js";
import { sendHealth } from "./admin.js";
import type { Commands } from "./commands.js";
import { accessOf, notFound, pathOf, refuseMethod, send, sendError } from "./http.js";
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

const ROUTES = new Map<string, Route>([
  ["/ping", post(Opcode.Ping)],
  ["/register", post(Opcode.Register)],
  ["/push", post(Opcode.Push)],
  ["/push-sync", post(Opcode.PushSync)],
  ["/push-batch", post(Opcode.PushBatch)],
  ["/get", post(Opcode.Get)],
  ["/batch_get", post(Opcode.BatchGet)],
  ["/reset", post(Opcode.Reset)],
  ["/erase", post(Opcode.Erase)],
  ["/snapshot", post(Opcode.Snapshot)],
  ["/frames", post()],
  ["/pipeline", { method: "GET", opcode: Opcode.Pipeline }],
]);

const EVENT_ROUTES = new Map<string, Route>([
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
  response: ServerResponse,
): void {
  const replies = commands.run({ access, isRoute: true }, frame);
  const isPush =
    route.opcode === Opcode.Push || route.opcode === Opcode.PushSync || route.opcode === Internal.PushFields;
  const isReplay = isPush && commands.database.engine.pushes.duplicateOf !== 0;
  replies.needsSync ||= route.alwaysSyncs === true;
  commands.release(replies, () => {
    const { error, bytes } = replies;
    const body = bytes.subarray(Frame.HeaderBytes);
    if (error === undefined)
      send(response, 200, body, isReplay ? ["X-Beava-Idempotent-Replay", "1"] : undefined);
    else if (error instanceof MalformedEventError && route.segments === undefined) {
      // Here the whole body is one JSON document, wherever in it the fault lies.
      sendError(response, new FreshetError("invalid_json_body", error.message, { path: error.path }));
    } else send(response, error.status, body);
  });
}

/** Many independent requests in one: the body is request frames, and the reply is their reply frames. */
function answerFrames(commands: Commands, access: Access, body: Buffer, response: ServerResponse): void {
  response.writeHead(200, { "Content-Type": "application/octet-stream" });
  const session = new Session(
    commands,
    { access, isRoute: false },
    { write: (bytes) => response.write(bytes), setPaused() {}, end: () => response.end() },
  );
  response.on("drain", () => session.resume());
  session.receive(body);
  session.endInput();
}

function readBody(
  request: IncomingMessage,
  bytesMax: number,
  done: (body: Buffer | undefined) => void,
): void {
  if (Number(request.headers["content-length"]) > bytesMax) return done(undefined);
  const chunks: Buffer[] = [];
  let size = 0;
  request.on("data", (chunk: Buffer) => {
    if (size > bytesMax) return;
    if ((size += chunk.length) > bytesMax) done(undefined);
    else chunks.push(chunk);
  });
  request.on("end", () => {
    if (size <= bytesMax) done(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks));
  });
}

export function serveData(commands: Commands, request: IncomingMessage, response: ServerResponse): void {
  const refuse = (error: FreshetError) => {
    commands.traffic.noteRefusal(error);
    sendError(response, error);
  };
  const path = pathOf(request);
  if (path === "/health" || path === "/ready") return sendHealth(request, response, commands);
  const route = ROUTES.get(path) ?? routeWithSegments(path);
  if (route === undefined) return refuse(notFound(request));
  if (request.method !== route.method) return refuseMethod(request, response, route.method);
  const access = accessOf(request, commands.tokens);
  if (access === Access.None) return refuse(accessDenied(access, Access.Read));

  const bytesMax = commands.payloadBytesMax + (route.opcode === undefined ? Frame.HeaderBytes : 0);
  readBody(request, bytesMax, (body) => {
    if (body === undefined)
      return refuse(new FreshetError("body_too_large", `a body may have ${bytesMax} bytes`, { status: 413 }));
    if (route.opcode === undefined) return answerFrames(commands, access, body, response);
    let frame;
    try {
      frame = frameOf(route, request, body);
    } catch (error) {
      return refuse(error as FreshetError);
    }
    answer(commands, access, route, frame, response);
  });
}
