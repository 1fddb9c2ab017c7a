/** What the data and admin HTTP listeners share: connections, who may call, and JSON replies. */
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { BlockList, isIP } from "node:net";
import type { Duplex } from "node:stream";
import { encodeJson } from "../codec/tree.js";
import { FreshetError, quote } from "../core/errors.js";
import type { Access, Tokens } from "./access.js";
import { errorBody } from "./errors.js";
import { type Address, listen, type Listener, type ListenerOptions } from "./listener.js";

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet("127.0.0.0", 8);
LOOPBACK.addAddress("::1", "ipv6");

export const isLoopback = (ip: string): boolean => LOOPBACK.check(ip, isIP(ip) === 6 ? "ipv6" : "ipv4");

export function send(
  response: ServerResponse,
  status: number,
  body: Uint8Array,
  headers: string[] = [],
): void {
  response.writeHead(status, [
    "Content-Type",
    "application/json",
    "Content-Length",
    String(body.length),
    ...headers,
  ]);
  response.end(body);
}

export function sendError(response: ServerResponse, error: FreshetError, headers: string[] = []): void {
  if (error.status === 401) headers = [...headers, "WWW-Authenticate", 'Bearer realm="freshet"'];
  const version = error.status === 415 ? 0 : undefined;
  send(response, error.status, encodeJson(errorBody(error, { version })), headers);
}

/** The request's path without its query and trailing slashes. */
export function pathOf({ url = "" }: IncomingMessage): string {
  let end = url.includes("?") ? url.indexOf("?") : url.length;
  while (end > 1 && url[end - 1] === "/") end--;
  return url.slice(0, end);
}

export const notFound = ({ url }: IncomingMessage): FreshetError =>
  new FreshetError("not_found", "there is no such route", { status: 404, path: url });

export function refuseMethod(
  { url, method }: IncomingMessage,
  response: ServerResponse,
  allowed: string,
): void {
  const error = new FreshetError("method_not_allowed", `this route takes ${allowed}`, {
    status: 405,
    path: url,
    extra: { method },
  });
  sendError(response, error, ["Allow", allowed]);
}

/** From `Authorization: Bearer T`, or Basic with T as the password. */
export function accessOf({ headers }: IncomingMessage, tokens: Tokens): Access {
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

function refuseBadHttp(error: NodeJS.ErrnoException, socket: Duplex): void {
  if (!socket.writable || error.code === "ECONNRESET") return void socket.destroy();
  const statuses: Record<string, string> = {
    HPE_HEADER_OVERFLOW: "431 Request Header Fields Too Large",
    ERR_HTTP_REQUEST_TIMEOUT: "408 Request Timeout",
  };
  const body = JSON.stringify(errorBody(new FreshetError("http_protocol_error", error.message)));
  const head = `HTTP/1.1 ${statuses[error.code ?? ""] ?? "400 Bad Request"}\r\nConnection: close\r\nContent-Type: application/json`;
  socket.end(`${head}\r\nContent-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`, () => socket.destroy());
}

export async function listenHttp(
  handle: (request: IncomingMessage, response: ServerResponse) => void,
  address: Address,
  options: ListenerOptions & { tokens: Tokens },
): Promise<Listener> {
  const { tls, idleTimeoutMs, stallTimeoutMs } = options;
  const isOpenOnLoopback = !options.tokens.areRequired && isLoopback(address.host);
  const guarded = (request: IncomingMessage, response: ServerResponse) => {
    const refusal = foreignPage(request, isOpenOnLoopback);
    if (refusal === undefined) handle(request, response);
    else sendError(response, refusal);
  };
  const settings = {
    keepAliveTimeout: idleTimeoutMs,
    headersTimeout: stallTimeoutMs,
    requestTimeout: stallTimeoutMs,
    connectionsCheckingInterval: Math.ceil(Math.min(1000, stallTimeoutMs / 4)),
    requireHostHeader: false,
  };
  const server = tls
    ? (await import("node:https")).createServer(
        { ...settings, ...tls, handshakeTimeout: stallTimeoutMs },
        guarded,
      )
    : createServer(settings, guarded);
  // A client that closes its side after its last request still gets its replies.
  Object.assign(server, { httpAllowHalfOpen: true, timeout: stallTimeoutMs });
  server.on("clientError", refuseBadHttp);
  let timer: NodeJS.Timeout | undefined;
  return listen(server, address, {
    max: options.connectionsMax,
    drain: () => (timer = setInterval(() => server.closeIdleConnections(), 10)),
    destroy() {
      clearInterval(timer);
      server.closeAllConnections();
    },
  });
}
