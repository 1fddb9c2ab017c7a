import { access, constants, stat } from "node:fs/promises";
import { dirname } from "node:path";
import { quote, quoteAll } from "../core/errors.js";
import type { Source } from "../engine/source.js";
import type { Table } from "../engine/table.js";
import { type ColumnType, FileError, nameOfSource } from "../files/index.js";
import { cannotWrite, formatOfOutput, RowWriter } from "../files/out/writer.js";
import { dataPaths } from "../storage/directory.js";
import type { Retained } from "../storage/retained.js";
import { commonType } from "./cells.js";
import { checkInputs, eventInputs, invalidOption, labelInput, noteUnfilled } from "./inputs.js";
import type { TrainingSet, TrainingSetOptions } from "./options.js";
import { retainedEvents, TimelineCursor } from "./past.js";
import { Replayer } from "./replayer.js";
import { type Leading, RowMaker } from "./row-maker.js";
import { Sorter } from "./sorter.js";
import { freeName, type Input, Timeline } from "./timeline.js";
import { type Events, TrainingJob } from "./training-job.js";

/** Without `nodes`, the pipeline is the one that is registered in `dataDir`. */
export async function buildTrainingSet(
  nodes: readonly unknown[] | undefined,
  options: TrainingSetOptions,
): Promise<TrainingSet> {
  const { events, dataDir, read = "before", out } = options;
  if ((events === undefined) === (dataDir === undefined))
    throw invalidOption("give the history as either --events or --data-dir");
  if (read !== "before" && read !== "after") throw invalidOption('read is "before" or "after"');
  if (options.labelTime !== undefined && options.labels === undefined)
    throw invalidOption("--label-time needs --labels");
  formatOfOutput(out);
  const startedMs = performance.now();
  const retained =
    dataDir === undefined
      ? undefined
      : await (await import("../storage/retained.js")).openRetained(dataPaths(dataDir));
  const opened: { close(): unknown }[] = retained === undefined ? [] : [retained];
  try {
    return await build(new Replayer(nodes ?? retained!.nodes), retained, options, opened, startedMs);
  } finally {
    for (const each of opened) await each.close();
  }
}

async function build(
  replayer: Replayer,
  retained: Retained | undefined,
  options: TrainingSetOptions,
  opened: { close(): unknown }[],
  startedMs: number,
): Promise<TrainingSet> {
  const { registry } = replayer.engine;
  const { out, labels: labelsPath } = options;
  const inputs = retained ? [] : eventInputs(registry, options.events!, options.time);
  const { names, notes } = retained
    ? retainedEvents(retained, [...registry.sources.keys()])
    : { names: [...new Set(inputs.map(({ name }) => name))], notes: [] };
  const sources = names.map((name) => registry.sources.get(name)!);
  let tables = keepTables([...registry.tables.values()], notes, ({ plan }) =>
    names.includes(plan.event) ? undefined : `the history has no ${plan.event}`,
  );
  const labels =
    labelsPath === undefined
      ? undefined
      : labelInput(tables, labelsPath, options.labelTime ?? options.time ?? "time");
  const allInputs = labels ? [...inputs, labels] : inputs;
  checkInputs(allInputs, options);
  await checkOutput(out, allInputs);

  const readTimeline = async (files: Input[], settings: { keepsOthers: boolean; isNumbered?: boolean }) => {
    const timeline = new Timeline(dirname(out), { ...options, ...settings });
    opened.push(timeline.sorter);
    await timeline.read(files);
    return timeline;
  };
  const labelRows = labels && (await readTimeline([labels], { keepsOthers: true, isNumbered: true }));
  if (labelRows) tables = tablesOfLabels(tables, labels, labelRows, notes);
  const eventRows = await readTimeline(inputs, { keepsOthers: labels === undefined });
  notes.push(...noteUnfilled(inputs, eventRows));
  const events: Events = retained
    ? {
        cursor: retained.cursor(names),
        count: names.reduce((sum, name) => sum + retained.events.get(name)!.count, 0),
        mayRepeat: false,
      }
    : { cursor: new TimelineCursor(eventRows), count: eventRows.sorter.count, mayRepeat: true };

  const leading = labelRows ? labelColumns(labels, labelRows) : eventColumns(sources, eventRows, options);
  // CSV to CSV, a cell that no event declares stays as it was written.
  if (formatOfOutput(out).format !== "csv") {
    const typed = [...leading.types].filter(
      ([, type]) => type === "i64" || type === "f64" || type === "bool",
    );
    (labelRows ?? eventRows).readSpellings(new Set(typed.map(([name]) => name)));
  }
  const maker = new RowMaker(leading, tables);
  const readMs = performance.now();
  const writer = await RowWriter.open(out, { columns: maker.columns, verbatim: options.verbatim === true });
  const results = new Sorter(dirname(out));
  opened.push(writer, results);
  const job = new TrainingJob(replayer, events, maker, writer, options);
  await (labelRows ? job.writeLabels(labelRows, results) : job.writeEvents());
  await writer.commit();

  if (replayer.refused > 0)
    notes.push(`events left out, since a text is too long for this pipeline: ${replayer.refused}`);
  if (writer.escaped > 0) {
    notes.push(
      `cells that got an apostrophe, so that a spreadsheet does not run them: ${writer.escaped}; ` +
        "for the exact text pass --verbatim, or write Parquet",
    );
  }
  return {
    rows: job.rows,
    events: replayer.events,
    duplicates: replayer.duplicates,
    columns: maker.columns.map(({ name, type }) => ({ name, type })),
    notes,
    seconds: {
      reading: (readMs - startedMs) / 1000,
      engine: job.engineMs / 1000,
      writing: (performance.now() - readMs - job.engineMs) / 1000,
    },
  };
}

