/** One HTTP client. Its requests run in the order they came, and only while it keeps reading the replies. */
import type { IncomingMessage, ServerResponse } from "node:http";
import { encodeJson } from "../codec/tree.js";
import { FreshetError } from "../core/errors.js";
import { Connection, type Connections, Wait } from "./connections.js";
import { errorBody } from "./errors.js";
import { CHUNK_OVERHEAD_BYTES } from "./session.js";

/** An import would evaluate every export, and so load a WebSocket client: an eighth of the time to start. */
export const http = process.getBuiltinModule("node:http");

/** With more than this in replies unsent, the connection's next request waits. */
const UNSENT_BYTES_MAX = 1 << 20;
/** Roughly what Node's objects for one request and its reply take. */
const EXCHANGE_BYTES = 2048;
/** Node sends a text body in one piece with the head, which is quicker for a small one than a second buffer. */
const TEXT_BODY_BYTES_MAX = 4096;

const JSON_TYPE = "application/json";
const NO_HEADERS: string[] = [];
const CLOSING = new FreshetError(
  "connection_closing",
  "this connection is closing; the request was not run",
  { status: 503 },
);

/** Answers a request that came after its connection's dismissal. Node stops reading when many such pile up. */
export function turnAway(response: ServerResponse): void {
  response.statusCode = CLOSING.status;
  response.setHeader("Content-Type", JSON_TYPE).end(encodeJson(errorBody(CLOSING)));
}

/** A request and its reply. */
export class Exchange {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly connection: HttpConnection;
  /** Whether the client is waiting to be told to send its body. */
  expectsContinue = false;
  /** Answers the request. It is set once the body is whole. */
  run: (() => void) | undefined = undefined;
  private chunks: Buffer[] = [];
  private heldBytes = 0;
  private unsentBytes = 0;
  private isOver = false;

  constructor(request: IncomingMessage, response: ServerResponse, connection: HttpConnection) {
    this.request = request;
    this.response = response;
    this.connection = connection;
    connection.unanswered++;
    // Node's own listener may close the socket, and a farewell has to be written before that.
    response.prependListener("finish", () => this.finish());
    this.hold(EXCHANGE_BYTES);
  }

  /** Calls `answer` when the body is whole and this request's turn has come. */
  withBody(bytesMax: number, answer: (body: Buffer) => void): void {
    const { request, connection } = this;
    const declared = Number(request.headers["content-length"]);
    const refuse = () =>
      this.refuse(new FreshetError("body_too_large", `a body may have ${bytesMax} bytes`, { status: 413 }));
    if (declared > bytesMax) return refuse();
    if (this.expectsContinue) this.response.writeContinue();
    let size = 0;
    const settle = (run: () => void) => {
      this.run ??= run;
      connection.runSoon();
    };
    const run = () => {
      const { chunks } = this;
      this.chunks = [];
      answer(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks));
    };
    connection.queue.push(this);
    request.on("data", (chunk: Buffer) => {
      if (this.run !== undefined) return;
      if ((size += chunk.length) > bytesMax) return settle(refuse);
      this.chunks.push(chunk);
      this.hold(chunk.length + CHUNK_OVERHEAD_BYTES);
      if (size === declared) settle(run);
    });
    if (!(declared > 0)) request.on("end", () => settle(run));
  }

  send(status: number, body: Uint8Array, headers = NO_HEADERS, type = JSON_TYPE): void {
    const { response } = this;
    const { buffer, byteOffset, length } = body;
    response.writeHead(status, ["Content-Type", type, "Content-Length", String(length), ...headers]);
    if (length > TEXT_BODY_BYTES_MAX) return void response.end(body);
    // `end(text)` would follow the text with an empty chunk, and two chunks take a slower way to the socket.
    response.write(Buffer.from(buffer, byteOffset, length).toString("latin1"), "latin1");
    response.socket?.uncork();
    response.end();
  }

  refuse(error: FreshetError, headers = NO_HEADERS): void {
    this.connection.onRefusal(error);
    this.sendError(error, headers);
  }

  /** Like `refuse`, for an error that has been counted already. */
  sendError(error: FreshetError, headers = NO_HEADERS): void {
    if (error.status === 401) headers = [...headers, "WWW-Authenticate", 'Bearer realm="freshet"'];
    const version = error.status === 415 ? 0 : undefined;
    this.send(error.status, encodeJson(errorBody(error, { version })), headers);
  }

  /** Answers with `error` in place of running. */
  abandon(error: FreshetError): void {
    this.run = () => {};
    this.chunks = [];
    this.sendError(error);
  }

  /** Keeps the connection's next request from running until this reply has left. */
  keepNextWaiting(): void {
    this.unsentBytes += UNSENT_BYTES_MAX + 1;
    this.connection.unsentBytes += UNSENT_BYTES_MAX + 1;
  }

  /** Notes reply bytes that have been made and not yet sent; or, if negative, that they have left. */
  holdReply(bytes: number): void {
    if (this.isOver) return;
    this.unsentBytes += bytes;
    this.connection.unsentBytes += bytes;
    this.hold(bytes);
  }

  /** The reply has left, or there will be none. */
  finish(): void {
    if (this.isOver) return;
    const { connection } = this;
    this.isOver = true;
    this.chunks = [];
    this.hold(-this.heldBytes);
    connection.unsentBytes -= this.unsentBytes;
    connection.unanswered--;
    connection.runQueue();
  }

  private hold(bytes: number): void {
    this.heldBytes += bytes;
    this.connection.all.hold(this.connection, bytes);
  }
}

