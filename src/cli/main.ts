#!/usr/bin/env node
import { createRequire } from "node:module";
import { Command, CommanderError } from "commander";
import { addClientCommands } from "./client-commands.js";
import { addDataCommands } from "./data-commands.js";
import { addDemoCommand } from "./demo.js";
import { ExitCode, reportFailure } from "./failure.js";
import { addServeCommand } from "./serve.js";

const { version } = createRequire(import.meta.url)("../../package.json") as { version: string };

// Subcommands copy these settings when they are added, so the settings come first.
const program = new Command("freshet")
  .description("A real-time feature server: push events, read per-entity features.")
  .version(`freshet ${version}`, "-V, --version", "print the version")
  .helpOption("-h, --help", "show help")
  .helpCommand("help [command]", "show help for a command")
  .enablePositionalOptions()
  .exitOverride();

addServeCommand(program);
addClientCommands(program);
addDataCommands(program);
addDemoCommand(program);
program.addHelpText("after", describeServeOptions);

/** `freshet --memory-only` is `freshet serve --memory-only`, so the top-level help lists those options. */
function describeServeOptions(): string {
  const serve = program.commands.find((command) => command.name() === "serve")!;
  const help = program.createHelp();
  help.prepareContext({ helpWidth: process.stdout.columns });
  const termWidth = help.longestOptionTermLength(serve, help);
  const lines = serve.options
    .filter((option) => !option.hidden)
    .map((option) => help.formatItem(option.flags, termWidth, help.optionDescription(option), help));
  return ["", "With no command, freshet serves. Options of serve:", ...lines].join("\n");
}

/** Commander's own default command would take a misspelt command for a file to serve. */
function withDefaultCommand(args: string[]): string[] {
  const [first] = args;
  const serves = first === undefined || (first.startsWith("-") && !/^(-h|--help|-V|--version)$/.test(first));
  return serves ? ["serve", ...args] : args;
}

// A reader such as `head` may close the pipe early, which is no failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") process.exitCode = reportFailure(error);
});

try {
  await program.parseAsync(withDefaultCommand(process.argv.slice(2)), { from: "user" });
} catch (error) {
  // Commander has already printed its own errors, the help and the version.
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : ExitCode.usage;
  else process.exitCode = reportFailure(error);
}
