import * as bv from "freshet";

export const Payment = bv.event("Payment", { user_id: bv.str(), amount: bv.f64() });
export const Large = Payment.filter((e) => e.amount.gt(10));
export const Payer = bv.table("Payer", Large, { key: "user_id" }, (e) => ({
  payments: bv.count(),
  first_amount: bv.first(e.amount),
}));
