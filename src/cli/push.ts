import { MsgpackReader } from "../codec/msgpack-reader.js";
import { skipValue } from "../codec/tree.js";
import { FreshetError, quote, quoteAll } from "../core/errors.js";
import {
  type Batch,
  type Column,
  type ColumnType,
  nameOfSource,
  type ReadOptions,
  readRows,
} from "../files/index.js";
import type { EventNode } from "../sdk/authoring/nodes.js";
import { CommandError, ExitCode, reportFailure } from "./failure.js";
import { toJson } from "./output.js";
import { ProgressBar } from "./progress.js";
import { type Bodies, ParcelQueue } from "./push-encoder.js";
import { PushJob, type Send } from "./push-job.js";
import { describeRemainder, describeSuccess, summarize } from "./push-report.js";
import { type BatchAck, eventsOf, type ServerOptions, withServer } from "./remote.js";
import { paint, printable } from "./terminal.js";

interface PushOptions extends ServerOptions, Omit<ReadOptions, "columns"> {
  column?: Map<string, string>;
  batchSize?: number;
  dryRun?: boolean;
  json?: boolean;
}

export async function push(event: string, path: string | undefined, options: PushOptions): Promise<void> {
  if (path === undefined && process.stdin.isTTY) {
    throw new CommandError("name a file to push, or pipe one in", ExitCode.usage);
  }
  await withServer(options, async (server) => {
    const events = eventsOf(await server.pipeline());
    const node = events.find(({ name }) => name === event);
    if (node === undefined) {
      const known = quoteAll(events.map(({ name }) => name));
      throw new CommandError(`no event is named ${quote(event)}; registered events: ${known}`);
    }
    await pushFile(
      node,
      path ?? "-",
      options.dryRun ? checkText : (bodies) => server.pushBatch(event, bodies),
      options,
    );
  });
}

async function pushFile(node: EventNode, path: string, send: Send, options: PushOptions): Promise<void> {
  const fields = fieldsOf(node);
  const columns = columnsFor(fields, options.column ?? new Map());
  const unfilled = new Set(fields.keys());
  async function* read(signal: AbortSignal): AsyncGenerator<Batch> {
    for await (const batch of readRows(path, { ...options, columns, signal })) {
      for (const field of unfilled) {
        if (batch.columns[field].some((value) => value !== null && value !== "")) unfilled.delete(field);
      }
      yield batch;
    }
  }

  const queue = new ParcelQueue(Object.keys(node.schema.fields), options.batchSize);
  const job = new PushJob(nameOfSource(path), queue, send);
  const bar = new ProgressBar(() => ({ rows: job.pushed, fraction: job.fraction }));
  const interrupt = () => job.interrupt();
  process.once("SIGINT", interrupt).once("SIGTERM", interrupt);
  await job.run(read);
  process.off("SIGINT", interrupt).off("SIGTERM", interrupt);
  bar.close();

  const summary = summarize(node.name, job, options);
  if (options.json) console.log(toJson(summary));
  if (job.failure !== undefined) {
    process.exitCode = reportFailure(job.failure);
    console.error(describeRemainder(summary, job));
    return;
  }
  if (!options.json) console.log(describeSuccess(summary, bar.seconds));
  if (job.pushed > 0 && unfilled.size > 0) {
    // An optional field's column may be there under another name, and nothing else would show it.
    const names = printable(quoteAll([...unfilled].map((field) => fields[field].name)));
    console.error(`${paint("yellow", "note:", process.stderr)} no row had a value for ${names}`);
  }
}

function fieldsOf({ schema }: EventNode): Column[] {
  const optional = new Set(schema.optional_fields);
  return Object.entries(schema.fields).map(([name, type]) => ({
    name,
    type: type as ColumnType,
    optional: optional.has(name),
  }));
}

function columnsFor(fields: Column[], renamed: Map<string, string>): Column[] {
  const names = fields.map(({ name }) => name);
  for (const name of renamed.keys()) {
    if (names.includes(name)) continue;
    throw new CommandError(
      `--column names no field: ${quote(name)} is not among ${quoteAll(names)}`,
      ExitCode.usage,
    );
  }
  return fields.map((field) => ({ ...field, name: renamed.get(field.name) ?? field.name }));
}

/** Stands in for the server in a dry run, with its one check that reading by type has not already made. */
async function checkText({ count, bytes }: Bodies): Promise<BatchAck> {
  const reader = new MsgpackReader().reset(bytes);
  for (let index = 0; index < count; index++) {
    skipValue(reader);
    if (reader.sawControl) {
      throw new FreshetError("control_character_in_string", "a text holds a control character", {
        path: `bodies[${index}]`,
      });
    }
  }
  return {};
}