/** Connections with a request to run at the end of this turn of the event loop. */
const due: HttpConnection[] = [];

function runDue(): void {
  for (const connection of due.splice(0)) connection.runQueue();
}

export class HttpConnection extends Connection {
  /** The requests that have not been run. */
  readonly queue: Exchange[] = [];
  readonly onRefusal: (error: FreshetError) => void;
  unanswered = 0;
  unsentBytes = 0;
  private farewell: FreshetError | undefined = undefined;
  private isRunning = false;

  constructor(socket: Connection["socket"], all: Connections, onRefusal: (error: FreshetError) => void) {
    super(socket, all);
    this.onRefusal = onRefusal;
  }

  /** Node's own request timeout watches a request that is still arriving. */
  get wait(): Wait {
    if (this.socket.writableLength > 0) return Wait.OnClient;
    return this.unanswered > 0 ? Wait.OnServer : Wait.Idle;
  }

  /**
   * Waits until the other sockets have been read. The engine then runs their requests back to back, with its code
   * in the processor's cache (the `http` benchmark). A client that pipelines does not wait: only replies that pile
   * up make Node stop reading from it.
   */
  runSoon(): void {
    if (this.unanswered > 1) this.runQueue();
    else if (due.push(this) === 1) setImmediate(runDue);
  }

  runQueue(): void {
    if (this.isRunning) return;
    const { queue, socket } = this;
    this.isRunning = true;
    while (queue[0]?.run !== undefined && this.unsentBytes <= UNSENT_BYTES_MAX) queue.shift()!.run!();
    this.isRunning = false;
    if (!this.isLeaving || this.unanswered > 0 || !socket.writable) return;
    // Only now is it this error's turn. Any sooner, the client would take it for an earlier request's reply.
    if (this.farewell === undefined) socket.end();
    else socket.end(rawReply(this.farewell));
  }

  leave(error?: FreshetError): void {
    const isIdle = this.unanswered === 0;
    if (this.queue.length === 0) this.farewell ??= error;
    for (const exchange of this.queue.splice(0)) exchange.abandon(error ?? CLOSING);
    // A pool does not watch its idle connections, so it would never close its side.
    if (isIdle && this.farewell === undefined) this.socket.destroySoon();
    else this.runQueue();
  }
}

function rawReply(error: FreshetError): string {
  const body = JSON.stringify(errorBody(error));
  const head = [
    `HTTP/1.1 ${error.status} ${http.STATUS_CODES[error.status]}`,
    "Connection: close",
    `Content-Type: ${JSON_TYPE}`,
    `Content-Length: ${Buffer.byteLength(body)}`,
  ];
  return `${head.join("\r\n")}\r\n\r\n${body}`;
}
