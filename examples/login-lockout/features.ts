import * as bv from "freshet";

export const TRIES_MAX = 5;

/** Each attempt is pushed as "tried" before its password is checked, and then with its outcome. */
export const Login = bv.event(
  "Login",
  { account: bv.str(), ip: bv.str(), step: bv.str() },
  { coldAfter: "30d" },
);

export const Account = bv.table(
  "Account",
  Login.filter((e) => e.step.ne("failed")),
  { key: "account" },
  (e) => ({
    tries_since_success: bv.streak({ where: e.step.eq("tried") }),
    recent_tries_span_ms: bv.timeSinceLastN({ n: TRIES_MAX + 1, where: e.step.eq("tried") }),
  }),
);

export const Address = bv.table("Address", Login, { key: "ip" }, (e) => ({
  failed_accounts_10m: bv.nUnique(e.account, { window: "10m", where: e.step.eq("failed") }),
}));
