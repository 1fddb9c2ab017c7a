import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { FRESHET } from "./servers.js";

/** Runs `work` with the console's address, as a running demo prints it. */
export async function withDemo<T>(work: (url: string) => Promise<T>): Promise<T> {
  const demo = spawn(process.execPath, [FRESHET, "demo"], { stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(demo, "exit");
  try {
    for await (const line of createInterface({ input: demo.stdout }))
      if (line.trim().startsWith("http://")) return await work(line.trim());
    throw new Error("the demo ended before it printed the console's address");
  } finally {
    demo.kill();
    await exited;
  }
}
