import * as bv from "freshet";

export const LATE_MINUTES = 15;

export const Flight = bv.event("Flight", { origin: bv.str(), delay: bv.i64() });

export const Airport = bv.table("Airport", Flight, { key: "origin" }, (e) => ({
  late_share_1d: bv.ratio({ window: "1d", where: e.delay.gte(LATE_MINUTES) }),
  typical_delay: bv.ewma(e.delay, { halfLife: "12h" }),
}));

export const Country = bv.table("Country", Flight, { key: [] }, (e) => ({
  late_share_3h: bv.ratio({ window: "3h", where: e.delay.gte(LATE_MINUTES) }),
  flights_3h: bv.count({ window: "3h" }),
}));
