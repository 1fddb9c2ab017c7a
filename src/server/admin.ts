import type { IncomingMessage, ServerResponse } from "node:http";
import { encodeJson } from "../codec/tree.js";
import { FreshetError } from "../core/errors.js";
import { Access, accessDenied, type Tokens } from "./access.js";
import type { Commands } from "./commands.js";
import { accessOf, notFound, pathOf, refuseMethod, send, sendError } from "./http.js";

/** Answers `/health` and `/ready`, which need no token. `commands` is undefined during recovery. */
export function sendHealth(
  request: IncomingMessage,
  response: ServerResponse,
  commands: Commands | undefined,
): void {
  if (request.method !== "GET") return refuseMethod(request, response, "GET");
  const readiness =
    commands === undefined ? "recovering" : (commands.database.store?.refusal?.code ?? "ready");
  const status = pathOf(request) === "/health" ? "ok" : readiness;
  send(response, status === "ok" || status === "ready" ? 200 : 503, encodeJson({ status }));
}

export async function serveAdmin(
  commands: Commands | undefined,
  tokens: Tokens,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const path = pathOf(request);
  if (path === "/health" || path === "/ready") return sendHealth(request, response, commands);
  if (path !== "/registry" && path !== "/metrics") return sendError(response, notFound(request));
  if (request.method !== "GET") return refuseMethod(request, response, "GET");
  const access = accessOf(request, tokens);
  if (!(access & Access.Read)) return sendError(response, accessDenied(access, Access.Read));
  if (commands === undefined)
    return sendError(response, new FreshetError("not_ready", "recovery is under way", { status: 503 }));
  const { version, registry } = commands.database.engine;
  if (path === "/registry")
    return send(response, 200, encodeJson({ version, node_count: registry.plan.nodes.size }));
  const metrics = (await import("./metrics.js")).metricsOf(commands);
  const text = await metrics.metrics();
  response.writeHead(200, { "Content-Type": metrics.contentType }).end(text);
}
