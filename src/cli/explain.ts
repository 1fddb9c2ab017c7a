import type { Tree } from "../codec/tree.js";
import { parseDuration } from "../core/duration.js";
import { quote } from "../core/errors.js";
import { Convention } from "../files/convention.js";
import { CellError } from "../files/errors.js";
import { orderShownBy, readEpoch, TimeReader } from "../files/times.js";
import { CommandError, ExitCode } from "./failure.js";
import { describeValue, findEntity, printLines } from "./get.js";
import { alignColumns, toJson } from "./output.js";
import { type ExplainReply, type ServerOptions, withServer } from "./remote.js";
import { countOf, paint, printable } from "./terminal.js";

interface ExplainOptions extends ServerOptions {
  at?: string;
  limit?: number;
  json?: boolean;
}

const timeText = (ms: number): string => new Date(ms).toISOString();

function readTime(text: string): number {
  const agoMs = parseDuration(text.replace(/ ago$/, ""));
  if (agoMs !== undefined) return Date.now() - agoMs;
  try {
    if (/^\d+(\.\d+)?$/.test(text)) return readEpoch(Number(text), undefined);
    return new TimeReader(new Convention(undefined, orderShownBy)).read(text);
  } catch (error) {
    if (!(error instanceof CellError)) throw error;
    const forms = "2024-01-31T09:30:00Z, as epoch seconds or milliseconds, or as an age such as 15m";
    throw new CommandError(`--at ${quote(text)} is no clear time; write it like ${forms}`, ExitCode.usage);
  }
}

export async function explain(table: string, key: string[], options: ExplainOptions): Promise<void> {
  const at = options.at === undefined ? undefined : readTime(options.at);
  await withServer(options, async (server) => {
    const { request, features } = await findEntity(server, table, key);
    const reply = await server.explain({ ...request, at, limit: options.limit });
    if (options.json) return console.log(toJson(reply));
    console.log(`${printable([table, ...key].join(" "))} at ${timeText(reply.at)}\n`);
    printFeatures(reply, features);
    console.log();
    printEvents(reply);
  });
}

function printFeatures(reply: ExplainReply, types: Record<string, { type: string }>): void {
  const { features, served = features, incomplete, retained_from } = reply;
  const differs = (name: string) => toJson(served[name]) !== toJson(features[name]);
  const names = Object.keys(features);
  const rows = names.map((name) => {
    const shown = (value: Tree) => describeValue(value, types[name]?.type ?? "");
    const mark = incomplete.includes(name) ? paint("yellow", " *") : "";
    return [printable(name) + mark, shown(features[name]), differs(name) ? shown(served[name]) : ""];
  });
  const heading = ["feature", "value", ...(names.some(differs) ? ["served now"] : [])];
  printLines(alignColumns([heading.map((text) => paint("bold", text)), ...rows]));
  if (incomplete.length > 0) {
    const note = `* Only events from ${timeText(retained_from!)} on were used, and earlier ones may count too.`;
    console.log(paint("yellow", note));
  } else if (names.some(differs)) {
    const note = "What is served differs if a feature was added without a backfill, or events were erased.";
    console.log(paint("dim", note));
  }
}

function printEvents({ event, events, event_count: count }: ExplainReply): void {
  const what = `${countOf(count, `retained ${printable(event)} event`)}`;
  if (events.length === 0) return console.log(`It has ${what}.`);
  console.log(events.length < count ? `The latest ${events.length} of ${what}:` : `${what}, newest first:`);
  const names = [...new Set(events.flatMap(({ fields }) => Object.keys(fields)))];
  const rows = events.map(({ time, fields }) => [
    timeText(time),
    ...names.map((name) => (Object.hasOwn(fields, name) ? describeValue(fields[name], "") : "")),
  ]);
  const heading = ["arrived", ...names].map((name) => paint("bold", printable(name)));
  console.log(alignColumns([heading, ...rows]).join("\n"));
}
