import { purchases } from "../workloads/purchases.js";

/** With the count that every table has, these make the five features that the Redis script keeps. */
export const fiveFeatures = () =>
  purchases({
    spent: ["sum", { field: "amount" }],
    largest: ["max", { field: "amount" }],
    last_country: ["last", { field: "country" }],
    last_seen: ["last_seen"],
  });
