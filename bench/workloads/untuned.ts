/** Departures from the plain workload, one at a time, of the kinds that real traffic has. */
import { createHash } from "node:crypto";
import { PURCHASE_FIELDS, purchases, STATUSES, TEN_THOUSAND_USERS, WINDOWED_FEATURES } from "./purchases.js";
import { type Keys, Random } from "./random.js";
import { countedTable, eventNode, type Features, pipeline, type Push, type Workload } from "./workload.js";

type Body = Push["body"];

/** The plain workload with each event rewritten, and with `changes` to the rest. */
function rewritten(rewrite: (body: Body, random: Random) => Partial<Push>, changes = {}): Workload {
  const plain = purchases();
  return {
    ...plain,
    ...changes,
    events() {
      const [eventAt, random] = [plain.events(), new Random(2)];
      return (index) => {
        const push = eventAt(index);
        return { ...push, ...rewrite(push.body, random) };
      };
    },
  };
}

const Purchase = eventNode("Purchase", PURCHASE_FIELDS);
const users = (columns = ["user_id"]) => countedTable("User", "Purchase", columns, WINDOWED_FEATURES);
const userNumber = (body: Body) => Number(String(body.user_id).slice("user_".length));

function withKeys(keyOf: (user: number) => string | number, changes = {}): Workload {
  const keys = Array.from({ length: TEN_THOUSAND_USERS.count }, (_, user) => keyOf(user));
  return rewritten((body) => ({ body: { ...body, user_id: keys[userNumber(body)] } }), changes);
}

const uuidOf = (user: number) =>
  createHash("md5")
    .update(String(user))
    .digest("hex")
    .replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");

function integerKeys(): Workload {
  // beava cannot read a table back by an integer key, so the run is checked by a second table.
  const { node, counter } = countedTable("Country", "Purchase", ["country"], {});
  const nodes = [eventNode("Purchase", { ...PURCHASE_FIELDS, user_id: "i64" }), users().node, node];
  const changes = { nodes, counters: [counter], entities: TEN_THOUSAND_USERS.count };
  return withKeys((user) => 1_000_000 + user * 7919, changes);
}

function absentFields(): Workload {
  const optional = ["amount", "merchant", "country", "status"];
  return rewritten(
    (body, random) => {
      const present = Object.entries(body).filter(([name]) => !optional.includes(name) || random.chance(0.7));
      return { body: Object.fromEntries(present) };
    },
    pipeline([eventNode("Purchase", PURCHASE_FIELDS, optional)], [users()]),
  );
}

function severalEvents(): Workload {
  const names = ["Purchase", "Refund", "Transfer", "Deposit"];
  const ownField = (event: string) => `${event.toLowerCase()}_id`;
  const events = names.map((name) => eventNode(name, { [ownField(name)]: "i64", ...PURCHASE_FIELDS }));
  const tables = names.map((name) => countedTable(`${name}s`, name, ["user_id"], WINDOWED_FEATURES));
  return rewritten(
    (body, random) => {
      const event = names[random.below(names.length)];
      return { event, body: { [ownField(event)]: random.below(1e9), ...body } };
    },
    pipeline(events, tables),
  );
}

const ONE_HOT_KEY: Keys = {
  name: "one hot key",
  count: TEN_THOUSAND_USERS.count,
  source(random) {
    const usual = TEN_THOUSAND_USERS.source(random);
    return (index) => (index >= this.count && random.chance(0.9) ? 0 : usual(index));
  },
};

const MOSTLY_NEW_KEYS: Keys = {
  name: "mostly new keys",
  count: 0,
  source: (random) => (index) => (random.chance(0.9) ? index : random.below(index)),
};

/** Five operators over four windows, under 25 conditions. With the table's count, there are 500. */
export function manyFeatures(): Features {
  const conditions = Array.from({ length: 25 }, (_, i) =>
    i < STATUSES.length ? `(status == '${STATUSES[i]}')` : `(amount > ${i * i})`,
  );
  const features = conditions.flatMap((where) =>
    ["5m", "1h", "24h", "7d"].flatMap((window) => [
      ["count", { window, where }],
      ...["sum", "mean", "min", "max"].map((op) => [op, { field: "amount", window, where }]),
    ]),
  );
  return Object.fromEntries(features.slice(1).map((feature, i) => [`f${i}`, feature])) as Features;
}

function rollingWindows(): Workload {
  const shortened: Record<string, string> = { "5m": "500ms", "1h": "1s", "24h": "2s" };
  const text = JSON.stringify(WINDOWED_FEATURES, (name, value) =>
    name === "window" ? shortened[value] : value,
  );
  return { ...purchases(JSON.parse(text) as Features), rollsAfterSeconds: 2.1 };
}

const NAMES = ["Åsa", "José", "Дмитрий", "李明", "محمد", "🦊"];
const TERMINAL = 'The "Corner Shop" at C:\\Tills\\Front, 12 High Street; '.repeat(4);

export const UNTUNED: Record<string, () => Workload> = {
  "shuffled field order": () =>
    rewritten((body, random) => ({ body: Object.fromEntries(random.shuffle(Object.entries(body))) })),
  "absent optional fields": absentFields,
  "UUID keys": () => withKeys(uuidOf),
  "integer keys": integerKeys,
  "composite keys": () => ({ ...purchases(), ...pipeline([Purchase], [users(["user_id", "country"])]) }),
  "non-ASCII keys": () => withKeys((user) => `${NAMES[user % NAMES.length]}_${user}`),
  "long and escaped strings": () =>
    rewritten((body) => ({ body: { ...body, merchant: TERMINAL + String(body.merchant) } })),
  "4 event types interleaved": severalEvents,
  "90% on one key": () => purchases(WINDOWED_FEATURES, ONE_HOT_KEY),
  "90% new keys": () => ({
    ...purchases(WINDOWED_FEATURES, MOSTLY_NEW_KEYS),
    loop: 550_000,
    playsOnce: 400_000,
  }),
  "500 features": () => ({ ...purchases(manyFeatures()), fill: 20_000 }),
  "windows of 0.5 to 2 s": rollingWindows,
};
