import type { App } from "./app.js";
import { connectBy, FETCH_SCHEMES } from "./remote/connect.js";
import type { ConnectOptions } from "./remote/settings.js";
import { tcpEndpoint } from "./remote/tcp-link.js";

export * from "./shared.js";

/**
 * A client of the server at a `tcp://` or `http://` URL. It connects on its first call, and again
 * whenever it must. Make one and share it: calls made in the same tick travel together.
 * @example const app = bv.connect("tcp://127.0.0.1:8081", { timeoutMs: 250 });
 */
export function connect(url: string | URL, options: ConnectOptions = {}): App {
  return connectBy({ "tcp:": tcpEndpoint, ...FETCH_SCHEMES }, url, options);
}
