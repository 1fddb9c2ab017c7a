/** The entry point for bundles that have `fetch` but none of Node's modules. */
import type { App } from "./app.js";
import { connectBy, FETCH_SCHEMES } from "./remote/connect.js";
import type { ConnectOptions } from "./remote/settings.js";

export * from "./shared.js";

/**
 * A client of the server at an `http://` or `https://` URL.
 * @example const app = bv.connect("https://features.example.com");
 */
export function connect(url: string | URL, options: ConnectOptions = {}): App {
  return connectBy(FETCH_SCHEMES, url, options);
}
