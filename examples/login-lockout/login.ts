import type * as bv from "freshet";
import { Account, Address, Login, TRIES_MAX } from "./features.js";

const LOCK_MS = 15 * 60_000;
const FAILED_ACCOUNTS_MAX = 20;

export type Outcome = "signed in" | "wrong password" | "account locked" | "address blocked";

/**
 * Allows an account five tries in 15 minutes, and blocks an address that fails on many accounts.
 *
 * A try is counted before its password is checked, and in the same step as the count is read. Reading
 * first and recording failures afterwards would let a thousand parallel guesses all see a count of zero.
 */
export async function logIn(
  app: bv.App,
  attempt: { account: string; ip: string },
  checkPassword: () => Promise<boolean>,
): Promise<Outcome> {
  const { features } = await app.pushAndGet(Login, { ...attempt, step: "tried" }, [Account, Address]);
  if (features.Address.failed_accounts_10m >= FAILED_ACCOUNTS_MAX) return "address blocked";
  const { tries_since_success: tries, recent_tries_span_ms: spanMs } = features.Account;
  if (tries > TRIES_MAX && spanMs !== null && spanMs < LOCK_MS) return "account locked";

  const isRight = await checkPassword();
  await app.push(Login, { ...attempt, step: isRight ? "succeeded" : "failed" });
  return isRight ? "signed in" : "wrong password";
}
