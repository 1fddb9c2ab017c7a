export * from "./buffer.js";
export * from "./core.js";
export * from "./decay.js";
export * from "./geo.js";
export * from "./point.js";
export * from "./recency.js";
export * from "./sketch.js";
export * from "./velocity.js";
