import type { Tree } from "../codec/tree.js";
import { quote, quoteAll } from "../core/errors.js";
import { CommandError, ExitCode } from "./failure.js";
import { alignColumns, cutToWidth, toJson } from "./output.js";
import { type Server, type ServerOptions, withServer } from "./remote.js";
import { countOf, paint, printable } from "./terminal.js";

/** Checks a table's name and the number of key values, and gives the request for that entity. */
export async function findEntity(server: Server, table: string, key: string[]) {
  const { tables } = await server.pipeline();
  if (!Object.hasOwn(tables, table)) {
    throw new CommandError(
      `no table is named ${quote(table)}; registered tables: ${quoteAll(Object.keys(tables))}`,
    );
  }
  const { key: keyColumns, features } = tables[table];
  if (key.length !== keyColumns.length) {
    const names = quoteAll(keyColumns.map(({ name }) => name));
    const wanted =
      keyColumns.length === 0 ? "no key" : `${countOf(keyColumns.length, "key value")} (${names})`;
    throw new CommandError(`${table} takes ${wanted}, not ${key.length}`, ExitCode.usage);
  }
  return { request: { table, key: key.length > 1 ? key : (key[0] ?? "") }, features };
}

export async function get(
  table: string,
  key: string[],
  options: ServerOptions & { json?: boolean },
): Promise<void> {
  await withServer(options, async (server) => {
    const { request, features } = await findEntity(server, table, key);
    let row = await server.get(request);
    if (Object.keys(row).length === 0) {
      row = await server.get({ ...request, fill: true });
      console.error(
        `${paint("yellow", "note:", process.stderr)} no event has reached this entity; these are the empty values`,
      );
    }
    if (options.json) return console.log(toJson(row));
    printRow(row, features);
  });
}

function printRow(row: Record<string, Tree>, features: Record<string, { type: string }>): void {
  const rows = Object.entries(row).map(([name, value]) => [
    printable(name),
    describeValue(value, features[name]?.type ?? ""),
  ]);
  printLines(alignColumns([[paint("bold", "feature"), paint("bold", "value")], ...rows]));
}

export function printLines(lines: string[]): void {
  // A histogram would fill the screen. Only lists and maps are cut, and only on a terminal.
  const width = process.stdout.isTTY ? process.stdout.columns : 0;
  const shown = lines.map((line) => (width > 0 && /[\]}]$/.test(line) ? cutToWidth(line, width) : line));
  console.log(shown.join("\n"));
  if (shown.some((line, index) => line !== lines[index]))
    console.log(paint("dim", "Long values are cut; --json has them whole."));
}

export function describeValue(value: Tree, type: string): string {
  if (value === null) return paint("dim", "null");
  if (typeof value !== "number") return toJson(value);
  const isTime = /^(timestamp|datetime)\??$/.test(type);
  return (isTime ? new Date(value).toJSON() : null) ?? String(value);
}
