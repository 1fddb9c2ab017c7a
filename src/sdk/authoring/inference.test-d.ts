import { expectTypeOf } from "vitest";
import * as bv from "../index.js";

const Order = bv.event("Order", {
  user_id: bv.str(),
  order_id: bv.bigint(),
  items: bv.i64(),
  amount: bv.f64(),
  is_gift: bv.bool(),
  coupon: bv.str().optional(),
  due: bv.datetime().optional(),
  digest: bv.bytes().optional(),
  extra: bv.json().optional(),
});

// An event's body.
expectTypeOf<bv.BodyOf<typeof Order>>().toEqualTypeOf<{
  user_id: string;
  order_id: bigint | number;
  items: number;
  amount: number;
  is_gift: boolean;
  coupon?: string | null;
  due?: Date | number | string | null;
  digest?: Uint8Array | null;
  extra?: bv.Json;
}>();
// @ts-expect-error: the dedupe key is not a field.
bv.event("Tip", { tip_id: bv.str() }, { dedupeKey: "id" });
// @ts-expect-error: not a duration.
bv.event("Tip", { tip_id: bv.str() }, { coldAfter: "1 week" });

// Rows keep their fields' types.
const Buyer = bv.table("Buyer", Order, { key: "user_id" }, (e) => ({
  first_coupon: bv.first(e.coupon),
  first_amount: bv.first(e.amount, { where: e.is_gift }),
  last_order: bv.last(e.order_id),
  was_gift: bv.lag(e.is_gift),
  has_paid: bv.hasSeen({ where: e.amount.gt(0) }),
  last_at: bv.lastSeen(),
  orders: bv.count({ window: "100ms" }),
  spent: bv.sum(e.amount.mul(e.items), { window: "forever" }),
  most_items: bv.max(e.items),
  next_order: bv.max(e.order_id.add(1)),
  half_order: bv.max(e.order_id.div(2)),
  coupons: bv.topK(e.coupon, { k: 3 }),
  recent: bv.lastN(e.order_id, { n: 2, window: "1d" }),
  spread: bv.var(e.amount),
}));
expectTypeOf<bv.RowOf<typeof Buyer>>().toEqualTypeOf<{
  first_coupon: string | null;
  first_amount: number | null;
  last_order: bigint | null;
  was_gift: boolean | null;
  has_paid: boolean;
  last_at: number | null;
  orders: number;
  spent: number | null;
  most_items: number | null;
  next_order: bigint | null;
  half_order: number | null;
  coupons: { value: string; count: number }[];
  recent: bigint[];
  spread: number | null;
}>();

// Keys.
const counted = () => ({ orders: bv.count() });
const Pair = bv.table("Pair", Order, { key: ["user_id", "items"] }, counted);
const Shop = bv.table("Shop", Order, { key: [] }, counted);
expectTypeOf<bv.KeyOf<typeof Buyer>>().toEqualTypeOf<string>();
expectTypeOf<bv.KeyOf<typeof Pair>>().toEqualTypeOf<readonly [string, number]>();
// @ts-expect-error: misspelt.
bv.table("T", Order, { key: "userid" }, counted);
// @ts-expect-error: a float cannot be a key.
bv.table("T", Order, { key: ["user_id", "amount"] }, counted);

// Mistakes in features.
bv.table("T", Order, { key: "user_id" }, (e) => {
  // @ts-expect-error: misspelt.
  bv.sum(e.amont);
  // @ts-expect-error: a string has no sum.
  bv.sum(e.coupon);
  // @ts-expect-error: bytes do not read back.
  bv.first(e.digest);
  // @ts-expect-error: a coordinate is a field, not an expression.
  bv.geoSpread(e.amount.add(1), e.amount);
  // @ts-expect-error: `where` takes a condition.
  bv.count({ where: e.amount });
  // @ts-expect-error: a string is not compared with a number.
  e.coupon.eq(5);
  // @ts-expect-error: nor with a numeric field.
  e.coupon.eq(e.items);
  // @ts-expect-error: strings have no arithmetic.
  e.coupon.add(1);
  // @ts-expect-error: numbers have no logic.
  e.items.and(e.is_gift);
  // @ts-expect-error: `q` is required.
  bv.quantile(e.amount, { window: "1h" });
  // @ts-expect-error: `halfLife` is required.
  bv.ewma(e.amount, {});

  // @ts-expect-error: lifetime only.
  bv.first(e.amount, { window: "1h" });
  // @ts-expect-error: lifetime only.
  bv.hasSeen({ window: "1h" });
  const shared = { where: e.is_gift, window: "1h" } as const;
  bv.count(shared);
  // @ts-expect-error: lifetime only, also when the options are not written in place.
  bv.lastSeen(shared);
  return counted();
});
// @ts-expect-error: a feature is made by an operator.
bv.table("T", Order, { key: "user_id" }, (e) => ({ amount: e.amount }));

