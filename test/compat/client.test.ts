import { describe, expect, test } from "vitest";
import { usePair } from "./pair.js";
import { runOnBoth, TRANSPORTS } from "./python.js";
import { float } from "./requests.js";

const pair = usePair();

const DIFFERENCES = {
  "get by a list": {
    because: "beava refuses the list that its client sends",
    freshet: { returned: { visits: 2 } },
  },
  "get an unknown feature": {
    because: "beava calls a caller's mistake an internal error",
    freshet: { raised: "feature_not_found" },
  },
};

describe.for(TRANSPORTS)("the Python client over %s", (transport) => {
  test("every call ends as it does on beava, but for the listed ones", async () => {
    const { freshet, beava } = await runOnBoth(pair, "every_call.py", transport);
    const expected = { ...beava };
    for (const [call, difference] of Object.entries(DIFFERENCES)) {
      expect(beava[call], `no longer so: ${difference.because}`).not.toEqual(difference.freshet);
      expected[call] = difference.freshet;
    }
    expect(freshet).toEqual(expected);
    expect(freshet.get).toEqual({ returned: { trips: 1, legs: float(4) } });
  });

  test("the six uses of first, has_seen and last_seen give the same right answers on both", async () => {
    const reports = await runOnBoth(pair, "six_uses.py", transport);
    for (const [server, { stranger, logins, payments }] of Object.entries(reports)) {
      expect(stranger, server).toEqual({});
      for (const login of logins) {
        expect(login.first_device, server).toBe("phone");
        expect(login.last_activity, server).toBeGreaterThanOrEqual(login.beforeMs);
        expect(login.last_activity, server).toBeLessThanOrEqual(login.afterMs);
      }
      const failedMs = logins[1].last_activity;
      expect(
        logins.map((login) => login.last_failed_login),
        server,
      ).toEqual([null, failedMs, failedMs]);
      expect(payments, server).toEqual([
        { has_paid: false, used_abroad: false },
        { has_paid: true, first_amount: float(20), used_abroad: true },
        { has_paid: true, first_amount: float(20), used_abroad: true },
      ]);
    }
  });
});
