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

export function connectBy(schemes: EndpointMakers, address: string | URL, options: ConnectOptions): App {
  const url = URL.canParse(String(address)) ? new URL(address) : undefined;
  if (url === undefined || !Object.hasOwn(schemes, url.protocol) || url.hostname === "") {
    // The URL stays out of the message, since it may hold a token.
    const forms = Object.keys(schemes).map((scheme) => `${scheme}//host:port`);
    throw new TypeError(`connect() needs a URL of one of these forms: ${forms.join(", ")}`);
  }
  const limits = { ...DEFAULT_LIMITS };
  const names = Object.keys(limits) as (keyof Limits)[];
  checkOptions("connect()", options, [...names, "token", "ca"]);
  const { token, ca } = options;
  if (token !== undefined) url.password = encodeURIComponent(token);
  if (ca !== undefined && url.protocol !== "tls:") {
    throw new TypeError("ca is for tls:// URLs; for https://, set NODE_EXTRA_CA_CERTS");
  }
  for (const name of names) limits[name] = checkLimit(name, options[name] ?? limits[name]);
  return appOver(new RemoteTransport(schemes[url.protocol](url, { ...limits, ca }), limits));
}
