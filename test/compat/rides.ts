/** The small pipeline that most cases start from. */
import { eventNode, type Features, tableNode } from "../../bench/workloads/workload.js";
import { push, register } from "./requests.js";

export const RIDE_FIELDS = { rider: "str", city: "str", fare: "f64", stops: "i64", pooled: "bool" };
export const Ride = eventNode("Ride", RIDE_FIELDS);
export const RIDER_FEATURES: Features = {
  trips: ["count", { window: "1h" }],
  spent: ["sum", { field: "fare" }],
  last_city: ["last", { field: "city" }],
};

/** A table on `Ride`, whose `chain` of ops runs before it groups. */
export function rideTable(
  features: Features,
  { name = "Riders", keys = ["rider"], chain = [] as object[] } = {},
) {
  const node = tableNode(name, "Ride", keys, features);
  return { ...node, ops: [...chain, ...node.ops] };
}

export const Riders = rideTable(RIDER_FEATURES);
export const ride = (changes = {}) => ({
  rider: "r7",
  city: "Oslo",
  fare: 12.5,
  stops: 3,
  pooled: true,
  ...changes,
});
export const pushRide = (changes = {}) => push("Ride", ride(changes));

export const registered = register([Ride, Riders]);
/** Two rides of `r7`, whose fares add up to a whole number, and one of `r8`. */
export const ridden = [
  registered,
  pushRide(),
  pushRide({ city: "Bergen", fare: 7.5 }),
  pushRide({ rider: "r8" }),
];
