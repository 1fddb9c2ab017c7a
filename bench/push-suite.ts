import { type Floor, withFloor } from "./floor.js";
import type { Traffic } from "./load/traffic.js";
import { BEAVA_LOG_BUFFER_BYTES } from "./server.js";
import { profileStages, STAGES, WITH_PROFILER } from "./stages.js";
import { compare, type Result, type Sample, type Settings, type Suite } from "./suite.js";
import { comparisonTable, formatFigure, markdownTable } from "./table.js";
import { eachItsOwn, type Memory, memoryColumns, pushTrial, type Speed, speedColumns } from "./trials.js";

export type NamedTraffic = [name: string, build: () => Traffic];

/** Short, because a sink that logs fills a disk as fast as the disk allows. */
const EXTRA_SECONDS_MAX = 0.5;

/** After its timed phase, the same server is profiled; then the same bytes go to the floor. */
function explainedTrial(traffic: Traffic, settings: Settings, floor: Floor) {
  const seconds = Math.min(settings.seconds / 3, EXTRA_SECONDS_MAX);
  const { workload, tape } = traffic;
  const trial = pushTrial(traffic, { ...settings, freshetEnv: WITH_PROFILER }, (server, load) => {
    const end = workload.playsOnce ? tape.length : Infinity;
    const warmUp = { seconds, untilSent: Math.ceil((load.sent + end) / 2) };
    return profileStages(server, workload.nodes, load, warmUp, { seconds, untilSent: end });
  });
  return async () => ({
    ...(await trial("freshet")),
    floorPerSecond: (await floor("logging", tape, settings, { seconds })).perSecond,
  });
}

function stagesTable(results: Result<Sample>[]): string {
  const rows = results.flatMap(({ name, freshet }) => {
    if (!freshet) return [];
    const [eventNs, floorNs] = [1e9 / freshet.perSecond, 1e9 / freshet.floorPerSecond];
    const shares = STAGES.map((stage) => (100 * freshet[stage]).toFixed(0));
    return [[name, formatFigure(eventNs), formatFigure(floorNs), (eventNs / floorNs).toFixed(1), ...shares]];
  });
  const stages = STAGES.map((stage, index) => (index === 0 ? `% in: ${stage}` : stage));
  return markdownTable(["Workload", "ns/event", "Floor", "Times the floor", ...stages], rows);
}

/** A suite of pipelined pushes, one row for each named traffic, with tables of speed, stages and memory. */
export function pushSuite(about: string, traffics: (settings: Settings) => NamedTraffic[]): Suite {
  return {
    about: `${about} Growth is over the empty server; beava's leaves out its ${BEAVA_LOG_BUFFER_BYTES / 2 ** 20} MiB of log buffers, and Freshet's nothing.`,
    run: (settings) =>
      withFloor(async (floor) => {
        const rows = traffics(settings).map(([name, build]) => ({
          name,
          prepare() {
            const traffic = build();
            return eachItsOwn({
              freshet: explainedTrial(traffic, settings, floor),
              beava: pushTrial(traffic, settings),
            });
          },
        }));
        const results = await compare(rows, settings);
        return [
          comparisonTable<Speed>(results, speedColumns("events")),
          stagesTable(results),
          comparisonTable<Memory>(results, memoryColumns),
        ];
      }),
  };
}
