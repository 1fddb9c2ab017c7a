import * as bv from "../sdk/index.js";

export const Flight = bv.event(
  "Flight",
  { date: bv.str(), origin: bv.str(), destination: bv.str(), delay: bv.i64(), distance: bv.i64() },
  { keepEventsFor: "15d" },
);

export const Airport = bv.table("Airport", Flight, { key: "origin" }, (e) => ({
  flights_1h: bv.count({ window: "1h" }),
  mean_delay: bv.mean(e.delay),
  p90_delay_24h: bv.quantile(e.delay, { q: 0.9, window: "24h" }),
  late_share_1h: bv.ratio({ window: "1h", where: e.delay.gte(15) }),
  destinations: bv.nUnique(e.destination),
  first_to: bv.first(e.destination),
  ever_4h_late: bv.hasSeen({ where: e.delay.gte(240) }),
  last_seen: bv.lastSeen(),
  top_destinations: bv.topK(e.destination, { k: 5 }),
  delays: bv.histogram(e.delay, { buckets: [0, 15, 30, 60, 120] }),
  weekly_pattern: bv.dowHourHistogram(),
  recent_delays: bv.lastN(e.delay, { n: 20 }),
}));

export const Route = bv.table("Route", Flight, { key: ["origin", "destination"] }, (e) => ({
  flights: bv.count(),
  typical_delay: bv.ewma(e.delay, { halfLife: "1h" }),
  on_time_streak: bv.streak({ where: e.delay.lt(15) }),
  since_last_flight: bv.timeSince(),
  daily_pattern: bv.hourOfDayHistogram(),
}));

const lateFlights = Flight.filter((e) => e.delay.gte(15));

export const LateArrivals = bv.table("LateArrivals", lateFlights, { key: "destination" }, (e) => ({
  late_1h: bv.count({ window: "1h" }),
  worst_delay: bv.max(e.delay),
  late_from: bv.eventTypeMix(e.origin),
}));
