/** The features of the fraud workload, by entity. Between them they use every operator. */
import type { Features } from "./workload.js";

export type Windows = Record<"short" | "medium" | "long" | "slice", string>;

const declined = "(status == 'declined')";
const completed = "(status == 'ok')";
const abroad = "(country != billing_country)";
const large = "(amount > 200)";
const amount = { field: "amount" };
const place = { lat: "lat", lon: "lon" };

export function fraudFeatures({ short, medium, long, slice }: Windows): Record<string, Features> {
  const User: Features = {
    count_short: ["count", { window: short }],
    count_medium: ["count", { window: medium }],
    count_long: ["count", { window: long }],
    declines: ["count", { window: medium, where: declined }],
    spent_medium: ["sum", { ...amount, window: medium }],
    spent_long: ["sum", { ...amount, window: long, where: completed }],
    amount_mean: ["mean", { ...amount, window: long }],
    amount_var: ["var", { ...amount, window: long }],
    amount_std: ["std", { ...amount, window: medium }],
    amount_min: ["min", { ...amount, window: long }],
    amount_max: ["max", { ...amount, window: long }],
    decline_rate: ["ratio", { window: long, where: declined }],
    merchants: ["n_unique", { field: "merchant_id", window: long }],
    countries: ["n_unique", { field: "country", window: long }],
    amount_p50: ["quantile", { ...amount, q: 0.5, window: long }],
    amount_p99: ["quantile", { ...amount, q: 0.99, window: long }],
    top_categories: ["top_k", { field: "category", k: 3, window: long }],
    known_device: ["bloom_member", { field: "device_id" }],
    category_entropy: ["entropy", { field: "category", window: long }],
    first_device: ["first", { field: "device_id" }],
    first_payment: ["first", { ...amount, where: completed }],
    last_country: ["last", { field: "country" }],
    first_merchants: ["first_n", { field: "merchant_id", n: 3 }],
    last_amounts: ["last_n", { ...amount, n: 5 }],
    previous_amount: ["lag", { ...amount, n: 1 }],
    first_seen: ["first_seen"],
    last_seen: ["last_seen"],
    age: ["age"],
    has_paid: ["has_seen", { where: completed }],
    since_decline: ["time_since", { where: declined }],
    since_fifth: ["time_since_last_n", { n: 5 }],
    recently_abroad: ["first_seen_in_window", { window: medium, where: abroad }],
    decline_streak: ["streak", { where: declined }],
    longest_decline_streak: ["max_streak", { where: declined }],
    unpaid_streak: ["negative_streak", { where: completed }],
    amount_ewma: ["ewma", { ...amount, half_life: medium }],
    amount_ewvar: ["ewvar", { ...amount, half_life: medium }],
    amount_ew_zscore: ["ew_zscore", { ...amount, half_life: medium }],
    recent_spend: ["decayed_sum", { ...amount, half_life: long }],
    recent_activity: ["decayed_count", { half_life: medium }],
    balance_twa: ["twa", { field: "balance", window: long }],
    balance_rate: ["rate_of_change", { field: "balance", window: medium }],
    mean_gap: ["inter_arrival_stats", { window: medium }],
    burst: ["burst_count", { window: medium, sub_window: slice }],
    amount_delta: ["delta_from_prev", amount],
    amount_trend: ["trend", { ...amount, window: long }],
    amount_residual: ["trend_residual", { ...amount, window: long }],
    outliers: ["outlier_count", { ...amount, window: long, sigma: 3 }],
    device_changes: ["value_change_count", { field: "device_id", window: long }],
    amount_zscore: ["z_score", { ...amount, baseline_window: long }],
    amount_histogram: ["histogram", { ...amount, buckets: [5, 20, 50, 100, 250, 500] }],
    hours: ["hour_of_day_histogram"],
    week: ["dow_hour_histogram"],
    seasonal: ["seasonal_deviation", amount],
    channels: ["event_type_mix", { field: "channel" }],
    recent_ips: ["most_recent_n", { field: "ip", n: 5 }],
    amount_sample: ["reservoir_sample", { ...amount, samples: 10 }],
    top_speed: ["geo_velocity", place],
    travelled: ["geo_distance", place],
    spread: ["geo_spread", place],
    from_home: ["distance_from_home", { ...place, samples: 20 }],
  };
  const Card: Features = {
    count_short: ["count", { window: short }],
    count_long: ["count", { window: long }],
    small_tries: ["count", { window: short, where: "((amount < 5) and (not card_present))" }],
    cvv_failures: ["count", { window: medium, where: "(not cvv_match)" }],
    spent: ["sum", { ...amount, window: long }],
    amount_max: ["max", { ...amount, window: long }],
    decline_rate: ["ratio", { window: medium, where: declined }],
    merchants: ["n_unique", { field: "merchant_id", window: medium }],
    used_abroad: ["has_seen", { where: abroad }],
    first_seen: ["first_seen"],
    decline_streak: ["streak", { where: declined }],
    burst: ["burst_count", { window: medium, sub_window: slice }],
    top_speed: ["geo_velocity", { ...place, where: "card_present" }],
  };
  const Device: Features = {
    count_short: ["count", { window: short }],
    count_long: ["count", { window: long }],
    users: ["n_unique", { field: "user_id", window: long }],
    cards: ["n_unique", { field: "card_id", window: long }],
    new_accounts: ["count", { window: long, where: "(account_age_days < 30)" }],
    age: ["age"],
    last_user: ["last", { field: "user_id" }],
    browser_changes: ["value_change_count", { field: "browser", window: long }],
    recent_declines: ["decayed_count", { half_life: medium, where: declined }],
  };
  const Merchant: Features = {
    count_medium: ["count", { window: medium }],
    takings: ["sum", { ...amount, window: long, where: completed }],
    amount_mean: ["mean", { ...amount, window: long }],
    items_mean: ["mean", { field: "items", window: long }],
    amount_p95: ["quantile", { ...amount, q: 0.95, window: long }],
    amount_zscore: ["z_score", { ...amount, baseline_window: long }],
    refund_rate: ["ratio", { window: long, where: "(status == 'refunded')" }],
    users: ["n_unique", { field: "user_id", window: long }],
    top_countries: ["top_k", { field: "country", k: 3, window: long }],
    currencies: ["event_type_mix", { field: "currency" }],
    last_large: ["last_seen", { where: large }],
  };
  const Ip: Features = {
    count_short: ["count", { window: short }],
    count_long: ["count", { window: long }],
    declines: ["count", { window: medium, where: declined }],
    spent: ["sum", { ...amount, window: medium }],
    users: ["n_unique", { field: "user_id", window: medium }],
    cards: ["n_unique", { field: "card_id", window: long }],
    domain_entropy: ["entropy", { field: "email_domain", window: long }],
    mean_gap: ["inter_arrival_stats", { window: medium }],
    since_last: ["time_since"],
  };
  return { User, Card, Device, Merchant, Ip };
}
