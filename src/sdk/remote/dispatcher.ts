import type { FreshetError } from "../../core/errors.js";
import * as commands from "../client/commands.js";
import { ConnectionError } from "../errors.js";
import type { Batch, Call } from "./batch.js";
import { Connection, type ConnectionOwner } from "./connection.js";
import type { Endpoint } from "./link.js";

const BACKOFF_MS_MIN = 20;
const BACKOFF_MS_MAX = 1000;

/** Gets batches to the server in order, over one connection after another. */
export class Dispatcher implements ConnectionOwner {
  /** Batches that wait for a connection, or for room on it. */
  private waiting = new Set<Batch>();
  private connection: Connection | undefined = undefined;
  /** `greeting` while a new connection settles what must be known before the callers' frames go. */
  private phase: "new" | "greeting" | "ready" = "new";
  private backoff: ReturnType<typeof setTimeout> | undefined = undefined;
  private failures = 0;
  private hasReachedServer = false;
  private lastCause: Error | undefined = undefined;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly timeoutMs: number,
  ) {}

  add(batch: Batch, onSettled: () => void): void {
    batch.start(
      (timeoutMs) => batch.reject(this.expired(batch, timeoutMs), (call) => call.timeoutMs === timeoutMs),
      () => {
        this.waiting.delete(batch);
        onSettled();
      },
    );
    this.waiting.add(batch);
    this.writable();
  }

  writable(): void {
    if (this.waiting.size === 0 || this.backoff !== undefined) return;
    const connection = (this.connection ??= new Connection(this.endpoint, this.timeoutMs, this));
    if (this.phase === "new" && connection.room > 0) this.greet(connection);
    while (this.phase === "ready" && this.waiting.size > 0 && connection.room > 0) {
      connection.send(this.take(connection.room));
    }
  }

  /** The oldest batches that fit in `room`, and at least one. */
  private take(room: number): Batch[] {
    const taken: Batch[] = [];
    for (const batch of this.waiting) {
      batch.dropSettled();
      room -= batch.frames.length;
      if (room < 0 && taken.length > 0) break;
      taken.push(batch);
      this.waiting.delete(batch);
    }
    return taken;
  }

  private greet(connection: Connection): void {
    const { token } = this.endpoint;
    // If the token is wrong, the server says so in its reply to each call that follows.
    if (token !== undefined) connection.ask(commands.auth, token).catch(() => {});
    const resent = [...this.waiting].filter((batch) => batch.sendCount > 0);
    const needsPipeline = resent.some(({ calls }) => calls.some((call) => call.command.confirmRepeatable));
    this.phase = needsPipeline ? "greeting" : "ready";
    if (!needsPipeline) return;
    void connection
      .ask(commands.pipeline, undefined)
      .catch(() => undefined)
      .then((pipeline) => {
        if (this.connection !== connection) return;
        const isUnsafe = ({ command, timeoutMs }: Call) =>
          command.confirmRepeatable !== undefined &&
          !(pipeline && command.confirmRepeatable(pipeline, timeoutMs));
        for (const batch of resent) batch.reject(this.lostError(), isUnsafe);
        this.phase = "ready";
        this.writable();
      });
  }

  lost(unanswered: Batch[], cause: Error, wasOpen: boolean): void {
    this.lastCause = cause;
    this.hasReachedServer ||= wasOpen || this.connection!.hasAnswered;
    for (const batch of unanswered) {
      if (batch.sendCount > 0) batch.reject(this.lostError(), (call) => !call.isRepeatable);
      else batch.reject(this.unreachableError(), (call) => call.timeoutMs === 0);
    }
    this.waiting = new Set([...unanswered.filter((batch) => !batch.isSettled), ...this.waiting]);
    // A server that was there is probably restarting. One that never was is probably a wrong address.
    if (!this.hasReachedServer) for (const batch of this.waiting) batch.reject(this.unreachableError());
    this.reconnect();
  }

  refused(unanswered: Batch[], error: FreshetError): void {
    this.hasReachedServer ||= this.connection!.hasAnswered;
    for (const batch of unanswered) batch.reject(error);
    this.reconnect();
  }

  private reconnect(): void {
    const wasWorking = this.phase === "ready" && this.connection!.hasAnswered;
    this.failures = wasWorking ? 0 : this.failures + 1;
    this.connection = undefined;
    this.phase = "new";
    if (this.waiting.size === 0) return;
    const ceilingMs = Math.min(BACKOFF_MS_MIN * 2 ** this.failures, BACKOFF_MS_MAX);
    this.backoff = setTimeout(
      () => {
        this.backoff = undefined;
        this.writable();
      },
      ceilingMs * (0.5 + Math.random() / 2),
    );
  }

  private get cause(): string {
    // Failing on every address of a host gives an error with a code but no message.
    return this.lastCause?.message || ((this.lastCause as { code?: string })?.code ?? "no connection");
  }

  private unreachableError(): ConnectionError {
    const message = `cannot reach ${this.endpoint.address}: ${this.cause}`;
    return new ConnectionError("unreachable", message, false, this.lastCause);
  }

  private lostError(): ConnectionError {
    const message = `lost the connection to ${this.endpoint.address} before its reply: ${this.cause}`;
    return new ConnectionError("connection_lost", message, true, this.lastCause);
  }

  private expired(batch: Batch, timeoutMs: number): ConnectionError {
    const isDown = this.lastCause !== undefined && this.connection?.hasAnswered !== true;
    if (isDown && batch.sendCount === 0) return this.unreachableError();
    const message = `${this.endpoint.address} did not answer within ${timeoutMs} ms`;
    return new ConnectionError("timeout", message, batch.sendCount > 0, isDown ? this.lastCause : undefined);
  }

  close(): void {
    clearTimeout(this.backoff);
    this.connection?.destroy();
    this.connection = undefined;
  }
}
