import * as bv from "freshet";
import { beforeEach, expect, test, vi } from "vitest";
import { Account, Address } from "./features.js";
import { logIn } from "./login.js";

let app, clock;
beforeEach(async () => {
  clock = bv.manualClock();
  app = await bv.open({ clock });
  await app.register(Account, Address);
  return () => app.close();
});

const attempt = (isRight, account = "u1", ip = "ip1") => logIn(app, { account, ip }, async () => isRight);

test("five failures lock an account for 15 minutes, even against the right password", async () => {
  for (let failure = 0; failure < 5; failure++) expect(await attempt(false)).toBe("wrong password");
  clock.advance(15 * 60_000 - 1);
  expect(await attempt(true)).toBe("account locked");
  expect(await attempt(true, "u2")).toBe("signed in");
  clock.advance(1);
  expect(await attempt(true)).toBe("signed in");
});

test("a success starts the count again", async () => {
  for (let round = 0; round < 3; round++) {
    for (let failure = 0; failure < 4; failure++) await attempt(false);
    expect(await attempt(true)).toBe("signed in");
  }
});

test("of a thousand parallel guesses only five are checked", async () => {
  const check = vi.fn(async () => false);
  await Promise.all(
    Array.from({ length: 1000 }, (_, n) => logIn(app, { account: "u1", ip: `ip${n}` }, check)),
  );
  expect(check).toHaveBeenCalledTimes(5);
});

test("an address that fails on 20 accounts is blocked for ten minutes", async () => {
  for (let n = 0; n < 20; n++) expect(await attempt(false, `u${n}`)).toBe("wrong password");
  expect(await attempt(true, "other")).toBe("address blocked");
  expect(await attempt(true, "other", "ip2")).toBe("signed in");
  clock.advance("10m");
  expect(await attempt(true, "other")).toBe("signed in");
});
