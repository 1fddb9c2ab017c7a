/** A small event and one table keyed by user: the plain workload, and the base of the untuned ones. */
import { type Keys, Random, zipfKeys } from "./random.js";
import { countedTable, eventNode, type Features, pipeline, type Workload } from "./workload.js";

export const COUNTRIES = ["US", "GB", "DE", "FR", "BR", "IN", "JP", "CA", "MX", "NG", "ES", "AU"];
export const STATUSES = ["ok", "declined", "refunded"];
export const PURCHASE_FIELDS = {
  user_id: "str",
  amount: "f64",
  merchant: "str",
  country: "str",
  status: "str",
};
export const TEN_THOUSAND_USERS = zipfKeys(10_000);

/** With the count that every table has, these make 15 features, 12 of them windowed. */
export const WINDOWED_FEATURES: Features = {
  count_5m: ["count", { window: "5m" }],
  count_1h: ["count", { window: "1h" }],
  count_24h: ["count", { window: "24h" }],
  declines_1h: ["count", { window: "1h", where: "(status == 'declined')" }],
  spent_1h: ["sum", { field: "amount", window: "1h" }],
  spent_24h: ["sum", { field: "amount", window: "24h" }],
  mean_24h: ["mean", { field: "amount", window: "24h" }],
  std_24h: ["std", { field: "amount", window: "24h" }],
  min_1h: ["min", { field: "amount", window: "1h" }],
  max_1h: ["max", { field: "amount", window: "1h" }],
  large_share_24h: ["ratio", { window: "24h", where: "(amount > 100)" }],
  merchants_1h: ["n_unique", { field: "merchant", window: "1h" }],
  last_country: ["last", { field: "country" }],
  last_seen: ["last_seen"],
};

const EVENTS_MIN = 100_000;

export function purchases(
  features: Features = WINDOWED_FEATURES,
  users: Keys = TEN_THOUSAND_USERS,
): Workload {
  const count = Math.max(users.count, EVENTS_MIN);
  return {
    ...pipeline(
      [eventNode("Purchase", PURCHASE_FIELDS)],
      [countedTable("User", "Purchase", ["user_id"], features)],
    ),
    fill: count,
    loop: count,
    isLarge: Object.keys(features).length >= 100,
    events() {
      const random = new Random();
      const userAt = users.source(random);
      return (index) => ({
        event: "Purchase",
        body: {
          user_id: `user_${userAt(index)}`,
          amount: random.price(),
          merchant: `shop_${random.below(500)}`,
          country: random.skewed(COUNTRIES),
          status: random.skewed(STATUSES),
        },
      });
    },
  };
}
