import { createHash, timingSafeEqual } from "node:crypto";
import { FreshetError } from "../core/errors.js";

/** What a caller may do, as a mask. */
export const enum Access {
  None = 0,
  Read = 1,
  Write = 2,
  Admin = 4,
  All = Read | Write | Admin,
}

export interface Caller {
  access: Access;
  /** Whether the server built the frames itself, as from an HTTP route. */
  isRoute: boolean;
}

export const SCOPES = { read: Access.Read, write: Access.Write, admin: Access.All };
export type ScopeName = keyof typeof SCOPES;

const digest = (token: string): Buffer => createHash("sha256").update(token).digest();

export class Tokens {
  private readonly grants: { digest: Buffer; access: Access }[];

  /** A token that is listed under several scopes has them all. */
  constructor(byScope: Partial<Record<ScopeName, string[]>> = {}) {
    this.grants = Object.entries(byScope).flatMap(([scope, tokens]) =>
      tokens.map((token) => ({ digest: digest(token), access: SCOPES[scope as ScopeName] })),
    );
  }

  get areRequired(): boolean {
    return this.grants.length > 0;
  }

  accessOf(token: string | undefined): Access {
    if (!this.areRequired) return Access.All;
    if (token === undefined) return Access.None;
    const given = digest(token);
    return this.grants.reduce<Access>(
      (all, grant) => (timingSafeEqual(given, grant.digest) ? all | grant.access : all),
      Access.None,
    );
  }
}

export function accessDenied(has: Access, needs: Access): FreshetError {
  if (has === Access.None)
    return new FreshetError("unauthorized", "this server needs a valid token", { status: 401 });
  const scope = needs === Access.Admin ? "admin" : needs === Access.Write ? "write" : "read";
  return new FreshetError("forbidden", `this needs a token with the ${scope} scope`, { status: 403 });
}

export const notReady = (): FreshetError =>
  new FreshetError("not_ready", "recovery is under way", { status: 503 });
