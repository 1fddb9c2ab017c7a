/** Redis as a feature store: one hash for each user, updated by a script. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { createInterface } from "node:readline";

export const UPDATE_FEATURES = `
  local key, amount = KEYS[1], ARGV[1]
  local count, spent, largest = unpack(redis.call("HMGET", key, "count", "spent", "largest"))
  if not largest or tonumber(amount) > tonumber(largest) then largest = amount end
  redis.call("HSET", key, "count", (count or 0) + 1, "spent", (spent or 0) + amount,
    "largest", largest, "last_country", ARGV[2], "last_seen", ARGV[3])`;

/** Runs `work` on a fresh Redis that keeps nothing on disk, which is its fastest setting. */
export async function withRedis<T>(work: (url: string) => Promise<T>): Promise<T> {
  // To Redis, port 0 means no TCP at all.
  const placeholder = createServer();
  await once(placeholder.listen(0, "127.0.0.1"), "listening");
  const { port } = placeholder.address() as AddressInfo;
  placeholder.close();
  const flags = ["--bind", "127.0.0.1", "--port", String(port), "--save", "", "--appendonly", "no"];
  const redis = spawn("redis-server", flags, { stdio: ["ignore", "pipe", "inherit"] });
  await once(redis, "spawn").catch((cause: unknown) => {
    throw new Error("the sdk suite needs redis-server: apt-get install redis-server", { cause });
  });
  const exited = once(redis, "exit");
  try {
    for await (const line of createInterface({ input: redis.stdout })) {
      if (line.includes("Ready to accept connections")) return await work(`redis://127.0.0.1:${port}`);
    }
    throw new Error("redis-server ended before it was ready");
  } finally {
    redis.kill("SIGKILL");
    await exited;
  }
}
