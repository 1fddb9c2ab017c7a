/** The commands that talk to a running server. Each loads its code when it runs, to keep start-up quick. */
import { type Command, InvalidArgumentError, Option } from "commander";
import { DATE_ORDERS, DECIMAL_MARKS, FORMATS, TIME_UNITS } from "../files/types.js";

export function addClientCommands(program: Command): void {
  const register = program
    .command("register")
    .summary("register a pipeline file on a server")
    .description("Register the events and tables that a file exports, and show what changes.")
    .argument("<file>", "a .ts, .js or .json pipeline")
    .option("--dry-run", "show the plan and change nothing")
    .option("--force", "allow changes that discard state")
    .option("--backfill", "compute new and changed features from the retained events")
    .option("--prune", "also remove what the file leaves out (needs --force)")
    .action(async (file, options) => (await import("./register.js")).register(file, options));

  const push = program
    .command("push")
    .summary("push the rows of a file as events")
    .description("Push each row of a CSV, JSON, JSON Lines or Parquet file, gzipped or not, as an event.")
    .argument("<event>", "a registered event")
    .argument("[file]", "the file, or - for standard input")
    .option("--dry-run", "check every row and push nothing")
    .option("--skip <rows>", "pass over this many rows, to resume", wholeNumberFrom(0))
    .option("--column <field=column>", "fill a field from a column of another name", collectColumn)
    .option("--batch-size <rows>", "send at most this many rows at a time", wholeNumberFrom(1))
    .action(async (event, file, options) => (await import("./push.js")).push(event, file, options));
  addFileOptions(push);

  const get = program
    .command("get")
    .summary("show an entity's features")
    .description("Show the features of one entity.")
    .argument("<table>", "a registered table")
    .argument("[key...]", "a value for each of the table's key columns")
    .action(async (table, key, options) => (await import("./get.js")).get(table, key, options));

  const explain = program
    .command("explain")
    .summary("show an entity's features and the events behind them")
    .description("Compute an entity's features from its retained events, and show the latest of those.")
    .argument("<table>", "a registered table, whose event has keep_events_for")
    .argument("[key...]", "a value for each of the table's key columns")
    .option("--at <time>", "as of this time, such as 2024-01-31T09:30:00Z, or this long ago, such as 15m")
    .option("--limit <events>", "show this many events, up to 1000", wholeNumberFrom(0), 20)
    .action(async (table, key, options) => (await import("./explain.js")).explain(table, key, options));

  const backfill = program
    .command("backfill")
    .summary("show or cancel a server's backfill")
    .description("Show how far the latest backfill is. register --backfill starts one.")
    .option("--cancel", "give it up, changing nothing")
    .action(async (options) => (await import("./backfill.js")).backfill(options));

  const types = program
    .command("types")
    .summary("write TypeScript types for a server's pipeline")
    .description("Write a TypeScript module that describes the events and tables registered on a server.")
    .option("-o, --out <file>", "write to this file instead of standard output")
    .action(async (options) => (await import("./types.js")).types(options));

  for (const command of [register, push, get, explain, backfill])
    command.option("--json", "print the result as JSON");
  for (const command of [register, push, get, explain, backfill, types]) addServerOptions(command);
}

/** The options of any command that reads data files; they parse to the members of `ReadOptions`. */
export function addFileOptions(command: Command): void {
  command
    .addOption(new Option("--format <format>", "the format, if the name does not show it").choices(FORMATS))
    .addOption(new Option("--date-order <order>", "how to read 01/02/2024").choices(DATE_ORDERS))
    .addOption(new Option("--decimal <mark>", "how to read 1,234 and 1.234").choices(DECIMAL_MARKS))
    .addOption(new Option("--time-unit <unit>", "the unit of times given as numbers").choices(TIME_UNITS));
}

/** The options of any command that talks to a server; they parse to `ServerOptions`. */
export function addServerOptions(command: Command): void {
  command
    .addOption(
      new Option(
        "--url <url>",
        "the server, as http://, https://, tcp:// or tls://; for a cluster, several with commas",
      )
        .env("FRESHET_URL")
        .default("http://127.0.0.1:8080"),
    )
    .addOption(new Option("--token <token>", "the server's access token").env("FRESHET_TOKEN"));
}

function wholeNumberFrom(least: number): (text: string) => number {
  return (text) => {
    const number = /^\d{1,15}$/.test(text) ? Number(text) : -1;
    if (number < least) throw new InvalidArgumentError(`It must be a whole number, ${least} or more.`);
    return number;
  };
}

export function collectColumn(text: string, columns = new Map<string, string>()): Map<string, string> {
  const match = /^(.+?)=(.+)$/s.exec(text);
  if (match === null) throw new InvalidArgumentError("Write it like user_id=Customer.");
  return columns.set(match[1], match[2]);
}
