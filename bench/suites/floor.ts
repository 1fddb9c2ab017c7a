import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Generator } from "../load/generator.js";
import type { Tape } from "../load/tape.js";
import { FORMATS, framedPushes, Traffic } from "../load/traffic.js";
import { median, selected, type Settings, type Suite } from "../suite.js";
import { formatFigure, markdownTable } from "../table.js";
import { type Speed, timePhase, WARM_UP_SECONDS } from "../trials.js";
import { fraud } from "../workloads/fraud.js";
import { purchases } from "../workloads/purchases.js";

const WORKLOADS = [
  ["5 fields", () => purchases()],
  ["22 fields", () => fraud()],
] as const;

async function againstSink(tape: Tape, logs: boolean, settings: Settings): Promise<Speed[]> {
  const directory = await mkdtemp(join(tmpdir(), "sink-"));
  const sink = fork(new URL("../sink.ts", import.meta.url), logs ? [join(directory, "log")] : [], {
    execArgv: ["--import", "jiti/register"],
  });
  try {
    const [port] = (await once(sink, "message")) as [number];
    return await Generator.use(port, tape, settings, async (load) => {
      await load.play({ seconds: WARM_UP_SECONDS });
      const samples = [];
      // Runs are short because a sink that logs fills a disk as fast as the disk allows.
      while (samples.length < settings.runs) samples.push(await timePhase(load, sink.pid!, { seconds: 0.5 }));
      return samples;
    });
  } finally {
    sink.kill();
    await rm(directory, { recursive: true });
  }
}

export default {
  about:
    "The same pushes to a Node process that decodes nothing. Against one that only acks, the rate is the " +
    "least that the load generator can do. One that logs and syncs first, in the plainest way, shows roughly what durability costs.",
  async run(settings) {
    const rows = WORKLOADS.flatMap(([fields, workload]) =>
      FORMATS.map(([encoding, format]) => ({ name: `${fields}, ${encoding}`, workload, format })),
    );
    const cells = [];
    for (const { name, workload, format } of selected(rows, settings)) {
      const { tape } = new Traffic(workload(), framedPushes(format));
      const acking = await againstSink(tape, false, settings);
      const logging = await againstSink(tape, true, settings);
      const figures = [
        acking.map((sample) => sample.perSecond / 1000),
        acking.map((sample) => (sample.generatorCpu * 1e9) / sample.perSecond),
        logging.map((sample) => sample.perSecond / 1000),
      ];
      cells.push([name, ...figures.map(median).map(formatFigure)]);
    }
    const headings = ["Workload", "Acks only, k events/s", "Generator ns/event", "Logs first, k events/s"];
    return [markdownTable(headings, cells)];
  },
} satisfies Suite;
