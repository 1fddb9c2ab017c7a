/** What the data and admin HTTP listeners share: who may call, and how a request finds its handler. */
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { FreshetError, quote } from "../core/errors.js";
import { Access, type Tokens } from "./access.js";
import { Exchange, http, HttpConnection, turnAway } from "./http-connection.js";
import { type Address, isLoopback, listen, type Listener, type ListenerOptions } from "./listener.js";

/** The request's path without its query and trailing slashes. */
export function pathOf({ url = "" }: IncomingMessage): string {
  let end = url.includes("?") ? url.indexOf("?") : url.length;
  while (end > 1 && url[end - 1] === "/") end--;
  return url.slice(0, end);
}

export const notFound = ({ url }: IncomingMessage): FreshetError =>
  new FreshetError("not_found", "there is no such route", { status: 404, path: url });

export function refuseMethod(exchange: Exchange, allowed: string): void {
  const { url, method } = exchange.request;
  const error = new FreshetError("method_not_allowed", `this route takes ${allowed}`, {
    status: 405,
    path: url,
    extra: { method },
  });
  exchange.refuse(error, ["Allow", allowed]);
}

/** From `Authorization: Bearer T`, or Basic with T as the password. */
export function accessOf({ headers }: IncomingMessage, tokens: Tokens): Access {
  if (!tokens.areRequired) return Access.All;
  const [, scheme, credential] = /^(bearer|basic) +(\S+)$/i.exec(headers.authorization ?? "") ?? [];
  if (scheme?.toLowerCase() !== "basic") return tokens.accessOf(credential);
  const pair = Buffer.from(credential, "base64").toString();
  return tokens.accessOf(pair.slice(pair.indexOf(":") + 1));
}

/** Names that no stranger's DNS can point at this machine. */
const OWN_HOST = /^(?:(?:[\w-]+\.)*localhost|\d+\.\d+\.\d+\.\d+|\[[\da-f:.]+\])(?::\d+)?$/i;

/** Keeps a web page from driving the server through a visitor's browser, directly or by DNS rebinding. */
function foreignPage({ headers }: IncomingMessage, isOpenOnLoopback: boolean): FreshetError | undefined {
  const { origin, host } = headers;
  if (origin !== undefined && origin !== `http://${host}` && origin !== `https://${host}`) {
    return new FreshetError("forbidden_origin", `requests from pages of ${quote(origin)} are refused`, {
      status: 403,
    });
  }
  if (!isOpenOnLoopback || host === undefined || OWN_HOST.test(host)) return undefined;
  const reason = `a local server with no token answers only to localhost or an IP address, not ${quote(host)}`;
  return new FreshetError("forbidden_host", reason, { status: 403 });
}

export interface HttpOptions extends ListenerOptions {
  name: "http" | "admin";
  tokens: Tokens;
  onRefusal?: (error: FreshetError) => void;
}

export async function listenHttp(
  handle: (exchange: Exchange) => void,
  address: Address,
  options: HttpOptions,
): Promise<Listener> {
  const { name, tls, connections, onRefusal = () => {} } = options;
  const { stallTimeoutMs } = connections.limits;
  const isOpenOnLoopback = !options.tokens.areRequired && isLoopback(address.host);
  const bySocket = new WeakMap<object, HttpConnection>();

  function accept(socket: Socket): void {
    const connection = new HttpConnection(socket, connections, onRefusal);
    bySocket.set(socket, connection);
    connections.add(name, connection);
  }

  function serve(request: IncomingMessage, response: ServerResponse, expectsContinue = false): void {
    const connection = bySocket.get(request.socket)!;
    if (connection.isLeaving) return turnAway(response);
    const exchange = new Exchange(request, response, connection);
    if (connection.isLeaving) return exchange.finish();
    exchange.expectsContinue = expectsContinue;
    const refusal = foreignPage(request, isOpenOnLoopback);
    if (refusal === undefined) handle(exchange);
    else exchange.refuse(refusal);
  }

  function refuseBadHttp({ code = "", message }: NodeJS.ErrnoException, socket: Socket): void {
    const connection = bySocket.get(socket);
    const hasStalled = code === "ERR_HTTP_REQUEST_TIMEOUT";
    if (connection === undefined || !(hasStalled || code.startsWith("HPE_"))) return void socket.destroy();
    if (connection.isLeaving) return;
    if (hasStalled) return connections.dropStalled(connection);
    const status = code === "HPE_HEADER_OVERFLOW" ? 431 : 400;
    const error = new FreshetError("http_protocol_error", message, { status });
    onRefusal(error);
    // The whole requests that came before the fault are still on their way to their handlers.
    setImmediate(() => connections.dismiss(connection, error));
  }

  const settings = {
    // Node's idle timeout would make a timer for each request; `connections` needs none.
    keepAliveTimeout: 0,
    headersTimeout: stallTimeoutMs,
    requestTimeout: stallTimeoutMs,
    connectionsCheckingInterval: connections.checkIntervalMs,
    requireHostHeader: false,
    keepAlive: true,
    keepAliveInitialDelay: 60_000,
  };
  const server = tls
    ? (await import("node:https")).createServer({ ...settings, ...tls, handshakeTimeout: stallTimeoutMs })
    : http.createServer(settings);
  // A client that closes its side after its last request still gets its replies. So does one whose replies
  // are queued when the server stops, which Node would take for idle.
  Object.assign(server, { httpAllowHalfOpen: true, allowHalfOpen: true, closeIdleConnections() {} });
  server.on(tls ? "secureConnection" : "connection", accept);
  server.on("request", serve);
  server.on("checkContinue", (request, response) => serve(request, response, true));
  server.on("clientError", refuseBadHttp);
  return listen(server, address, options);
}
