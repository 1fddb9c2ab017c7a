import { spawn, type ChildProcess } from "node:child_process";

/**
 * Makes sure that `child` ends with this process, however this one ends and even if the child is paused: a shell
 * waits for the pipe from this process to close, and then kills it.
 */
export function tether(child: ChildProcess): void {
  if (child.pid === undefined) return;
  const guard = spawn("sh", ["-c", 'read _; kill -9 "$0"', String(child.pid)], {
    stdio: ["pipe", "ignore", "ignore"],
    // In a group of its own, it outlives the Ctrl-C that ends this process.
    detached: true,
  });
  child.once("exit", () => guard.kill("SIGKILL"));
}
