/** Card payments of 22 fields, each of which updates five entities. */
import { fraudFeatures, type Windows } from "./fraud-features.js";
import { COUNTRIES, STATUSES, TEN_THOUSAND_USERS } from "./purchases.js";
import { Random } from "./random.js";
import { countedTable, eventNode, pipeline, type Push, type Workload } from "./workload.js";

const FIELDS = {
  payment_id: "str",
  user_id: "str",
  card_id: "str",
  device_id: "str",
  merchant_id: "str",
  ip: "str",
  amount: "f64",
  balance: "f64",
  currency: "str",
  status: "str",
  category: "str",
  channel: "str",
  country: "str",
  billing_country: "str",
  lat: "f64",
  lon: "f64",
  card_present: "bool",
  cvv_match: "bool",
  items: "i64",
  account_age_days: "i64",
  browser: "str",
  email_domain: "str",
};

const KEYS = { User: "user_id", Card: "card_id", Device: "device_id", Merchant: "merchant_id", Ip: "ip" };
const CATEGORIES = ["grocery", "fuel", "dining", "travel", "games", "clothing", "pharmacy", "electronics"];
const CURRENCIES = ["USD", "EUR", "GBP", "BRL", "JPY"];
const CHANNELS = ["web", "app", "terminal", "phone"];
const BROWSERS = ["chrome", "safari", "firefox", "edge"];
const DOMAINS = ["example.com", "example.org", "example.net", "mail.example", "post.example"];
const MERCHANTS = 1000;

const REAL_WINDOWS: Windows = { short: "5m", medium: "1h", long: "24h", slice: "1m" };
const ROLLING_WINDOWS: Windows = { short: "500ms", medium: "1s", long: "2s", slice: "100ms" };

/** A user mostly keeps to one card, device, address and place, and now and then uses another's. */
function payment(random: Random, index: number, user: number, users: number): Push["body"] {
  const usual = (share: number) => (random.chance(share) ? user : random.below(users));
  const address = usual(0.8) >> 1;
  const place = usual(0.9);
  const near = (degrees: number) => (degrees * 10_000 + 1 + random.below(999)) / 10_000;
  return {
    payment_id: `pay_${index.toString().padStart(12, "0")}`,
    user_id: `user_${user}`,
    card_id: `card_${usual(0.97)}`,
    device_id: `device_${usual(0.9)}`,
    merchant_id: `merchant_${Math.floor(random.fraction() ** 2 * MERCHANTS)}`,
    ip: `10.${address >> 16}.${(address >> 8) & 255}.${address & 255}`,
    amount: random.price(),
    balance: random.price(),
    currency: random.skewed(CURRENCIES),
    status: random.skewed(STATUSES),
    category: random.skewed(CATEGORIES),
    channel: random.skewed(CHANNELS),
    country: COUNTRIES[place % COUNTRIES.length],
    billing_country: COUNTRIES[user % COUNTRIES.length],
    lat: near((place % 120) - 60),
    lon: near((place % 340) - 170),
    card_present: random.chance(0.4),
    cvv_match: random.chance(0.95),
    items: 1 + random.below(9),
    account_age_days: user % 2000,
    browser: random.skewed(BROWSERS),
    email_domain: DOMAINS[user % DOMAINS.length],
  };
}

export function fraud(users = TEN_THOUSAND_USERS, windows = REAL_WINDOWS): Workload {
  const features = fraudFeatures(windows);
  const tables = Object.entries(KEYS).map(([name, key]) =>
    countedTable(name, "Payment", [key], features[name]),
  );
  return {
    ...pipeline([eventNode("Payment", FIELDS)], tables),
    fill: Math.max(users.count, 50_000),
    loop: Math.max(users.count, 100_000),
    isLarge: true,
    events() {
      const random = new Random();
      const userAt = users.source(random);
      return (index) => ({ event: "Payment", body: payment(random, index, userAt(index), users.count) });
    },
  };
}

export const rollingFraud = (): Workload => ({
  ...fraud(TEN_THOUSAND_USERS, ROLLING_WINDOWS),
  rollsAfterSeconds: 2.1,
});
