import { bufferOperators } from "./buffer.js";
import { coreOperators } from "./core.js";
import { decayOperators } from "./decay.js";
import { geoOperators } from "./geo.js";
import type { Operator } from "./operator.js";
import { pointOperators } from "./point.js";
import { recencyOperators } from "./recency.js";
import { sketchOperators } from "./sketch.js";
import { velocityOperators } from "./velocity.js";

export const FAMILIES: Record<string, Operator[]> = {
  Core: coreOperators,
  Sketch: sketchOperators,
  Point: pointOperators,
  Recency: recencyOperators,
  Decay: decayOperators,
  Velocity: velocityOperators,
  Buffer: bufferOperators,
  Geo: geoOperators,
};

/** Every operator, by its name and by its aliases. */
export const OPERATORS: ReadonlyMap<string, Operator> = new Map(
  Object.values(FAMILIES)
    .flat()
    .flatMap((operator) =>
      [operator.name, ...(operator.aliases ?? [])].map((name) => [name, operator] as const),
    ),
);
