import { withFloor } from "../floor.js";
import { FORMATS, framedPushes, Traffic } from "../load/traffic.js";
import { selected, type Suite } from "../suite.js";
import { formatFigure, markdownTable } from "../table.js";
import { fraud } from "../workloads/fraud.js";
import { purchases } from "../workloads/purchases.js";

const WORKLOADS = [
  ["5 fields", purchases],
  ["22 fields", fraud],
] as const;
/** The process decodes nothing, so a short loop is as good as a long one. */
const SIZES = { fill: 0, loop: 20_000 };

export default {
  about:
    "The same pushes to a process that only acknowledges them, to show that the load generator is not the limit.",
  run: (settings) =>
    withFloor(async (floor) => {
      const rows = WORKLOADS.flatMap(([fields, workload]) =>
        FORMATS.map(([encoding, format]) => ({ name: `${fields}, ${encoding}`, workload, format })),
      );
      const cells = [];
      for (const { name, workload, format } of selected(rows, settings)) {
        const { tape } = new Traffic({ ...workload(), ...SIZES }, framedPushes(format));
        const { perSecond, generatorCpu } = await floor("acking", tape, settings, {
          seconds: settings.seconds / 2,
        });
        cells.push([name, ...[perSecond / 1000, (generatorCpu * 1e9) / perSecond].map(formatFigure)]);
      }
      return [markdownTable(["Workload", "k events/s", "Generator ns/event"], cells)];
    }),
} satisfies Suite;
