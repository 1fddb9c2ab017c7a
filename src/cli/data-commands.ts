/** The commands that look after stored data. Each loads its code when it runs, to keep start-up quick. */
import type { Command } from "commander";
import { addServerOptions } from "./client-commands.js";
import { addHistoryCommands } from "./history-commands.js";

export function addDataCommands(program: Command): void {
  addHistoryCommands(program);

  const erase = program
    .command("erase")
    .summary("erase an entity from a server")
    .description("Remove an entity, for good, from every table that is keyed by a column.")
    .argument("<column>", "a key column, such as user_id")
    .argument("<value>", "the entity's value in it")
    .action(async (column, value, options) => (await import("./erase.js")).erase(column, value, options));

  const backup = program
    .command("backup")
    .summary("copy a server's data, while it runs")
    .description("Copy this machine's data directory, found as serve finds it. Serving the copy restores it.")
    .argument("<dir>", "a new or empty directory")
    .option("--data-dir <dir>", "the server's data directory")
    .option("-c, --config <file>", "the server's YAML file")
    .action(async (dir, options) => (await import("./backup.js")).backup(dir, options));

  const check = program
    .command("check")
    .summary("verify a backup or a data directory")
    .description("Verify every file of a backup or of a stopped server, and recover from them in memory.")
    .argument("[dir]", "the data directory (default: the one that serve would use)")
    .option("-c, --config <file>", "the server's YAML file")
    .action(async (dir, options) => (await import("./check.js")).check(dir, options));

  for (const command of [erase, backup, check]) command.option("--json", "print the result as JSON");
  addServerOptions(erase);
}
