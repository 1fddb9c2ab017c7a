/** Chains and expressions mean on the engine what their types say. */
import { expect, test } from "vitest";
import * as bv from "../index.js";

const Ride = bv.event("Ride", {
  rider: bv.str(),
  fare: bv.f64(),
  stops: bv.i64(),
  trip: bv.bigint(),
  note: bv.str().optional(),
});
const RIDE = { rider: 'O\'Hare \\ "é"\n', fare: 7, stops: 3, trip: 2n ** 60n };

/** The fields of the ride after it has been through the stream. */
async function through(stream) {
  const Latest = bv.table("Latest", stream, { key: [] }, (e) =>
    Object.fromEntries(Object.entries(e).map(([name, column]) => [name, bv.last(column)])),
  );
  await using app = await bv.open();
  await app.register(Latest);
  await app.push(Ride, RIDE);
  return await app.get(Latest);
}

test("steps run in order", async () => {
  const stream = Ride.filter((e) => e.fare.gte(7))
    .fillna({ note: "none" })
    .cast({ stops: "str", fare: "bigint" })
    .rename({ stops: "rider", rider: "stops" })
    .drop("stops")
    .select("rider", "note", "fare");
  expect(await through(stream)).toEqual({ rider: "3", note: "none", fare: 7n });
  expect(await through(Ride.select("fare").filter((e) => e.fare.lt(7)))).toEqual({ fare: null });
});

test("each new column sees the fields as they were, so two can swap", async () => {
  const stream = Ride.select("fare", "stops").withColumns((e) => ({
    fare: e.stops,
    stops: e.fare,
    was: e.fare,
  }));
  expect(await through(stream)).toEqual({ fare: 3, stops: 7, was: 7 });
});

test.each([
  [(e) => e.rider.eq(RIDE.rider), true],
  [(e) => e.stops.div(2), 1.5],
  [(e) => e.stops.intDiv(2), 1],
  [(e) => e.fare.div(0), null],
  [(e) => e.trip.add(1).sub(e.stops), 2n ** 60n - 2n],
  [(e) => e.stops.mul(2n), 6n],
  [(e) => bv.lit(10).sub(e.fare.mul(0.5)), 6.5],
  [(e) => e.stops.isIn(Array.from({ length: 1000 }, (_, n) => n + 3)), true],
  [(e) => e.note.ne("x"), null],
  [(e) => bv.or(e.note.isNotNull(), e.fare.lte(1e-7), e.fare.gt(1e21)).not(), true],
  [(e) => bv.quadkey(e.fare, e.stops, 1), 3],
])("%s is %s", async (build, x) => {
  expect(await through(Ride.withColumns((e) => ({ x: build(e) })).select("x"))).toEqual({ x });
});
