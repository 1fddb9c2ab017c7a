import type { FreshetError } from "../../core/errors.js";
import * as commands from "../client/commands.js";
import { ConnectionError } from "../errors.js";
import type { Batch, Call } from "./batch.js";
import { Connection, type ConnectionOwner } from "./connection.js";
import type { Endpoint } from "./link.js";
import { wasDeclined } from "./refusals.js";
import type { Limits } from "./settings.js";

const BACKOFF_MS_MIN = 20;
const BACKOFF_MS_MAX = 1000;

/**
 * Gets batches to a server in order, over one connection after another. Given several nodes, it stays with one,
 * which is what keeps calls in order, and takes the next whenever a connection ends.
 */
export class Dispatcher implements ConnectionOwner {
  /** Batches that wait for a connection, or for room on it. */
  private waiting = new Set<Batch>();
  private connection: Connection | undefined = undefined;
  /** `greeting` while a new connection settles what must be known before the callers' frames go. */
  private phase: "new" | "greeting" | "ready" = "new";
  private backoff: ReturnType<typeof setTimeout> | undefined = undefined;
  /** The endpoint in use. Starting anywhere spreads clients that were given the same list. */
  private index: number;
  /** How many connections in a row have served no call. */
  private failures = 0;
  private hasReachedServer = false;
  private lastLoss: { address: string; cause: Error } | undefined = undefined;

  constructor(
    private readonly endpoints: readonly Endpoint[],
    private readonly limits: Limits,
  ) {
    this.index = Math.floor(Math.random() * endpoints.length);
  }

  get address(): string {
    return this.endpoints[this.index].address;
  }

  private get hasOtherNodes(): boolean {
    return this.endpoints.length > 1;
  }

  /** How many times in a row every endpoint has failed. */
  private get failedRounds(): number {
    return Math.floor(this.failures / this.endpoints.length);
  }

  add(batch: Batch, onSettled: () => void): void {
    batch.start(
      (timeoutMs) => this.expire(batch, timeoutMs),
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
    const connection = (this.connection ??= this.connect());
    if (this.phase === "new" && connection.room > 0) this.greet(connection);
    while (this.phase === "ready" && this.waiting.size > 0 && connection.room > 0) {
      connection.send(this.take(connection.room));
    }
  }

  private connect(): Connection {
    const { timeoutMs, failoverMs } = this.limits;
    // If every node seems frozen, it may be the network that is slow.
    const patience = this.failedRounds > 0 ? 2 : 1;
    const settings = {
      silenceMsMax: timeoutMs,
      failoverMs: this.hasOtherNodes ? failoverMs * patience : undefined,
    };
    return new Connection(this.endpoints[this.index], settings, this);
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
    const { token } = this.endpoints[this.index];
    // If the token is wrong, the server says so in its reply to each call that follows.
    if (token !== undefined) connection.ask(commands.auth, token).catch(() => {});
    const isRepeatedWrite = (call: Call) => !call.isSettled && call.maybeApplied && !call.isRead;
    const repeated = [...this.waiting].filter(({ calls }) => calls.some(isRepeatedWrite));
    this.phase = repeated.length > 0 || this.hasOtherNodes ? "greeting" : "ready";
    if (this.phase === "ready") return;

    // A frozen node accepts connections, so one must answer before it is trusted with what cannot be repeated.
    const answer =
      repeated.length > 0
        ? connection.ask(commands.pipeline, undefined)
        : connection.ask(commands.ping, undefined).then(() => undefined);
    void answer
      .catch((error: FreshetError) => {
        if (wasDeclined(error)) connection.lost(error, true);
      })
      .then((pipeline) => {
        if (this.connection !== connection) return;
        const isUnsafe = (call: Call) =>
          isRepeatedWrite(call) && !(pipeline && call.command.confirmRepeatable?.(pipeline, call.timeoutMs));
        for (const batch of repeated) batch.reject(this.lostError(), isUnsafe);
        this.phase = "ready";
        this.writable();
      });
  }

  lost(unanswered: Batch[], cause: Error, wasOpen: boolean): void {
    this.lastLoss = { address: this.address, cause };
    this.hasReachedServer ||= wasOpen || this.connection!.hasAnswered;
    const error = this.lostError();
    for (const batch of unanswered) {
      batch.reject(error, (call) => call.isOwn || (call.maybeApplied && !call.isRepeatable));
    }
    this.waiting = new Set([...unanswered.filter((batch) => !batch.isSettled), ...this.waiting]);
    // A server that was there is probably restarting. One that never was is probably a wrong address.
    if (!this.hasReachedServer && (this.failures + 1) % this.endpoints.length === 0) {
      for (const batch of this.waiting) batch.reject(this.unreachableError());
    }
    this.reconnect();
  }

  refused(unanswered: Batch[], error: FreshetError): void {
    const isGreeting = this.phase === "greeting";
    // One wrong URL among several should not fail the calls that happen to try it.
    if (isGreeting && this.hasOtherNodes && error instanceof ConnectionError) {
      return this.lost(unanswered, error, false);
    }
    this.hasReachedServer ||= this.connection!.hasAnswered;
    for (const batch of unanswered) batch.reject(error);
    if (isGreeting) {
      for (const batch of this.waiting) {
        batch.reject(error, (call) => !call.maybeApplied);
        batch.reject(this.lostError());
      }
    }
    this.reconnect();
  }

  private reconnect(): void {
    this.failures = this.connection!.hasServed ? 0 : this.failures + 1;
    this.index = (this.index + 1) % this.endpoints.length;
    this.connection = undefined;
    this.phase = "new";
    if (this.waiting.size === 0) return;
    const isRoundOver = this.failures % this.endpoints.length === 0;
    const ceilingMs = Math.min(BACKOFF_MS_MIN * 2 ** (isRoundOver ? this.failedRounds : 0), BACKOFF_MS_MAX);
    this.backoff = setTimeout(
      () => {
        this.backoff = undefined;
        this.writable();
      },
      ceilingMs * (0.5 + Math.random() / 2),
    );
  }

  private get cause(): string {
    const cause = this.lastLoss?.cause;
    // Failing on every address of a host gives an error with a code but no message.
    return cause?.message || ((cause as { code?: string })?.code ?? "no connection");
  }

  private unreachableError(): ConnectionError {
    const addresses = this.endpoints.map(({ address }) => address).join(" or ");
    return new ConnectionError(
      "unreachable",
      `cannot reach ${addresses}: ${this.cause}`,
      false,
      this.lastLoss?.cause,
    );
  }

  private lostError(): ConnectionError {
    const { address, cause } = this.lastLoss ?? { address: this.address };
    const message = `lost the connection to ${address} before its reply: ${this.cause}`;
    return new ConnectionError("connection_lost", message, true, cause);
  }

  private expire(batch: Batch, timeoutMs: number): void {
    const cause = this.connection?.hasServed ? undefined : this.lastLoss?.cause;
    const message = `${this.address} did not answer within ${timeoutMs} ms`;
    const isDue = (call: Call) => call.timeoutMs === timeoutMs;
    batch.reject(
      new ConnectionError("timeout", message, true, cause),
      (call) => isDue(call) && call.maybeApplied,
    );
    batch.reject(cause ? this.unreachableError() : new ConnectionError("timeout", message, false), isDue);
  }

  close(): void {
    clearTimeout(this.backoff);
    this.connection?.destroy();
    this.connection = undefined;
  }
}
