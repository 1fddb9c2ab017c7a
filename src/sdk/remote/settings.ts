import { Frame } from "../../codec/frame.js";
import { describe } from "../authoring/options.js";

export interface Limits {
  /** The deadline of every call, counted from the end of the tick that made it. 10,000 unless given. */
  timeoutMs: number;
  /** With several URLs, how long a node may show no sign of life before the next is tried. 1,200 unless given. */
  failoverMs: number;
  /** With this many calls unanswered, a new one is refused as `overloaded`. 250,000 unless given. */
  pendingCallsMax: number;
  /** The same for the bytes of their requests. 64 MiB unless given. */
  pendingBytesMax: number;
  /** The largest request. It must not exceed the server's limit, which is 4 MiB unless changed. */
  frameBytesMax: number;
}

export interface ConnectOptions extends Partial<Limits> {
  /** The server's access token. It can also be the URL's password, as in `tls://:TOKEN@host`. */
  token?: string | undefined;
  /** For `tls://`, the PEM certificates to trust instead of the usual authorities. */
  ca?: string | undefined;
}

/** The token in a URL. One that a header cannot carry is refused here, since `fetch` would quote it. */
export function tokenOf(url: URL): string | undefined {
  if (url.password === "") return undefined;
  const token = decodeURIComponent(url.password);
  if (/^[!-~]+$/.test(token)) return token;
  throw new TypeError("a token is printable ASCII, with no spaces or line ends");
}

export const DEFAULT_LIMITS: Limits = {
  timeoutMs: 10_000,
  failoverMs: 1200,
  pendingCallsMax: 250_000,
  pendingBytesMax: 64 * 1024 * 1024,
  frameBytesMax: Frame.PayloadBytesMax,
};

/** The longest delay that `setTimeout` takes. */
const LIMIT_MAX = 2 ** 31 - 1;

export function checkLimit(name: string, limit: number): number {
  if (typeof limit === "number" && limit > 0 && limit <= LIMIT_MAX) return limit;
  throw new RangeError(`${name} must be above 0 and at most ${LIMIT_MAX}; got ${describe(limit)}`);
}
