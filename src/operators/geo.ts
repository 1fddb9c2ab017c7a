import type { Value } from "../core/value.js";
import { numbers } from "../memory/layout.js";
import { addMoment, Moment } from "./moments.js";
import { defineOperator, type Example } from "./operator.js";
import { BUFFER_LENGTH_MAX, integer } from "./params.js";
import { Kept } from "./point.js";
import { State, type Wiring } from "./state.js";

const EARTH_RADIUS_KM = 6371;
const KM_PER_DEGREE = 111.32;
const RADIANS = Math.PI / 180;

function haversineKm(latA: number, lonA: number, latB: number, lonB: number): number {
  const north = Math.sin(((latB - latA) * RADIANS) / 2);
  const east = Math.sin(((lonB - lonA) * RADIANS) / 2);
  const h = north * north + Math.cos(latA * RADIANS) * Math.cos(latB * RADIANS) * east * east;
  return 2 * EARTH_RADIUS_KM * Math.asin(Math.sqrt(Math.min(Math.max(h, 0), 1)));
}

/** The longitude, turned to within 180 degrees of a reference, so that means work across the date line. */
function near(lon: number, reference: number): number {
  return Math.abs(lon - reference) <= 180 ? lon : lon - 360 * Math.round((lon - reference) / 360);
}

const enum Trip {
  /** The latest arrival plus one, so that 0 means never. */
  Time,
  Lat,
  Lon,
  TotalKm,
  TopSpeed,
}

abstract class Located extends State {
  protected readonly lon: Value;

  constructor(wiring: Wiring) {
    super(wiring);
    this.lon = wiring.inputs[1];
  }
}

class Path extends Located {
  static readonly id = "path";
  readonly slots = numbers(5);

  update(f64: Float64Array, at: number): void {
    const stamp = this.clock.now + 1;
    if (f64[at + Trip.Time] !== 0) {
      const km = haversineKm(f64[at + Trip.Lat], f64[at + Trip.Lon], this.input.num, this.lon.num);
      const hours = Math.max(stamp - f64[at + Trip.Time], 1) / 3_600_000;
      f64[at + Trip.TotalKm] += km;
      f64[at + Trip.TopSpeed] = Math.max(f64[at + Trip.TopSpeed], km / hours);
    }
    f64[at + Trip.Time] = stamp;
    f64[at + Trip.Lat] = this.input.num;
    f64[at + Trip.Lon] = this.lon.num;
  }
}

/** [...moments of latitude, ...moments of longitude] */
class Scatter extends Located {
  static readonly id = "scatter";
  readonly slots = numbers(2 * Moment.Slots);

  update(f64: Float64Array, at: number): void {
    const lons = at + Moment.Slots;
    addMoment(f64, lons, f64[at] === 0 ? this.lon.num : near(this.lon.num, f64[lons + Moment.Mean]));
    addMoment(f64, at, this.input.num);
  }
}

class Places extends Kept {
  static readonly id = "places";
  private readonly lon: Value;

  constructor(wiring: Wiring, samples: number) {
    super(wiring, samples, numbers(2));
    this.lon = wiring.inputs[1];
  }

  update(f64: Float64Array, at: number): void {
    const entry = this.rotate(f64, at);
    this.list.f64[entry] = this.input.num;
    this.list.f64[entry + 1] = this.lon.num;
  }

  kmFromHome(f64: Float64Array, at: number): number {
    const list = this.list.open(f64, at);
    if (list.length === 0) return Number.NaN;
    const lat = list.f64[list.entry(list.length - 1)];
    const lon = list.f64[list.entry(list.length - 1) + 1];
    let north = 0;
    let east = 0;
    for (let index = 0; index < list.length; index++) {
      const entry = list.entry(index);
      north += list.f64[entry] - lat;
      east += near(list.f64[entry + 1], lon) - lon;
    }
    return haversineKm(lat, lon, lat + north / list.length, lon + east / list.length);
  }
}

const example: Example = {
  events: [
    [0, 0, 0],
    [3_600_000, 0, 1],
    [4_500_000, 1, 1],
  ],
};
const located = { input: "point", window: "none", returns: "f64?", example } as const;
const path = { ...located, state: Path, memory: "40 bytes, shared by `geo_velocity` and `geo_distance`" };

export const geoOperators = [
  defineOperator({
    ...path,
    name: "geo_velocity",
    summary:
      "The highest speed so far between consecutive points, in km/h. A jump takes at least a millisecond.",
    read: (_, f64, at, out) => (f64[at + Trip.Time] === 0 ? out.null() : out.float(f64[at + Trip.TopSpeed])),
  }),
  defineOperator({
    ...path,
    name: "geo_distance",
    summary: "The total great-circle distance along the points, in km.",
    returns: "f64",
    read: (_, f64, at, out) => out.float(f64[at + Trip.TotalKm]),
  }),
  defineOperator({
    ...located,
    name: "geo_spread",
    summary:
      "The root-mean-square distance from the centroid, in km on a flat projection; null below two points.",
    state: Scatter,
    read(_, f64, at, out) {
      if (f64[at + Moment.Count] < 2) return out.null();
      const narrowing = Math.cos(f64[at + Moment.Mean] * RADIANS) ** 2;
      const squares = f64[at + Moment.Squares] + f64[at + Moment.Slots + Moment.Squares] * narrowing;
      out.float(KM_PER_DEGREE * Math.sqrt(squares / f64[at + Moment.Count]));
    },
    memory: "48 bytes",
  }),
  defineOperator({
    ...located,
    name: "distance_from_home",
    summary: "The km from the latest point to the mean of the latest `samples` points, itself included.",
    params: { samples: integer(BUFFER_LENGTH_MAX, { fallback: 100 }) },
    state: Places,
    config: ({ samples }) => samples,
    read: (state, f64, at, out) => out.float(state.kmFromHome(f64, at)),
    memory: "16 bytes for each of up to `samples` points",
  }),
];
