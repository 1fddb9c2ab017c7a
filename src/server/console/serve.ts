/**
 * The console's routes on the admin listener. The page's files hold no data and need no token.
 *
 * Every other request is a POST, to which a browser always adds `Origin`. The listener refuses a foreign one, and
 * a foreign `Host`, before anything gets here.
 */
import { JsonReader } from "../../codec/json-reader.js";
import { encodeJson, readDocument } from "../../codec/tree.js";
import { FreshetError } from "../../core/errors.js";
import { accessDenied, notReady } from "../access.js";
import type { Commands } from "../commands.js";
import type { Exchange } from "../http-connection.js";
import { accessOf, notFound, pathOf, refuseMethod } from "../http.js";
import type { ConsoleSettings } from "./context.js";
import { ENDPOINTS } from "./endpoints.js";
import { fileAt } from "./files.js";

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // With no policy allowed, the browser refuses every way of turning a string into markup or code.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join("; ");

const HEADERS = Object.entries({
  "Content-Security-Policy": POLICY,
  "X-Content-Type-Options": "nosniff",
  "Cross-Origin-Resource-Policy": "same-origin",
  "Referrer-Policy": "same-origin",
}).flat();

function send(exchange: Exchange, bytes: Uint8Array, headers: string[], type?: string): void {
  exchange.holdReply(bytes.length);
  exchange.send(200, bytes, [...HEADERS, ...headers], type);
}

async function sendFile(exchange: Exchange): Promise<void> {
  const { request } = exchange;
  const file = await fileAt(pathOf(request));
  if (file === undefined) return exchange.refuse(notFound(request));
  if (request.method !== "GET") return refuseMethod(exchange, "GET");
  send(exchange, file.bytes, ["Cache-Control", file.cacheControl], file.type);
}

export async function serveConsole(
  exchange: Exchange,
  commands: Commands | undefined,
  settings: ConsoleSettings,
): Promise<void> {
  const { request } = exchange;
  const endpoint = ENDPOINTS.get(pathOf(request));
  if (endpoint === undefined) return sendFile(exchange);
  if (request.method !== "POST") return refuseMethod(exchange, "POST");
  const access = accessOf(request, settings.tokens);
  if (!(access & endpoint.needs)) return exchange.refuse(accessDenied(access, endpoint.needs));
  if (commands === undefined) return exchange.refuse(notReady());

  const body = await new Promise<Buffer>((resolve) => exchange.withBody(commands.payloadBytesMax, resolve));
  const startMs = performance.now();
  try {
    const document = readDocument(new JsonReader().reset(body));
    const answer = await endpoint.answer({ ...settings, commands, access }, document);
    const reply = answer instanceof Uint8Array ? answer : encodeJson(answer);
    // The page asks less often for what takes longer.
    const timing = `answer;dur=${(performance.now() - startMs).toFixed(2)}`;
    send(exchange, reply, ["Cache-Control", "no-store", "Server-Timing", timing]);
  } catch (error) {
    if (!(error instanceof FreshetError)) throw error;
    exchange.refuse(error);
  }
}
