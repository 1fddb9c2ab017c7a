import { setFlagsFromString } from "node:v8";

/**
 * Lets V8 inline more than it would for a web page, so that the engine's many small functions merge into their
 * callers. It is worth up to a quarter in the push benchmarks.
 *
 * The setting is the whole process's, so only our own commands make it; and it voids the code cache of Node's own
 * modules, so they make it once those are loaded. Flags on Node's command line are left as they are.
 */
export function widenInlining(): void {
  if (process.execArgv.some((flag) => flag.startsWith("--max-inlined"))) return;
  setFlagsFromString("--max-inlined-bytecode-size=900");
  setFlagsFromString("--max-inlined-bytecode-size-small=100");
  setFlagsFromString("--max-inlined-bytecode-size-cumulative=4000");
  setFlagsFromString("--max-inlined-bytecode-size-absolute=20000");
}