/** Finds out now, and not after the reading, that the output cannot be written or would replace an input. */
async function checkOutput(out: string, inputs: Input[]): Promise<void> {
  await access(dirname(out), constants.W_OK).catch((error: unknown) =>
    Promise.reject(cannotWrite(out, error)),
  );
  const identify = (path: string) => stat(path, { bigint: true }).catch(() => undefined);
  const existing = await identify(out);
  if (existing === undefined) return;
  if (!existing.isFile()) throw new FileError(out, {}, "exists, and is not a file");
  for (const { path } of inputs) {
    const input = await identify(path);
    if (input?.ino === existing.ino && input.dev === existing.dev)
      throw new FileError(out, {}, "is also an input; write to another file");
  }
}

/** A table that could only be empty is left out with a note, since zeros would pass for facts. */
function keepTables(
  tables: Table[],
  notes: string[],
  objection: (table: Table) => string | undefined,
): Table[] {
  return tables.filter((table) => {
    const reason = objection(table);
    if (reason !== undefined) notes.push(`${table.plan.name} is left out: ${reason}`);
    return reason === undefined;
  });
}

function tablesOfLabels(tables: Table[], { path, fields }: Input, rows: Timeline, notes: string[]): Table[] {
  const absent = fields.filter((field) => !rows.filled.has(field)).map(({ plan }) => plan.name);
  if (rows.sorter.count === 0) return tables;
  const kept = keepTables(tables, notes, ({ plan }) => {
    const part = plan.key.find(({ name }) => absent.includes(name));
    return part && `no label has a ${quote(part.name)}`;
  });
  if (absent.length === 0 || kept.some(({ plan }) => plan.key.length > 0)) return kept;
  const reason = `has the key of no table: it lacks ${quoteAll(absent)}; name a column with --column labels.FIELD=COLUMN`;
  throw new FileError(nameOfSource(path), {}, reason);
}

/** The time, the fields, and the files' other columns. A field may be the time column, and then keeps its type. */
function columnTypes(time: string, fields: Input["fields"], { others }: Timeline): Map<string, ColumnType> {
  const types = new Map<string, ColumnType>();
  if (!fields.some(({ plan }) => plan.name === time)) types.set(time, "datetime");
  for (const { plan } of fields) types.set(plan.name, commonType(types.get(plan.name), plan.type));
  for (const [name, type] of others)
    types.set(name, type ? commonType(types.get(name), type) : (types.get(name) ?? "str"));
  return types;
}

function labelColumns({ time, fields }: Input, rows: Timeline): Leading {
  const present = fields.filter((field) => rows.filled.has(field) || rows.sorter.count === 0);
  return { time, types: columnTypes(time, present, rows) };
}

function eventColumns(sources: Source[], rows: Timeline, options: TrainingSetOptions): Leading {
  const fields = sources.flatMap((source) => source.fields);
  let time = options.time ?? "time";
  // An arrival time is no field of the event, whatever that has.
  if (options.dataDir !== undefined)
    time = freeName(time, (name) => fields.some(({ plan }) => plan.name === name));
  const types = columnTypes(time, fields, rows);
  if (sources.length === 1) return { time, types };
  const event = freeName("event", (name) => types.has(name));
  return { time, event, types: new Map([[event, "str"], ...types]) };
}
