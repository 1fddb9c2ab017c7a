/** The entry point for bundles that have `fetch` but none of Node's modules. */
import type { App } from "./app.js";
import { connectBy, FETCH_SCHEMES, type Urls } from "./remote/connect.js";
import type { ConnectOptions } from "./remote/settings.js";

export * from "./shared.js";

/**
 * A client of the server at an `http://` or `https://` URL, or of a cluster at a list of them.
 * @example const app = bv.connect("https://features.example.com");
 */
export function connect(url: Urls, options: ConnectOptions = {}): App {
  return connectBy(FETCH_SCHEMES, url, options);
}
