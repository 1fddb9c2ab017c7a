import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";

export const HOST = "127.0.0.1";

const given = new Set<number>();

/** A port from below the range that the system hands out, where no bind to port 0 can take it meanwhile. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(10_000, 30_000);
    // Whoever got it may be yet to bind it, or between a stop and a restart.
    if (given.has(port)) continue;
    given.add(port);
    const probe = createServer().listen(port, HOST);
    try {
      await once(probe, "listening");
      await once(probe.close(), "close");
      return port;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EADDRINUSE") throw error;
    }
  }
}
