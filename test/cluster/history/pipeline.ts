/** Tables whose rows say exactly which pushes they have had, and in what order. */
import * as bv from "../../../src/sdk/index.js";

export const Sale = bv.event(
  "Sale",
  { id: bv.str().optional(), n: bv.i64(), user: bv.str(), shop: bv.str() },
  { dedupeKey: "id" },
);

const features = (e) => ({
  count: bv.count(),
  tail: bv.lastN(e.n, { n: 4 }),
  list: bv.mostRecentN(e.n, { n: 65_536 }),
  // These depend on arrival times, which every replica and every replay must agree on.
  first_at: bv.firstSeen(),
  last_at: bv.lastSeen(),
  smoothed: bv.ewma(e.n, { halfLife: "5s" }),
});

export const User = bv.table("User", Sale, { key: "user" }, features);
export const Shop = bv.table("Shop", Sale, { key: "shop" }, features);
export const Everything = bv.table("Everything", Sale, { key: [] }, features);
/** Registered under load. It has a key of its own, so it also changes where events are sent. */
export const Visit = bv.table("Visit", Sale, { key: ["user", "shop"] }, features);

export const FIRST_TABLES = [User, Shop, Everything];

const KEYS = {
  User: ({ user }) => user,
  Shop: ({ shop }) => shop,
  Everything: () => "",
  Visit: ({ user, shop }) => `${user}|${shop}`,
};

/** The entity of a table that an event reaches, as `Table/key`. */
export const entityOf = (table: string, body) => `${table}/${KEYS[table](body)}`;
export const entitiesOf = (body) => Object.keys(KEYS).map((table) => entityOf(table, body));
