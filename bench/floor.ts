/** The least that any Node server could do with a load: `sink.ts`, from outside. */
import { fork } from "node:child_process";
import { once } from "node:events";
import { truncateSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { withDataDir } from "./data-dir.js";
import { Generator, type Phase, type Shape } from "./load/generator.js";
import type { Tape } from "./load/tape.js";
import { JITI } from "./suite.js";
import { type Speed, timePhase } from "./trials.js";

type Ports = Record<"acking" | "logging", number>;
export type Floor = (
  kind: keyof Ports,
  tape: Tape,
  shape: Shape,
  phase: Phase & { seconds: number },
) => Promise<Speed>;

const SINK = fileURLToPath(new URL("sink.ts", import.meta.url));
/** Of the timed phase. The sink has little code to warm. */
const WARM_UP_SHARE = 0.25;

export function withFloor<T>(work: (floor: Floor) => Promise<T>): Promise<T> {
  return withDataDir(async (directory) => {
    const log = join(directory, "log");
    const sink = fork(JITI, [SINK, log]);
    try {
      const [ports] = (await once(sink, "message", { signal: AbortSignal.timeout(60_000) })) as [Ports];
      return await work((kind, tape, shape, phase) =>
        Generator.use(ports[kind], tape, shape, async (load) => {
          await load.play({ ...phase, seconds: phase.seconds * WARM_UP_SHARE });
          return timePhase(load, sink.pid!, phase);
        }).finally(() => truncateSync(log)),
      );
    } finally {
      sink.kill();
    }
  });
}
