import { encodeJson } from "../codec/tree.js";
import { Access, accessDenied, notReady } from "./access.js";
import type { Commands } from "./commands.js";
import type { ConsoleSettings } from "./console/context.js";
import type { Exchange } from "./http-connection.js";
import { accessOf, notFound, pathOf, refuseMethod } from "./http.js";

export const HEALTH_PATHS = ["/health", "/ready"];
export const ADMIN_PATHS = [...HEALTH_PATHS, "/registry", "/metrics"];
const CONSOLE_PATH = /^\/(?:$|assets\/|api\/)/;

/** Answers `/health` and `/ready`, which need no token. `commands` is undefined during recovery. */
export function sendHealth(exchange: Exchange, commands: Commands | undefined): void {
  const { request } = exchange;
  if (request.method !== "GET") return refuseMethod(exchange, "GET");
  const readiness =
    commands === undefined
      ? "recovering"
      : ((commands.node ?? commands.database.store)?.refusal?.code ?? "ready");
  const status = pathOf(request) === "/health" ? "ok" : readiness;
  exchange.send(status === "ok" || status === "ready" ? 200 : 503, encodeJson({ status }));
}

export async function serveAdmin(
  exchange: Exchange,
  commands: Commands | undefined,
  settings: ConsoleSettings,
): Promise<void> {
  const { tokens, connections } = settings;
  const { request } = exchange;
  const path = pathOf(request);
  if (HEALTH_PATHS.includes(path)) return sendHealth(exchange, commands);
  if (CONSOLE_PATH.test(path))
    return (await import("./console/serve.js")).serveConsole(exchange, commands, settings);
  if (!ADMIN_PATHS.includes(path)) return exchange.refuse(notFound(request));
  if (request.method !== "GET") return refuseMethod(exchange, "GET");
  const access = accessOf(request, tokens);
  if (!(access & Access.Read)) return exchange.refuse(accessDenied(access, Access.Read));
  if (commands === undefined) return exchange.refuse(notReady());
  const { version, registry } = commands.database.engine;
  if (path === "/registry")
    return exchange.send(200, encodeJson({ version, node_count: registry.plan.nodes.size }));
  const metrics = (await import("./metrics.js")).metricsOf(commands, connections);
  const text = Buffer.from(await metrics.metrics());
  exchange.holdReply(text.length);
  exchange.send(200, text, [], metrics.contentType);
}
