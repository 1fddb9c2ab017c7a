import * as bv from "freshet";

export const Payment = bv.event(
  "Payment",
  {
    payment_id: bv.str(),
    card_id: bv.str(),
    device_id: bv.str(),
    merchant_id: bv.str(),
    amount: bv.f64(),
    country: bv.str(),
    card_country: bv.str(),
  },
  // A payment that is submitted twice counts once.
  { dedupeKey: "payment_id", coldAfter: "180d" },
);

export const Card = bv.table("Card", Payment, { key: "card_id" }, (e) => ({
  payments_30d: bv.count({ window: "30d" }),
  small_payments_10m: bv.count({ window: "10m", where: e.amount.lt(2) }),
  merchants_10m: bv.nUnique(e.merchant_id, { window: "10m" }),
  median_amount_30d: bv.quantile(e.amount, { q: 0.5, window: "30d" }),
  countries_1h: bv.nUnique(e.country, { window: "1h" }),
  first_device: bv.first(e.device_id),
  payments_abroad: bv.count({ where: e.country.ne(e.card_country) }),
}));

export const Device = bv.table("Device", Payment, { key: "device_id" }, (e) => ({
  cards_1d: bv.nUnique(e.card_id, { window: "1d" }),
}));