// Durations.
expectTypeOf<"1ms" | "30s" | "100m" | "24h" | "365d">().toExtend<bv.Duration>();
type Durations<Text> = Text extends bv.Duration ? Text : never;
expectTypeOf<
  Durations<"" | "1" | "h" | "0s" | "-5m" | "1.5h" | "1 h" | "1w" | "1h30m" | "0x1s" | "1e3s" | "forever">
>().toBeNever();
// @ts-expect-error: a number has no unit.
bv.count({ window: 3600 });

// Each step of a chain changes the fields that the next one sees.
const Chained = Order.filter((e) => e.amount.gt(0))
  .withColumns((e) => ({ cents: e.amount.mul(100).cast("i64"), items: e.items.gt(1) }))
  .rename({ user_id: "buyer_id" })
  .cast({ order_id: "str" })
  .fillna({ coupon: "none" })
  .drop("amount")
  .select("buyer_id", "order_id", "cents", "items");
expectTypeOf(Chained.schema).toEqualTypeOf<{
  buyer_id: "str";
  order_id: "str";
  cents: "i64";
  items: "bool";
}>();
// @ts-expect-error: renamed away.
bv.table("T", Chained, { key: "user_id" }, counted);
// @ts-expect-error: one of the two is misspelt.
Order.rename({ user_id: "buyer_id", amont: "total" });
// @ts-expect-error: one of the two is misspelt.
Order.cast({ items: "str", amont: "i64" });
// @ts-expect-error: the default has the wrong type.
Order.fillna({ coupon: 0 });
// @ts-expect-error: a filter is a condition.
Order.filter((e) => e.amount);

// The app.
declare const app: bv.App;
const order = { user_id: "u1", order_id: 1n, items: 1, amount: 9.5, is_gift: false };
const Visit = bv.event("Visit", { user_id: bv.str() });
const Visitor = bv.table("Visitor", Visit, { key: "user_id" }, () => ({ visits: bv.count() }));

expectTypeOf(await app.register(Order, Buyer)).toEqualTypeOf<bv.Registration>();
expectTypeOf(await app.register([Buyer], { dryRun: true })).toEqualTypeOf<bv.Diff>();
expectTypeOf(await app.register([Buyer], { force: true })).toEqualTypeOf<bv.Registration>();

await app.push(Order, order);
await app.push("Order", { anything: 1 });
// @ts-expect-error: misspelt.
await app.push(Order, { ...order, cupon: "x" });
// @ts-expect-error: a field is missing.
await app.push(Order, { user_id: "u1" });
// @ts-expect-error: the wrong type.
await app.pushMany(Order, [{ ...order, amount: "9.5" }]);
// @ts-expect-error: a table takes no pushes.
await app.push(Buyer, order);
// @ts-expect-error: nor does a chain.
await app.push(Chained, order);

expectTypeOf(await app.get(Buyer, "u1")).toEqualTypeOf<bv.RowOf<typeof Buyer>>();
expectTypeOf(await app.get(Buyer, "u1", { features: ["has_paid"] })).toEqualTypeOf<{ has_paid: boolean }>();
expectTypeOf(await app.get(Pair, ["u1", 2], { timeoutMs: 5 })).toEqualTypeOf<{ orders: number }>();
expectTypeOf(await app.get(Shop)).toEqualTypeOf<{ orders: number }>();
expectTypeOf(await app.get("Buyer", "u1")).toEqualTypeOf<Record<string, unknown>>();
const lookUp = <T extends bv.Table>(table: T, key: bv.KeyOf<T>) => app.get(table, key);
expectTypeOf(await lookUp(Visitor, "u1")).toEqualTypeOf<{ visits: number }>();
// @ts-expect-error: the key is a string.
await app.get(Buyer, 1);
// @ts-expect-error: the key is missing.
await app.get(Buyer);
// @ts-expect-error: the key's parts are in the wrong order.
await app.get(Pair, [2, "u1"]);
// @ts-expect-error: misspelt.
await app.get(Buyer, "u1", { features: ["has_payed"] });

expectTypeOf(await app.batchGet(Visitor, ["u1", "u2"])).toEqualTypeOf<{ visits: number }[]>();
expectTypeOf(
  await app.batchGet([
    [Visitor, "u1"],
    [Pair, ["u1", 2]],
  ]),
).toEqualTypeOf<[{ visits: number }, { orders: number }]>();
// @ts-expect-error: each key is checked against its own table.
await app.batchGet([[Visitor, ["u1", 2]]]);

const { features } = await app.pushAndGet(Order, order, [Buyer, Pair]);
expectTypeOf(features).toEqualTypeOf<{ Buyer: bv.RowOf<typeof Buyer>; Pair: { orders: number } }>();
// @ts-expect-error: that table reads another event.
await app.pushAndGet(Order, order, [Visitor]);
