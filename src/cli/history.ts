/** The commands that replay history: `training-set` and `import`. */
import { quote, quoteAll } from "../core/errors.js";
import type { HistoryOptions, ImportOptions, Replayed, TrainingSetOptions } from "../history/options.js";
import type { RawNode } from "../sdk/authoring/nodes.js";
import { CommandError, ExitCode } from "./failure.js";
import { widenInlining } from "./v8-flags.js";
import { toJson } from "./output.js";
import { loadPipeline } from "./pipeline-file.js";
import { PhasedProgress } from "./progress.js";
import { countOf, formatSeconds, paint, printable } from "./terminal.js";

type Flags<Options> = Omit<Options, "events"> & {
  events?: string[];
  column?: Map<string, string>;
  json?: boolean;
};

export async function trainingSet(file: string | undefined, flags: Flags<TrainingSetOptions>): Promise<void> {
  if (file === undefined && flags.dataDir === undefined)
    throw new CommandError("name the pipeline file, before --events", ExitCode.usage);
  const { buildTrainingSet } = await import("../history/training-set.js");
  const nodes = file === undefined ? undefined : (await loadPipeline(file)).nodes;
  const events = flags.events && pairFiles(flags.events, nodes ?? []);
  await run(
    flags,
    (shared) => buildTrainingSet(nodes, { ...flags, ...shared, events }),
    ({ rows, columns }) =>
      `Wrote ${countOf(rows, "row")} of ${countOf(columns.length, "column")} to ${flags.out}`,
  );
}

export async function importFiles(file: string, flags: Flags<ImportOptions>): Promise<void> {
  const { importHistory } = await import("../history/import.js");
  const { nodes } = await loadPipeline(file);
  const events = pairFiles(flags.events!, nodes);
  await run(
    flags,
    (shared) => importHistory(nodes, { ...flags, ...shared, events }),
    (result) =>
      `Imported ${countOf(result.events, "event")}, up to ${new Date(result.until).toISOString()}, into ${flags.dataDir}`,
  );
}

/** A file without `Event=` goes with the one before it, as after a shell's `*`, or with the only event. */
function pairFiles(words: string[], nodes: RawNode[]): [string, string][] {
  const names = nodes.filter(({ kind }) => kind === "event").map(({ name }) => name);
  let event = names.length === 1 ? names[0] : undefined;
  return words.flatMap((word): [string, string][] => {
    // A directory may have an equals sign in its name, as in logs/day=1/part.csv.
    const [, named, path = word] = /^([^=/\\]+)=(.*)$/s.exec(word) ?? [];
    event = named ?? event;
    if (event !== undefined) return path === "" ? [] : [[event, path]];
    const reason = `say which event ${quote(word)} holds, as in Event=FILE; the events are ${quoteAll(names)}`;
    throw new CommandError(reason, ExitCode.usage);
  });
}

async function run<Result extends Replayed>(
  flags: Flags<unknown>,
  job: (shared: HistoryOptions) => Promise<Result>,
  describe: (result: Result) => string,
): Promise<void> {
  widenInlining();
  const startedMs = performance.now();
  const progress = new PhasedProgress();
  const stopper = new AbortController();
  const interrupt = () => stopper.abort();
  process.once("SIGINT", interrupt).once("SIGTERM", interrupt);
  let result: Result;
  try {
    const columns = Object.fromEntries(flags.column ?? []);
    result = await job({ columns, signal: stopper.signal, onProgress: (state) => progress.update(state) });
  } catch (error) {
    if (stopper.signal.aborted)
      throw new CommandError("interrupted; nothing was written", ExitCode.interrupted);
    const isUsage = error instanceof Error && "code" in error && error.code === "invalid_option";
    throw isUsage ? new CommandError(error.message, ExitCode.usage) : error;
  } finally {
    process.off("SIGINT", interrupt).off("SIGTERM", interrupt);
    progress.close();
  }
  if (flags.json) return console.log(toJson(result));
  const repeats = result.duplicates > 0 ? `, leaving out ${countOf(result.duplicates, "duplicate")}` : "";
  const took = formatSeconds((performance.now() - startedMs) / 1000);
  console.log(printable(`${describe(result)} in ${took}${repeats}.`));
  for (const note of result.notes)
    console.error(`${paint("yellow", "note:", process.stderr)} ${printable(note)}`);
}
