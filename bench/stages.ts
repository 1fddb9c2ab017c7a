/** Where the server's main thread spends its time, by stage, from a CPU profile. */
import { existsSync, readFileSync } from "node:fs";
import type { Profiler, Runtime } from "node:inspector";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import type { RunningServer } from "../scripts/servers.js";
import type { Generator, Phase } from "./load/generator.js";
import { Traffic } from "./load/traffic.js";
import { fill } from "./trials.js";
import { countedTable, eventNode, pipeline } from "./workloads/workload.js";

/** For the environment of a server that may be profiled. */
export const WITH_PROFILER = {
  NODE_OPTIONS: `--require ${JSON.stringify(fileURLToPath(new URL("profiler.cjs", import.meta.url)))}`,
};

/**
 * Each pattern is tried on a function's file and name; generated functions have no file. A function that
 * matches none belongs to the stage of its caller, and so does all that runs under `WHOLE_STAGES`.
 */
const PATTERNS = {
  Sockets:
    /^node:(net|internal\/stream)|\/server\/(borrowed-reads|session|tcp|connections)\.js|^ \(program\)$/,
  Prefetch: / lookAhead$/,
  Decode: /\/engine\/(decoder|openings|streaks|pushes)\.js/,
  Evaluate: /^ evaluate$/,
  Update: /^ apply$/,
  Log: /\/storage\/(log|blocks|disk|store|snapshot)\.js|^node:internal\/fs/,
  Acks: /\/server\/(acks|replies|reply-buffers)\.js/,
  GC: /^ \(garbage collector\)$/,
  Idle: /^ \(idle\)$/,
};
const WHOLE_STAGES: Stage[] = ["Prefetch", "Evaluate", "Update"];

export type Stage = keyof typeof PATTERNS | "Other";
export const STAGES = [...Object.keys(PATTERNS), "Other"] as Stage[];

function stageOf({ url, functionName }: Runtime.CallFrame, callers: Stage): Stage {
  if (WHOLE_STAGES.includes(callers)) return callers;
  const own = Object.entries(PATTERNS).find(([, pattern]) => pattern.test(`${url} ${functionName}`));
  // Everything runs under the socket's callback, which must not stand for it.
  return (own?.[0] as Stage) ?? (callers === "Sockets" && url.startsWith("file:") ? "Other" : callers);
}

/** Each stage's share of the samples. */
export function stageShares({ nodes }: Profiler.Profile): Record<Stage, number> {
  const shares = Object.fromEntries(STAGES.map((stage) => [stage, 0])) as Record<Stage, number>;
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const total = nodes.reduce((sum, { hitCount = 0 }) => sum + hitCount, 0);
  function visit({ callFrame, hitCount = 0, children = [] }: Profiler.ProfileNode, callers: Stage): void {
    const stage = stageOf(callFrame, callers);
    shares[stage] += hitCount / total;
    for (const id of children) visit(byId.get(id)!, stage);
  }
  visit(nodes[0], "Other");
  return shares;
}

const ANSWER_MS_MAX = 30_000;

async function signalFor({ pid, dataDir }: RunningServer, name: string): Promise<string> {
  const [path, deadlineMs] = [join(dataDir, name), performance.now() + ANSWER_MS_MAX];
  process.kill(pid, "SIGUSR2");
  while (!existsSync(path)) {
    if (performance.now() > deadlineMs) throw new Error("the server's profiler did not answer");
    await sleep(1);
  }
  return readFileSync(path, "utf8");
}

/**
 * A profile charges an inlined function to its caller, and V8 inlines the stages of a pipeline's only event type
 * into one loop. A burst of a second type keeps them apart.
 */
async function separateStages(server: RunningServer, nodes: object[]): Promise<void> {
  const other = pipeline([eventNode("Other", { id: "i64" })], [countedTable("Others", "Other", ["id"], {})]);
  const events = () => (id: number) => ({ event: "Other", body: { id } });
  await fill(
    server,
    new Traffic({ ...other, nodes: [...nodes, ...other.nodes], fill: 2000, loop: 0, events }),
  );
}

/** Profiles a server that was started `WITH_PROFILER` and has `nodes` registered, while it plays `phase`. */
export async function profileStages(
  server: RunningServer,
  nodes: object[],
  load: Generator,
  warmUp: Phase,
  phase: Phase,
) {
  await separateStages(server, nodes);
  await load.play(warmUp);
  await signalFor(server, "profiling");
  await load.play(phase);
  return stageShares(JSON.parse(await signalFor(server, "profile.json")) as Profiler.Profile);
}
