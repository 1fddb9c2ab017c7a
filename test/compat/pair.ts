/** Both servers side by side, and tests that send them the same requests. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { type RunningServer, type ServerName, startServer } from "../../scripts/servers.js";
import { post, type Reply, type Request } from "./requests.js";

export type Pair = Record<ServerName, RunningServer>;

export function usePair(args = ["--test-mode"]): Pair {
  const pair = {} as Pair;
  beforeAll(async () => {
    pair.beava = await startServer("beava", { args });
    pair.freshet = await startServer("freshet", { args });
  });
  afterAll(() => Promise.all(Object.values(pair).map((server) => server.stop())));
  return pair;
}

/** Empties both servers and leaves them at one registry version, which each reset raises by one. */
export async function resetPair({ freshet, beava }: Pair): Promise<void> {
  const reset = async (server) => (await post("/reset")(server)).body.registry_version;
  let [ours, theirs] = [await reset(freshet), await reset(beava)];
  while (ours < theirs) ours = await reset(freshet);
  while (theirs < ours) theirs = await reset(beava);
}

/** Why Freshet answers otherwise, and what its answer holds. */
export interface Difference {
  because: string;
  freshet: object;
  /** The one member that differs, where the rest of the two replies must still agree. */
  only?: string;
}

/** The requests are sent in order to empty servers. The last reply is compared; the others must succeed. */
export type Case = [name: string, requests: Request[], difference?: Difference];

export const refuses = (status: number, code: string, because: string): Difference => ({
  because,
  freshet: { status, body: { error: { code } } },
});

export const answers = (body: object, because: string): Difference => ({
  because,
  freshet: { failed: false, body },
});

export const differsIn = (only: string, value: unknown, because: string): Difference => ({
  ...answers({ [only]: value }, because),
  only,
});

export const WOULD_APPLY = differsIn("would_apply", true, "beava's `would_apply` is always false");

const PROSE = ["reason", "message"];
/** Freshet says more: where an error lies, its status in a frame, and what a registration changed and reset. */
const ADDITIONS = ["path", "status", "registry_version", "diff", "reset"];

/**
 * A reply without what no comparison looks at: the wording of errors, Freshet's additions where beava's
 * reply `peer` lacks them, and the value of `ack_lsn`, which is a position in each server's own log.
 */
function comparable(value, peer, leftOut?: string) {
  if (Array.isArray(value)) return value.map((item, i) => comparable(item, peer?.[i], leftOut));
  if (typeof value !== "object" || value === null) return value;
  const kept = {};
  for (const [name, member] of Object.entries(value)) {
    if (name === leftOut || PROSE.includes(name)) continue;
    if (ADDITIONS.includes(name) && peer?.[name] === undefined) continue;
    const isPosition = name === "ack_lsn" && Number.isInteger(member) && member > 0;
    kept[name] = isPosition ? "a position" : comparable(member, peer?.[name], leftOut);
  }
  return kept;
}

async function lastReply(server: RunningServer, requests: Request[], mustSucceed: boolean): Promise<Reply> {
  for (const request of requests.slice(0, -1)) {
    const reply = await request(server);
    if (reply.failed && !mustSucceed) return reply;
    expect(reply.failed, `${server.name} refused a first step: ${JSON.stringify(reply.body)}`).toBe(false);
  }
  return requests.at(-1)!(server);
}

export function compareCases(pair: Pair, cases: Case[]): void {
  for (const [name, requests, difference] of cases) {
    test(difference ? `${name} differs: ${difference.because}` : name, async () => {
      await resetPair(pair);
      const theirs = await lastReply(pair.beava, requests, !difference);
      const ours = await lastReply(pair.freshet, requests, true);
      const [left, right] = [comparable(ours, theirs), comparable(theirs, theirs)];
      if (!difference) return expect(left).toEqual(right);
      expect(ours).toMatchObject(difference.freshet);
      expect(left, "this difference is listed, but the servers agree").not.toEqual(right);
      const { only } = difference;
      if (only) expect(comparable(ours, theirs, only)).toEqual(comparable(theirs, theirs, only));
    });
  }
}
