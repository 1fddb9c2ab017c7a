/** Frames over `POST /frames`, with nothing but `fetch`. */
import { Sink } from "../../codec/sink.js";
import type { FreshetError } from "../../core/errors.js";
import { errorOf, type ErrorReply, parseReply } from "../client/replies.js";
import { ConnectionError } from "../errors.js";
import type { Endpoint, Link, LinkListener } from "./link.js";
import { tokenOf } from "./settings.js";

export function httpEndpoint(url: URL, bodyBytesMax: number): Endpoint {
  const address = url.origin + url.pathname.replace(/\/+$/, "");
  const token = tokenOf(url);
  const headers = {
    "content-type": "application/octet-stream",
    ...(token && { authorization: `Bearer ${token}` }),
  };
  return {
    address,
    dial: (listener) => new HttpLink(address, headers, bodyBytesMax, listener),
    defer: (flush) => queueMicrotask(flush),
  };
}

/** Has one request under way at a time, which keeps calls in order; the calls made meanwhile go next. */
class HttpLink implements Link {
  room: number;
  private aborter = new AbortController();

  constructor(
    private readonly address: string,
    private readonly headers: Record<string, string>,
    private readonly bodyBytesMax: number,
    private readonly listener: LinkListener,
  ) {
    this.room = bodyBytesMax;
  }

  send(frames: Uint8Array[]): void {
    this.room = 0;
    const body = new Sink(frames.reduce((size, { length }) => size + length, 0));
    for (const bytes of frames) body.append(bytes);
    void this.post(body.bytes);
  }

  private async post(body: Uint8Array): Promise<void> {
    const { listener, headers } = this;
    // `fetch` lets go of its listener on a signal only when the request is collected, so each has its own.
    const { signal } = (this.aborter = new AbortController());
    let response: Response;
    let reply: Uint8Array;
    try {
      response = await fetch(`${this.address}/frames`, {
        method: "POST",
        headers,
        body,
        signal,
        redirect: "manual",
      });
      reply = new Uint8Array(await response.arrayBuffer());
    } catch (error) {
      if (!signal.aborted) this.failed(((error as Error).cause ?? error) as NetworkError);
      return;
    }
    if (signal.aborted) return;
    if (response.status !== 200) return this.rejected(response.status, reply);
    listener.received(reply);
    listener.exhausted();
    this.room = this.bodyBytesMax;
    listener.writable();
  }

  private failed(cause: NetworkError): void {
    if (cause.name === "HTTPParserError") {
      const message = `${this.address} does not speak HTTP; is it the TCP port?`;
      this.listener.refused(new ConnectionError("unexpected_reply", message, true, cause));
    } else this.listener.lost(cause, !BEFORE_SENDING.test(`${cause.syscall} ${cause.code}`));
  }

  private rejected(status: number, body: Uint8Array): void {
    const error = codedError(body, status);
    if (error !== undefined) return this.listener.refused(error);
    // A proxy answers so for a server that is down, whether or not it passed the request on first.
    if (status >= 500) return this.listener.lost(new Error(`HTTP status ${status}`), true);
    const message = `${this.address} answered with HTTP status ${status}, and not as Freshet would`;
    this.listener.refused(new ConnectionError("unexpected_reply", message, true));
  }

  destroy(): void {
    this.aborter.abort();
  }
}

type NetworkError = Error & { code?: string; syscall?: string };

/** The failures of a look-up, a connection or a certificate check, as Node reports them. */
const BEFORE_SENDING = /^(getaddrinfo|connect) |ECONNREFUSED|CONNECT_TIMEOUT|CERT|UNABLE_TO_VERIFY/;

function codedError(body: Uint8Array, status: number): FreshetError | undefined {
  try {
    const reply = parseReply<ErrorReply>(body);
    return typeof reply.error.code === "string" ? errorOf(reply, status) : undefined;
  } catch {
    return undefined;
  }
}
