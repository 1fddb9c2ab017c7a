import type { App } from "../app.js";
import { checkOptions } from "../authoring/options.js";
import { appOver } from "../client/client.js";
import { httpEndpoint } from "./http-link.js";
import type { Endpoint } from "./link.js";
import { RemoteTransport } from "./remote-transport.js";
import { checkLimit, type ConnectOptions, DEFAULT_LIMITS, type Limits } from "./settings.js";

export type EndpointMakers = Record<string, (url: URL, options: Limits & ConnectOptions) => Endpoint>;

const overFetch: EndpointMakers[string] = (url, limits) => httpEndpoint(url, limits.frameBytesMax);

export const FETCH_SCHEMES: EndpointMakers = { "http:": overFetch, "https:": overFetch };

/** A server's URL, or those of a cluster's nodes. */
export type Urls = string | URL | readonly (string | URL)[];

export function connectBy(schemes: EndpointMakers, addresses: Urls, options: ConnectOptions): App {
  const urls = [addresses].flat().map((address) => (URL.canParse(String(address)) ? new URL(address) : null));
  const isKnown = (url: URL | null): url is URL =>
    url !== null && Object.hasOwn(schemes, url.protocol) && url.hostname !== "";
  if (urls.length === 0 || !urls.every(isKnown)) {
    // The URL stays out of the message, since it may hold a token.
    const forms = Object.keys(schemes).map((scheme) => `${scheme}//host:port`);
    throw new TypeError(
      `connect() needs a URL of one of these forms, or a list of them: ${forms.join(", ")}`,
    );
  }
  const limits = { ...DEFAULT_LIMITS };
  const names = Object.keys(limits) as (keyof Limits)[];
  checkOptions("connect()", options, [...names, "token", "ca"]);
  const { token, ca } = options;
  if (token !== undefined) for (const url of urls) url.password = encodeURIComponent(token);
  if (ca !== undefined && urls.some((url) => url.protocol !== "tls:")) {
    throw new TypeError("ca is for tls:// URLs; for https://, set NODE_EXTRA_CA_CERTS");
  }
  for (const name of names) limits[name] = checkLimit(name, options[name] ?? limits[name]);
  const endpoints = urls.map((url) => schemes[url.protocol](url, { ...limits, ca }));
  return appOver(new RemoteTransport(endpoints, limits), new RemoteTransport(endpoints, limits));
}
