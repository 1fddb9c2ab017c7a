/** One connection to one broker, opened when it is needed and dropped at the first sign of trouble. */
import {
  AuthenticationError,
  Connection,
  type ConnectionOptions,
  protocolErrorsCodesById,
  ResponseError,
} from "@platformatic/kafka";
import { endOfTask } from "../turns.js";

export interface BrokerAddress {
  host: string;
  port: number;
}

export type Security = Pick<ConnectionOptions, "tls" | "sasl">;

/** A broker that takes longer is taken for frozen. Whatever was asked is safe to ask again. */
export const BROKER_TIMEOUT_MS = 3000;

export class KafkaError extends Error {
  /** The protocol's name for the error, or "NETWORK". */
  readonly code: string;
  /** Whether the broker cannot have acted on the request. */
  readonly isUnsent: boolean;

  constructor(code: string, message: string, isUnsent = false, cause?: unknown) {
    super(message, { cause });
    this.code = code;
    this.isUnsent = isUnsent;
  }
}

export const errorName = (errorCode: number): string =>
  protocolErrorsCodesById[errorCode] ?? `ERROR_${errorCode}`;

/** Throws if a part of a response carries an error. */
export function check({
  errorCode,
  errorMessage,
}: {
  errorCode: number;
  errorMessage?: string | null;
}): void {
  if (errorCode === 0) return;
  const name = errorName(errorCode);
  throw new KafkaError(name, `Kafka answered ${name}${errorMessage ? ` (${errorMessage})` : ""}`);
}

/** An error and what caused it, outermost first. */
export const causesOf = (error: unknown): Error[] =>
  error instanceof Error ? [error, ...causesOf(error.cause)] : [];

export class Link {
  readonly address: BrokerAddress;
  private readonly security: Security;
  private connection: Connection | undefined = undefined;
  /** What broke the connection, such as a TLS alert. The request under way hears only that it closed. */
  private breakage: Error | undefined = undefined;
  private isClosed = false;

  constructor(address: BrokerAddress, security: Security) {
    this.address = address;
    this.security = security;
  }

  /** Sends one request at a time. A response with errors in it is returned, since its other parts may be good. */
  async send<Response>(request: (connection: Connection) => Promise<Response>): Promise<Response> {
    let isUnsent = true;
    try {
      if (this.isClosed) throw new Error("the node is stopping");
      const connection = this.connection?.isConnected() ? this.connection : await this.connect();
      isUnsent = false;
      return await request(connection);
    } catch (error) {
      if (error instanceof ResponseError) return error.response as Response;
      const failure = isUnsent ? error : (this.breakage ?? error);
      this.reset();
      const { host, port } = this.address;
      const causes = causesOf(failure);
      const { message } = causes.find((cause) => cause instanceof AuthenticationError) ?? causes.at(-1)!;
      throw new KafkaError("NETWORK", `broker ${host}:${port}: ${message}`, isUnsent, failure);
    }
  }

  private async connect(): Promise<Connection> {
    this.reset();
    const { host, port } = this.address;
    const connection = (this.connection = new Connection("freshet", {
      ...this.security,
      // Brokers behind one address are told apart by name, which may not be an IP address.
      tlsServerName: /[a-z]/i.test(host) && !host.includes(":"),
      connectTimeout: BROKER_TIMEOUT_MS,
      requestTimeout: BROKER_TIMEOUT_MS,
    }));
    connection.on("error", (error: Error) => {
      if (this.connection === connection) this.breakage = error;
    });
    await connection.connect(host, port);
    return connection;
  }

  /** Fails the request under way. Closing politely could wait for ever on a frozen broker. */
  reset(): void {
    const { connection } = this;
    this.connection = this.breakage = undefined;
    connection?.socket?.destroy(new Error("the connection was given up"));
    void connection?.close();
  }

  close(): void {
    this.isClosed = true;
    this.reset();
  }
}

/** A link for one kind of request. Whatever is asked while one is under way goes out together in the next. */
export class Lane<Ask, Response> {
  readonly link: Link;
  private readonly request: (connection: Connection, asks: Ask[]) => Promise<Response>;
  private waiting: { asks: Ask[]; response: Promise<Response> } | undefined = undefined;
  private previous: Promise<unknown> = Promise.resolve();

  constructor(link: Link, request: (connection: Connection, asks: Ask[]) => Promise<Response>) {
    this.link = link;
    this.request = request;
  }

  /** The response to a request that holds `ask`, and that leaves after this call. */
  ask(ask: Ask): Promise<Response> {
    if (this.waiting === undefined) {
      const asks: Ask[] = [];
      this.waiting = { asks, response: this.send(asks, this.previous) };
      this.previous = this.waiting.response.then(
        () => undefined,
        (error: unknown) => error,
      );
    }
    this.waiting.asks.push(ask);
    return this.waiting.response;
  }

  private async send(asks: Ask[], previous: Promise<unknown>): Promise<Response> {
    const queuedAt = performance.now();
    const failure = await previous;
    const hasQueued = performance.now() - queuedAt > BROKER_TIMEOUT_MS / 10;
    // Those who got the previous response ask again meanwhile.
    await endOfTask();
    this.waiting = undefined;
    // Behind a request that failed slowly, they had better look for another broker than wait as long again.
    if (failure instanceof Error && hasQueued) throw new KafkaError("NETWORK", failure.message, true);
    return this.link.send((connection) => this.request(connection, asks));
  }
}
