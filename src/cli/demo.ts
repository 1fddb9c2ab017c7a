import type { Command } from "commander";

export function addDemoCommand(program: Command): void {
  program
    .command("demo")
    .alias("quickstart")
    .description("try Freshet on real flight data, in a throwaway server")
    .action(async () => {
      await (await import("./run-demo.js")).runDemo();
    });
}
