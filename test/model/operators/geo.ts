import { near } from "../expected.js";
import { isNumeric, type Value } from "../values.js";
import type { Family, History } from "./history.js";
import { mean, populationVariance, total } from "./statistics.js";

interface Place {
  lat: number;
  lon: number;
}

const EARTH_RADIUS_KM = 6371;
const KM_PER_DEGREE = 111.32;
const HOUR_MS = 3_600_000;
/** A millimetre: far above the rounding of a coordinate, far below any real distance. */
const SLACK_KM = 1e-6;

const radians = (degrees: number) => (degrees * Math.PI) / 180;
const unwrap = (lon: number, reference: number) => lon - 360 * Math.round((lon - reference) / 360);

function distanceKm(a: Place, b: Place): number {
  const h =
    Math.sin(radians(b.lat - a.lat) / 2) ** 2 +
    Math.cos(radians(a.lat)) * Math.cos(radians(b.lat)) * Math.sin(radians(b.lon - a.lon) / 2) ** 2;
  return 2 * EARTH_RADIUS_KM * Math.asin(Math.sqrt(Math.min(h, 1)));
}

const points = (h: History) =>
  h.matches.flatMap(({ t, x }) => {
    const [lat, lon] = (x as Value[]).map((degrees) => (isNumeric(degrees) ? Number(degrees) : NaN));
    return Number.isFinite(lat) && Number.isFinite(lon) ? [{ t, lat, lon }] : [];
  });

const legs = (h: History) =>
  points(h).flatMap((to, i, all) =>
    i === 0 ? [] : [{ km: distanceKm(all[i - 1], to), ms: to.t - all[i - 1].t }],
  );

export const geo: Family = {
  geo_velocity(h) {
    const speeds = legs(h).map(({ km, ms }) => km / (Math.max(ms, 1) / HOUR_MS));
    return points(h).length === 0 ? null : near(speeds.reduce((a, b) => Math.max(a, b), 0));
  },

  geo_distance: (h) => near(total(legs(h).map(({ km }) => km))),

  geo_spread(h) {
    const lats = points(h).map(({ lat }) => lat);
    if (lats.length < 2) return null;
    const lons: number[] = [];
    for (const { lon } of points(h)) lons.push(lons.length === 0 ? lon : unwrap(lon, mean(lons)));
    const variance = populationVariance(lats) + populationVariance(lons) * Math.cos(radians(mean(lats))) ** 2;
    return near(KM_PER_DEGREE * Math.sqrt(variance), SLACK_KM);
  },

  distance_from_home(h) {
    const recent = points(h).slice(-(h.params.samples ?? 100));
    const newest = recent.at(-1);
    if (!newest) return null;
    const home = {
      lat: mean(recent.map(({ lat }) => lat)),
      lon: mean(recent.map(({ lon }) => unwrap(lon, newest.lon))),
    };
    return near(distanceKm(newest, home), recent.length > 1 ? SLACK_KM : 0);
  },
};
