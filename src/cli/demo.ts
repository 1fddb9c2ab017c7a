import { type Command, Option } from "commander";

export function addDemoCommand(program: Command): void {
  program
    .command("demo")
    .alias("quickstart")
    .description("try Freshet on real flight data, in a throwaway server")
    // beava's quickstart writes a file unless told not to. The demo never does.
    .addOption(new Option("--no-file").hideHelp())
    .action(async () => {
      await (await import("./run-demo.js")).runDemo();
    });
}
