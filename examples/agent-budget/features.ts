import * as bv from "freshet";

/** A line of a ledger: a reservation before a call, or the correction that follows it. */
export const Charge = bv.event(
  "Charge",
  {
    charge_id: bv.str(),
    customer_id: bv.str(),
    run_id: bv.str(),
    cents: bv.i64(),
    /** A hash of the tool and its arguments. Corrections have none. */
    call: bv.str().optional(),
  },
  // The id lets the client retry after a lost connection without charging twice.
  { dedupeKey: "charge_id", dedupeWindow: "10m", coldAfter: "7d" },
);

export const Customer = bv.table("Customer", Charge, { key: "customer_id" }, (e) => ({
  cents_1d: bv.sum(e.cents, { window: "1d" }),
}));

export const Run = bv.table("Run", Charge, { key: "run_id" }, (e) => ({
  cents: bv.sum(e.cents),
  last_calls: bv.lastN(e.call, { n: 4 }),
}));
