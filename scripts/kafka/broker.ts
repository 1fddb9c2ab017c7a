import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { tether } from "../tether.js";

const START_TIMEOUT_MS = 100_000;
const LOG_LINES_KEPT = 40;

/** One Kafka process, which is a broker and a controller. Its data and ports outlive a restart. */
export class Broker {
  private child: ChildProcess | undefined;

  constructor(
    /** Kafka's `node.id`, which is also the broker's index. */
    readonly id: number,
    /** `127.0.0.1:PORT` */
    readonly address: string,
    private readonly javaArgs: string[],
  ) {}

  get pid(): number | undefined {
    return this.child?.pid;
  }

  /** Resolves once the broker serves, which takes a majority of the brokers. */
  async start(): Promise<void> {
    const child = spawn("java", this.javaArgs, { stdio: ["ignore", "ignore", "pipe"] });
    tether(child);
    this.child = child;
    const overdue = setTimeout(() => child.kill("SIGKILL"), START_TIMEOUT_MS);
    const log: string[] = [];
    await new Promise<void>((resolve, reject) => {
      createInterface({ input: child.stderr }).on("line", (line) => {
        if (log.push(line) > LOG_LINES_KEPT) log.shift();
        if (line.includes("Kafka Server started")) resolve();
      });
      child.once("error", reject);
      child.once("close", () => reject(new Error(`broker ${this.id} did not start:\n${log.join("\n")}`)));
    }).finally(() => clearTimeout(overdue));
  }

  /** Ends the process: at once by default, or after handing its partitions over with SIGTERM. */
  async kill(signal: NodeJS.Signals = "SIGKILL"): Promise<void> {
    const child = this.child;
    this.child = undefined;
    if (child?.kill(signal)) await once(child, "exit");
  }

  /** Freezes the process. Its sockets stay open and silent, as those of a machine that is cut off. */
  pause(): void {
    this.child?.kill("SIGSTOP");
  }

  resume(): void {
    this.child?.kill("SIGCONT");
  }
}
