/** The commands that replay history. Each loads its code when it runs, to keep start-up quick. */
import { type Command, Option } from "commander";
import { addFileOptions, collectColumn } from "./client-commands.js";

const EVENTS = [
  "--events <event=file...>",
  "files of events: CSV, JSON, JSON Lines or Parquet, in any order",
] as const;
const TIME = ["--time <column>", "the column that holds each row's time"] as const;

export function addHistoryCommands(program: Command): void {
  const trainingSet = program
    .command("training-set")
    .summary("compute past feature values, to train a model on")
    .description(
      "Replay history, and write each event or label with the features that it would have been served.",
    )
    .argument("[features]", "a .ts, .js or .json pipeline (default: the one registered in --data-dir)")
    .option(...EVENTS)
    .option("--data-dir <dir>", "use a server's retained events instead of files")
    .option(...TIME)
    .requiredOption("-o, --out <file>", "a .parquet, .csv or .jsonl file to write")
    .option("--labels <file>", "write a row for each row of this file, as of its time")
    .option("--label-time <column>", "the labels' time column, if it has another name")
    .addOption(
      new Option("--read <moment>", "read features before or after the row's own event")
        .choices(["before", "after"])
        .default("before"),
    )
    .option("--verbatim", "in CSV, put no apostrophe before text that a spreadsheet would run")
    .action(async (file, options) => (await import("./history.js")).trainingSet(file, options));

  const importFiles = program
    .command("import")
    .summary("build a data directory from history")
    .description("Replay history into a new data directory, so that a server starts with its windows full.")
    .argument("<features>", "a .ts, .js or .json pipeline")
    .requiredOption(...EVENTS)
    .requiredOption(...TIME)
    .requiredOption("--data-dir <dir>", "a new or empty directory")
    .option("--end-now", "move all times, so that the last event is now")
    .action(async (file, options) => (await import("./history.js")).importFiles(file, options));

  for (const command of [trainingSet, importFiles]) {
    command.option("--column <field=column>", "fill a field from a column of another name", collectColumn);
    addFileOptions(command);
    command.option("--json", "print the result as JSON");
  }
}
