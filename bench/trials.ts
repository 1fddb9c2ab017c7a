/** The runs that the suites are made of, and the columns that present them. */
import type { RunningServer, ServerName } from "../scripts/servers.js";
import { Generator, type Phase, type Shape } from "./load/generator.js";
import type { Tape } from "./load/tape.js";
import type { Traffic } from "./load/traffic.js";
import {
  BEAVA_LOG_BUFFER_BYTES,
  cpuSeconds,
  type Launch,
  post,
  residentBytes,
  withServer,
} from "./server.js";
import type { Sample, Settings, Trial } from "./suite.js";
import type { Column } from "./table.js";
import type { Workload } from "./workloads/workload.js";

export type Speed = {
  perSecond: number;
  perCpuSecond: number;
  p50Ms: number;
  p99Ms: number;
  /** The share of one core that the load generator took. */
  generatorCpu: number;
};

export type Memory = { residentBytes: number; growthBytes: number; entities: number };

export type TrialSettings = Settings & Shape & Launch;

export const WARM_UP_SECONDS = 0.4;
export const LARGE_WARM_UP_SECONDS = 2;
const FILL_IN_FLIGHT_MIN = 256;

export function warmUpSeconds({ quick }: Settings, { isLarge }: Workload): number {
  if (quick) return WARM_UP_SECONDS / 2;
  return isLarge ? LARGE_WARM_UP_SECONDS : WARM_UP_SECONDS;
}

/** Times one phase of a load on process `pid`. A request stands for `weight` units of work. */
export async function timePhase(load: Generator, pid: number, phase: Phase, weight = 1): Promise<Speed> {
  const [serverBefore, generatorBefore] = [cpuSeconds(pid), process.cpuUsage()];
  const { requests, seconds, p50Ms, p99Ms } = await load.play(phase);
  const { user, system } = process.cpuUsage(generatorBefore);
  return {
    perSecond: (requests * weight) / seconds,
    perCpuSecond: (requests * weight) / (cpuSeconds(pid) - serverBefore),
    p50Ms,
    p99Ms,
    generatorCpu: (user + system) / 1e6 / seconds,
  };
}

/**
 * Registers, fills the tables, warms up, times the load and reads every count back.
 *
 * Memory is taken after the fill, when both servers have had exactly the same events. Windows that
 * roll are full only after some time, so there it is taken at the end, when the faster server has had
 * more events. beava's log buffers are left out of its growth, at their full size; Freshet's buffers,
 * compiled code and heap all count.
 *
 * `goOn` may put the warm server to further use, and adds figures of its own.
 */
export function pushTrial(
  traffic: Traffic,
  settings: TrialSettings,
  goOn?: (server: RunningServer, load: Generator) => Promise<Sample>,
): Trial<Speed & Memory> {
  const { workload, tape, encoding } = traffic;
  return (name: ServerName) =>
    withServer(name, settings, async (server) => {
      // Both servers finish setting up after they have bound their ports.
      await post(server, "/ping", {});
      const emptyBytes = residentBytes(server.pid) + (name === "beava" ? BEAVA_LOG_BUFFER_BYTES : 0);
      await post(server, "/register", { nodes: workload.nodes });
      return Generator.use(server[tape.protocol.port], tape, settings, async (load) => {
        const depth = Math.max(settings.depth, Math.ceil(FILL_IN_FLIGHT_MIN / settings.connections));
        await load.play({ untilSent: tape.intro, depth });
        let [resident, sent] = [residentBytes(server.pid), load.sent];
        if (!workload.playsOnce)
          await load.play({ seconds: workload.rollsAfterSeconds ?? warmUpSeconds(settings, workload) });
        const phase = workload.playsOnce
          ? { untilSent: tape.intro + workload.playsOnce }
          : { seconds: settings.seconds };
        const weight = encoding.events / (settings.steps ?? 1);
        const speed = await timePhase(load, server.pid, phase, weight);
        if (workload.rollsAfterSeconds || workload.playsOnce)
          [resident, sent] = [residentBytes(server.pid), load.sent];
        const further = await goOn?.(server, load);
        await traffic.verify(server, load.sent, settings);
        const growthBytes = Math.max(0, resident - emptyBytes);
        return {
          ...further,
          ...speed,
          residentBytes: resident,
          growthBytes,
          entities: workload.entities ?? traffic.entities(sent),
        };
      });
    });
}

/** Registers a workload and pushes its fill, flat out or evenly over `seconds`. */
export async function fill(
  server: RunningServer,
  { workload, tape }: Traffic,
  seconds?: number,
): Promise<void> {
  await post(server, "/register", { nodes: workload.nodes });
  const depth = tape.protocol.port === "tcpPort" ? 4096 : FILL_IN_FLIGHT_MIN;
  const phase = seconds ? { seconds, rate: tape.intro / seconds } : { untilSent: tape.intro };
  await Generator.use(server[tape.protocol.port], tape, { connections: 1, depth }, (load) =>
    load.play(phase),
  );
}

export interface ReadOptions {
  fillSeconds?: number;
  rowsPerRequest?: number;
  rate?: number;
  /** One request at a time is too few for V8 to optimise the read path within the warm-up. */
  warmUpDepth?: number;
}

/** Fills the tables, checks the counts, warms up and times a tape of reads. */
export function readTrial(
  traffic: Traffic,
  reads: Tape,
  settings: TrialSettings & ReadOptions,
): Trial<Speed> {
  const { fillSeconds, rowsPerRequest, seconds, rate, warmUpDepth } = settings;
  return (name) =>
    withServer(name, settings, async (server) => {
      await fill(server, traffic, fillSeconds);
      await traffic.verify(server, traffic.tape.intro);
      return Generator.use(server[reads.protocol.port], reads, settings, async (load) => {
        const warmUp = { seconds: warmUpSeconds(settings, traffic.workload) };
        await load.play({ ...warmUp, depth: warmUpDepth });
        // A few requests at a time take other branches than a full pipeline does.
        if (rate || warmUpDepth) await load.play({ ...warmUp, rate });
        return timePhase(load, server.pid, { seconds, rate }, rowsPerRequest);
      });
    });
}

/** For a row on which each server is given the requests that suit it best. */
export const eachItsOwn =
  <S extends Sample>(trials: Record<ServerName, Trial<S>>): Trial<S> =>
  (name) =>
    trials[name](name);

export const speedColumns = (unit: string): Column<Speed>[] => [
  { heading: `k ${unit}/s`, value: (sample) => sample.perSecond / 1000, better: "higher" },
  { heading: `k ${unit}/CPU s`, value: (sample) => sample.perCpuSecond / 1000, better: "higher" },
  { heading: "p50 ms", value: (sample) => sample.p50Ms },
  { heading: "p99 ms", value: (sample) => sample.p99Ms },
  { heading: "Generator CPU %", value: (sample) => Math.round(sample.generatorCpu * 100) },
];

export const memoryColumns: Column<Memory>[] = [
  { heading: "Resident MiB", value: (sample) => sample.residentBytes / 2 ** 20, better: "lower" },
  { heading: "Growth MiB", value: (sample) => sample.growthBytes / 2 ** 20 },
  {
    heading: "Growth, bytes/entity",
    value: (sample) => sample.growthBytes / sample.entities,
    better: "lower",
  },
];
