import type { Imported, ImportOptions, TrainingSet, TrainingSetOptions } from "../history/options.js";
import type { App } from "./app.js";
import { type Declaration, type RawNode, registerPayload } from "./authoring/nodes.js";
import { checkOptions } from "./authoring/options.js";
import { appOver } from "./client/client.js";
import type { Clock } from "./clock.js";
import { connectBy, FETCH_SCHEMES, type Urls } from "./remote/connect.js";
import type { ConnectOptions } from "./remote/settings.js";
import { tcpEndpoint } from "./remote/tcp-link.js";

export type {
  Imported,
  ImportOptions,
  Progress,
  TrainingSet,
  TrainingSetOptions,
} from "../history/options.js";
export { type Clock, type ManualClock, manualClock } from "./clock.js";
export * from "./shared.js";

/**
 * A client of the server at a `tcp://`, `tls://`, `http://` or `https://` URL. It connects on its first call,
 * and again whenever it must. Make one and share it: calls made in the same tick travel together.
 * Given a list of a cluster's nodes, it fails over between them.
 * @example const app = bv.connect("tcp://127.0.0.1:8081", { timeoutMs: 250 });
 */
export function connect(url: Urls, options: ConnectOptions = {}): App {
  return connectBy({ "tcp:": tcpEndpoint, "tls:": tcpEndpoint, ...FETCH_SCHEMES }, url, options);
}

export interface OpenOptions {
  /** Where to keep the data. Without it, nothing outlives the process. */
  dataDir?: string | undefined;
  /** The system's clock unless given. */
  clock?: Clock | undefined;
}

/**
 * Runs the engine in this process.
 * @example await using app = await bv.open({ dataDir: "./freshet-data" });
 */
export async function open(options: OpenOptions = {}): Promise<App> {
  checkOptions("open()", options, ["dataDir", "clock"]);
  const { dataDir, clock } = options;
  if (dataDir === "") throw new TypeError("dataDir is empty; leave it out to store nothing");
  if (clock !== undefined && typeof clock.now !== "function") {
    throw new TypeError("a clock is an object with a now() method, such as bv.manualClock()");
  }
  const { openTransport } = await import("./embedded/embedded-transport.js");
  return appOver(await openTransport(dataDir, clock));
}

const HISTORY_OPTIONS =
  "events time dataDir columns format dateOrder decimal timeUnit onProgress signal".split(" ");

/**
 * Replays history, and writes each event or label with the features that a server would have given it.
 * With a `dataDir` and no declarations, the pipeline is the one that is registered there.
 * @example await bv.trainingSet([Payer], { events: { Payment: "payments.csv" }, time: "at", out: "train.parquet" });
 */
export async function trainingSet(
  declarations: readonly (Declaration | RawNode)[],
  options: TrainingSetOptions,
): Promise<TrainingSet> {
  checkOptions("trainingSet()", options, [
    ...HISTORY_OPTIONS,
    "out",
    "read",
    "labels",
    "labelTime",
    "verbatim",
  ]);
  if (!options.out) throw new TypeError("trainingSet() needs out, the file to write");
  const { buildTrainingSet } = await import("../history/training-set.js");
  const usesRegistered = declarations.length === 0 && options.dataDir !== undefined;
  return buildTrainingSet(usesRegistered ? undefined : registerPayload(declarations).nodes, options);
}

/**
 * Builds a data directory from history, so that a server or `open` starts with its windows full.
 * @example await bv.importHistory([Payer], { events: { Payment: "payments.csv" }, time: "at", dataDir: "./data" });
 */
export async function importHistory(
  declarations: readonly (Declaration | RawNode)[],
  options: ImportOptions,
): Promise<Imported> {
  checkOptions("importHistory()", options, [...HISTORY_OPTIONS, "endNow"]);
  if (!options.dataDir || !options.events) throw new TypeError("importHistory() needs events and a dataDir");
  const history = await import("../history/import.js");
  return history.importHistory(registerPayload(declarations).nodes, options);
}
