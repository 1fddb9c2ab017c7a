import { toJson } from "./output.js";
import { type ServerOptions, withServer } from "./remote.js";
import { countOf, printable } from "./terminal.js";

export function erase(
  column: string,
  value: string,
  options: ServerOptions & { json?: boolean },
): Promise<void> {
  return withServer(options, async (server) => {
    const { erased, tables } = await server.erase(column, value);
    if (options.json) return console.log(toJson({ erased, tables }));
    const counts = Object.entries(tables).map(([table, count]) => `${count} from ${printable(table)}`);
    const where = counts.length > 0 ? counts.join(", ") : "only retained events have that column";
    console.log(`Erased ${countOf(erased, "row")}: ${where}.`);
  });
}
