import type { Call } from "./batch.js";
import type { ConnectionSettings } from "./connection.js";

export interface Watched {
  oldestCall(): Call | undefined;
  /** Asks the server for a sign of life, and returns a function that gives up. */
  probe(onAlive: () => void): () => void;
  silent(forMs: number): void;
}

/** The share of `failoverMs` that passes before a quiet node is probed. The probe has the rest. */
const QUIET_SHARE = 1 / 3;

/**
 * Times a connection that is owed something: a server that has vanished closes nothing, and would hold up every
 * later call. Silence does not tell a frozen node from a slow call, and leaving a node costs the calls that cannot
 * be repeated, so a node is left early only if it ignores a probe as well.
 */
export class Watchdog {
  private heardAt = 0;
  /** When the server last answered a call or a probe. */
  private aliveAt = 0;
  private probing: { since: number; cancel: () => void } | undefined = undefined;
  private timer: ReturnType<typeof setTimeout> | undefined = undefined;

  constructor(
    private readonly settings: ConnectionSettings,
    private readonly watched: Watched,
  ) {}

  start(): void {
    this.stop();
    this.heard();
    const { silenceMsMax, failoverMs = Infinity } = this.settings;
    this.checkIn(Math.min(silenceMsMax, failoverMs * QUIET_SHARE));
  }

  heard(): void {
    this.aliveAt = this.heardAt = performance.now();
    this.endProbe();
  }

  stop(): void {
    clearTimeout(this.timer);
    this.endProbe();
  }

  private endProbe(): void {
    this.probing?.cancel();
    this.probing = undefined;
  }

  private checkIn(delayMs: number): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(this.check, Math.ceil(delayMs), performance.now() + delayMs);
  }

  private readonly check = (dueAt: number): void => {
    const { silenceMsMax, failoverMs = Infinity } = this.settings;
    const now = performance.now();
    const oldest = this.watched.oldestCall();
    const isPatient = oldest?.isSettled === false && oldest.timeoutMs > silenceMsMax;
    const leftMs = isPatient ? silenceMsMax : this.heardAt + silenceMsMax - now;
    if (leftMs <= 0) return this.watched.silent(silenceMsMax);

    const quietMs = failoverMs * QUIET_SHARE;
    if (this.probing === undefined) {
      if (now < this.aliveAt + quietMs) return this.checkIn(Math.min(leftMs, this.aliveAt + quietMs - now));
      this.probing = { since: now, cancel: this.watched.probe(this.onAlive) };
    } else if (now - dueAt > quietMs / 2) {
      // This process was the one that stood still, so the probe has not had its time.
      this.probing.since = now;
    }
    const probeLeftMs = this.probing.since + failoverMs - quietMs - now;
    if (probeLeftMs > 0) this.checkIn(Math.min(leftMs, probeLeftMs, quietMs));
    else this.watched.silent(failoverMs);
  };

  private readonly onAlive = (): void => {
    this.aliveAt = performance.now();
    this.endProbe();
  };
}
