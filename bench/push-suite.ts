import type { Traffic } from "./load/traffic.js";
import { BEAVA_LOG_BUFFER_BYTES } from "./server.js";
import { compare, type Suite } from "./suite.js";
import { comparisonTable } from "./table.js";
import { type Memory, memoryColumns, pushTrial, type Speed, speedColumns } from "./trials.js";

/** A suite of pipelined pushes, one row for each named traffic, with a table of speed and one of memory. */
export function pushSuite(about: string, traffics: [name: string, build: () => Traffic][]): Suite {
  return {
    about,
    async run(settings) {
      const rows = traffics.map(([name, build]) => ({ name, prepare: () => pushTrial(build(), settings) }));
      const results = await compare(rows, settings);
      if (results.length === 0) return [];
      return [
        comparisonTable<Speed>(results, speedColumns("events")),
        comparisonTable<Memory>(results, memoryColumns),
        `Growth is over the empty server. beava's leaves out its ${BEAVA_LOG_BUFFER_BYTES / 2 ** 20} MiB of log buffers; Freshet's leaves out nothing.`,
      ];
    },
  };
}
