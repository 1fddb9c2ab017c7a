/** What both entry points export. Nothing reachable from here imports Node's modules or the engine. */
export { FreshetError } from "../core/errors.js";
export type * from "./app.js";
export { type AnyEvent, type BodyOf, event, type EventOptions, type EventType } from "./authoring/event.js";
export {
  and,
  type Column,
  type Condition,
  type Expr,
  lit,
  not,
  or,
  quadkey,
} from "./authoring/expression.js";
export type { Feature, Filtered, Lifetime, Windowed } from "./authoring/feature.js";
export {
  bigint,
  bool,
  bytes,
  datetime,
  f64,
  type Field,
  i64,
  type Json,
  json,
  str,
} from "./authoring/field.js";
export { type Declaration, isDeclaration, type RawNode, registerPayload } from "./authoring/nodes.js";
export { type Duration, duration } from "./authoring/options.js";
export type { Columns, Stream } from "./authoring/stream.js";
export { type KeyOf, type RowOf, type Table, table } from "./authoring/table.js";
export { ConnectionError, type ConnectionErrorCode } from "./errors.js";
export * from "./operators/index.js";
export type { ConnectOptions } from "./remote/settings.js";
