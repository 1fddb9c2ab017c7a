import type { Api, Json } from "../../src/server/console/api.js";
import { toLiteral } from "./literal.js";

export type * from "../../src/server/console/api.js";

const TIMEOUT_MS = 10_000;
const TOKEN_KEY = "freshet.token";

/** The token lasts as long as the tab, and is never in a cookie or an address. */
export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY),
  set: (value: string) => sessionStorage.setItem(TOKEN_KEY, value),
  clear: () => sessionStorage.removeItem(TOKEN_KEY),
};

export interface Refusal {
  code: string;
  reason: string;
}

export class ApiError extends Error {
  readonly code: string;

  constructor({ code, reason }: Refusal) {
    super(reason);
    this.code = code;
  }
}

export const parseNumber = (text: string): number | bigint =>
  /^-?\d+$/.test(text) && !Number.isSafeInteger(Number(text)) ? BigInt(text) : Number(text);

export const parseJson = (text: string): Json =>
  JSON.parse(text, (_key, value: unknown, { source }) =>
    typeof value === "number" ? parseNumber(source!) : value,
  ) as Json;

const costsMs = new Map<keyof Api | undefined, number>();

/** How long the server has taken over all of this page's requests of one kind. */
export const costMsOf = (name: keyof Api | undefined): number => costsMs.get(name) ?? 0;

export async function ask<Name extends keyof Api>(
  name: Name,
  request: Api[Name]["request"],
  signal = AbortSignal.timeout(TIMEOUT_MS),
): Promise<Api[Name]["reply"]> {
  let response, reply;
  try {
    response = await fetch(`api/${name}`, {
      method: "POST",
      headers: token.get() === null ? {} : { Authorization: `Bearer ${token.get()}` },
      body: toLiteral(request as Json),
      signal,
    });
    reply = parseJson(await response.text()) as unknown;
  } catch {
    // A proxy's own error page ends here too.
    throw new ApiError({ code: "unreachable", reason: "the server did not answer" });
  }
  if (!response.ok) {
    const { error } = reply as { error?: Refusal };
    throw new ApiError(
      error?.reason ? error : { code: "unreachable", reason: `HTTP status ${response.status}` },
    );
  }
  const [, costMs = 0] = /answer;dur=([\d.]+)/.exec(response.headers.get("Server-Timing") ?? "") ?? [];
  costsMs.set(name, costMsOf(name) + Number(costMs));
  return reply as Api[Name]["reply"];
}
