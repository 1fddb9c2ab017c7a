import { buffer } from "./buffer.js";
import { core } from "./core.js";
import { decay } from "./decay.js";
import { geo } from "./geo.js";
import type { Family } from "./history.js";
import { point } from "./point.js";
import { recency } from "./recency.js";
import { sketch } from "./sketch.js";
import { velocity } from "./velocity.js";

export const FAMILIES = { core, sketch, point, recency, decay, velocity, buffer, geo };

export const OPERATORS: Family = Object.assign({}, ...Object.values(FAMILIES));
