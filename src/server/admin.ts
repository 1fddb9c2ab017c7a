import { encodeJson } from "../codec/tree.js";
import { FreshetError } from "../core/errors.js";
import { Access, accessDenied, type Tokens } from "./access.js";
import type { Commands } from "./commands.js";
import type { Connections } from "./connections.js";
import type { Exchange } from "./http-connection.js";
import { accessOf, notFound, pathOf, refuseMethod } from "./http.js";

export const HEALTH_PATHS = ["/health", "/ready"];
export const ADMIN_PATHS = [...HEALTH_PATHS, "/registry", "/metrics"];

/** Answers `/health` and `/ready`, which need no token. `commands` is undefined during recovery. */
export function sendHealth(exchange: Exchange, commands: Commands | undefined): void {
  const { request } = exchange;
  if (request.method !== "GET") return refuseMethod(exchange, "GET");
  const readiness =
    commands === undefined ? "recovering" : (commands.database.store?.refusal?.code ?? "ready");
  const status = pathOf(request) === "/health" ? "ok" : readiness;
  exchange.send(status === "ok" || status === "ready" ? 200 : 503, encodeJson({ status }));
}

export async function serveAdmin(
  exchange: Exchange,
  commands: Commands | undefined,
  { tokens, connections }: { tokens: Tokens; connections: Connections },
): Promise<void> {
  const { request } = exchange;
  const path = pathOf(request);
  if (HEALTH_PATHS.includes(path)) return sendHealth(exchange, commands);
  if (!ADMIN_PATHS.includes(path)) return exchange.refuse(notFound(request));
  if (request.method !== "GET") return refuseMethod(exchange, "GET");
  const access = accessOf(request, tokens);
  if (!(access & Access.Read)) return exchange.refuse(accessDenied(access, Access.Read));
  if (commands === undefined)
    return exchange.refuse(new FreshetError("not_ready", "recovery is under way", { status: 503 }));
  const { version, registry } = commands.database.engine;
  if (path === "/registry")
    return exchange.send(200, encodeJson({ version, node_count: registry.plan.nodes.size }));
  const metrics = (await import("./metrics.js")).metricsOf(commands, connections);
  const text = Buffer.from(await metrics.metrics());
  exchange.holdReply(text.length);
  exchange.send(200, text, [], metrics.contentType);
}
