/** A workload's events as a tape, and the check that a server counted each of them. */
import type { RunningServer } from "../../scripts/servers.js";
import { Format, Opcode } from "../../src/codec/frame.js";
import { post } from "../server.js";
import type { Counter, Push, Workload } from "../workloads/workload.js";
import { frame, http, httpPost, type Protocol, tcp } from "./protocol.js";
import { Tape } from "./tape.js";

/** How events travel: each group of `events` becomes `requests` requests, the first of which pushes them. */
export interface Encoding {
  protocol: Protocol;
  events: number;
  requests: number;
  encode(pushes: Push[]): Buffer[];
}

export const FORMATS = [
  ["JSON", Format.Json],
  ["MessagePack", Format.Msgpack],
] as const;

export const framedPushes = (format = Format.Json): Encoding => ({
  protocol: tcp,
  events: 1,
  requests: 1,
  encode: ([push]) => [frame(Opcode.Push, format, push)],
});

export const httpPushes: Encoding = {
  protocol: http,
  events: 1,
  requests: 1,
  encode: ([{ event, body }]) => [httpPost("/push", { event, data: body })],
};

const keyOf = ({ columns }: Counter, { body }: Push): string =>
  columns.length === 1 ? String(body[columns[0]]) : columns.map((column) => body[column]).join("|");

/** The body of a get for the entity of `counter` that an event reaches. */
export const readOf = (counter: Counter, push: Push) => ({ table: counter.table, key: keyOf(counter, push) });

/** Events `from` up to `to` of a workload. */
export function eventsOf(workload: Workload, from: number, to: number): Push[] {
  const eventAt = workload.events();
  return Array.from({ length: to }, (_, index) => eventAt(index)).slice(from);
}

/** Gets for entities that the fill creates, as skewed as its pushes. */
export function readsOf(workload: Workload) {
  const pushes = eventsOf(workload, workload.fill / 2, workload.fill);
  return pushes.map((push) => readOf(workload.counters[0], push));
}

/** The entities of one counter, and for each event the index of the one that it reaches, or -1. */
interface Tally {
  counter: Counter;
  keys: string[];
  keyIndexes: Int32Array;
}

const KEYS_PER_READ = 10_000;
const LARGE_TABLE_KEYS = 100_000;

export class Traffic {
  readonly tape: Tape;
  readonly tallies: Tally[];

  /** `alike` has the same events, encoding and counters, and spares encoding them again. */
  constructor(
    readonly workload: Workload,
    readonly encoding = framedPushes(),
    alike?: Traffic,
  ) {
    if (alike) {
      ({ tape: this.tape, tallies: this.tallies } = alike);
      return;
    }
    const keyIndexes = () => new Int32Array(workload.fill + workload.loop).fill(-1);
    this.tallies = workload.counters.map((counter) => ({ counter, keys: [], keyIndexes: keyIndexes() }));
    this.tape = new Tape(
      encoding.protocol,
      this.encode(),
      (workload.fill / encoding.events) * encoding.requests,
    );
  }

  private *encode(): Iterable<Buffer> {
    const { workload, encoding, tallies } = this;
    const eventAt = workload.events();
    const indexesByKey = tallies.map(() => new Map<string, number>());
    const group: Push[] = [];
    for (let index = 0; index < workload.fill + workload.loop; index++) {
      const push = eventAt(index);
      tallies.forEach(({ counter, keys, keyIndexes }, i) => {
        if (counter.event !== push.event) return;
        const key = keyOf(counter, push);
        keyIndexes[index] = indexesByKey[i].get(key) ?? keys.length;
        if (keyIndexes[index] === keys.length) indexesByKey[i].set(key, keys.push(key) - 1);
      });
      if (group.push(push) === encoding.events) yield* encoding.encode(group.splice(0));
    }
  }

  /** How many entities the first `sent` requests create. */
  entities(sent: number): number {
    return this.tallies.flatMap((tally) => this.expected(tally, sent)).filter(Boolean).length;
  }

  /**
   * Reads every entity back, and fails unless it holds exactly its share of the first `sent` requests.
   * A quick run reads a tenth of a large table.
   */
  async verify(server: RunningServer, sent: number, { quick = false } = {}): Promise<void> {
    for (const tally of this.tallies) {
      const { table, feature } = tally.counter;
      const expected = this.expected(tally, sent);
      const stride = KEYS_PER_READ * (quick && tally.keys.length >= LARGE_TABLE_KEYS ? 10 : 1);
      let next = 0;
      const readOn = async (): Promise<void> => {
        const from = next;
        const keys = tally.keys.slice(from, from + KEYS_PER_READ);
        next += stride;
        if (keys.length === 0) return;
        const requests = keys.map((key) => ({ table, key, features: [feature] }));
        const { results } = await post<{ results: Record<string, number>[] }>(server, "/batch_get", {
          requests,
        });
        const wrong = keys.findIndex((_, i) => (results[i][feature] ?? 0) !== expected[from + i]);
        if (wrong < 0) return readOn();
        const found = JSON.stringify(results[wrong]);
        throw new Error(
          `${server.name} was sent ${expected[from + wrong]} events for ${table} ${keys[wrong]}, and has ${found}`,
        );
      };
      // While the server answers one, this process checks the other.
      await Promise.all([readOn(), readOn()]);
    }
  }

  private expected({ keys, keyIndexes }: Tally, sent: number): number[] {
    const { events, requests } = this.encoding;
    const counts = keys.map(() => 0);
    keyIndexes.forEach((keyIndex, event) => {
      if (keyIndex >= 0)
        counts[keyIndex] += this.tape.timesPlayed(Math.floor(event / events) * requests, sent);
    });
    return counts;
  }
}
