/**
 * The parts of zod that a server needs from its start. The build bundles them into this one module, since loading
 * zod's hundred files, most of them translations, is a seventh of the time to start (the `startup` benchmark).
 */
export {
  array,
  boolean,
  discriminatedUnion,
  enum,
  type infer,
  int,
  literal,
  map,
  preprocess,
  strictObject,
  string,
  union,
  unknown,
  type ZodRawShape,
  type ZodType,
} from "zod";
