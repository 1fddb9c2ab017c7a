import type { Column } from "../authoring/expression.js";
import { type Feature, type Lifetime, ofPoint } from "../authoring/feature.js";
import type { NumericType } from "../authoring/field.js";

/**
 * The highest speed so far between consecutive points, in km/h.
 * @example bv.geoVelocity(e.lat, e.lon)
 */
export function geoVelocity(
  lat: Column<NumericType>,
  lon: Column<NumericType>,
  options?: Lifetime,
): Feature<number | null> {
  return ofPoint("geoVelocity", lat, lon, options);
}

/**
 * The total distance along the points, in km.
 * @example bv.geoDistance(e.lat, e.lon)
 */
export function geoDistance(
  lat: Column<NumericType>,
  lon: Column<NumericType>,
  options?: Lifetime,
): Feature<number> {
  return ofPoint("geoDistance", lat, lon, options);
}

/**
 * The root-mean-square distance of the points from their centre, in km.
 * @example bv.geoSpread(e.lat, e.lon)
 */
export function geoSpread(
  lat: Column<NumericType>,
  lon: Column<NumericType>,
  options?: Lifetime,
): Feature<number | null> {
  return ofPoint("geoSpread", lat, lon, options);
}

/**
 * The km from the latest point to the centre of the latest `samples` (100) points.
 * @example bv.distanceFromHome(e.lat, e.lon)
 */
export function distanceFromHome(
  lat: Column<NumericType>,
  lon: Column<NumericType>,
  options?: Lifetime & { samples?: number },
): Feature<number | null> {
  return ofPoint("distanceFromHome", lat, lon, options, "samples");
}
