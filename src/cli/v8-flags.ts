/** V8's settings are the whole process's, so only our own commands change them. Node's command line comes first. */
import { setFlagsFromString } from "node:v8";

const isGiven = (prefix: string): boolean => process.execArgv.some((flag) => flag.startsWith(prefix));

/**
 * Lets V8 inline more than it would for a web page, so that the engine's many small functions merge into their
 * callers. It is worth up to a quarter in the push benchmarks.
 *
 * Changing a flag voids the code cache of Node's own modules, so call it once those are loaded.
 */
export function widenInlining(): void {
  if (isGiven("--max-inlined")) return;
  setFlagsFromString("--max-inlined-bytecode-size=900");
  setFlagsFromString("--max-inlined-bytecode-size-small=100");
  setFlagsFromString("--max-inlined-bytecode-size-cumulative=4000");
  setFlagsFromString("--max-inlined-bytecode-size-absolute=20000");
}

/**
 * V8 starts a full collection when new buffers outweigh a share of its heap. A cluster node's heap is small and its
 * Kafka client copies each record several times, so that took two fifths of its processor time in the benchmark.
 * This lets garbage reach four times the JavaScript heap, which holds no entities.
 */
export function collectLessOften(): void {
  if (!isGiven("--heap-growing-percent")) setFlagsFromString("--heap-growing-percent=400");
}
