import type { FreshetError } from "../../core/errors.js";

/** Carries frames to a server and its replies back, in order. */
export interface Link {
  /** How many bytes it would take now. Zero while it is connecting or backed up. */
  readonly room: number;
  send(frames: Uint8Array[]): void;
  /** Ends the link at once. */
  destroy(): void;
}

export interface LinkListener {
  /** The link has room again. */
  writable(): void;
  /** The next bytes of the replies, cut anywhere. */
  received(bytes: Uint8Array): void;
  /** Every reply to what was sent should have arrived. */
  exhausted(): void;
  /** The link is gone. `wasOpen` is false only if it is certain that no byte reached the server. */
  lost(cause: Error, wasOpen: boolean): void;
  /** The link is gone, and this is the answer to all that was sent on it and is unanswered. */
  refused(error: FreshetError): void;
}

/** Where and how to reach a server. */
export interface Endpoint {
  /** For messages; it holds no credentials. */
  readonly address: string;
  /** A token to present as the first frame of each connection. */
  readonly token?: string;
  dial(listener: LinkListener): Link;
  /** Runs `flush` once the calls that belong together have been made. */
  defer(flush: () => void): void;
}
