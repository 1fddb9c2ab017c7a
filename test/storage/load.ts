/** Numbered events, pipelined over TCP, such that a server's features show exactly which of them it holds. */
import { once } from "node:events";
import { expect } from "vitest";
import { Connection } from "../../bench/load/connection.js";
import { frame, tcp } from "../../bench/load/protocol.js";
import { Format, Opcode } from "../../src/codec/frame.js";
import { times } from "../model/index.js";
import { table } from "./servers.js";

const [LANES, DEPTH, SLOTS] = [2, 64, 500];

export const LOAD_NODES = [
  {
    kind: "event",
    name: "Payment",
    schema: { fields: { lane: "i64", slot: "i64", n: "i64" } },
    keep_events_for: "1d",
  },
  table("Lane", ["lane"], {
    count: { op: "count" },
    sum: { op: "sum", params: { field: "n" } },
    last: { op: "last", params: { field: "n" } },
  }),
  table("Slot", ["lane", "slot"], { hits: { op: "count", params: { window: "1d" } } }),
];

/** Small files, so that segments roll and snapshots are taken all the time. */
export const BUSY_STORAGE = { env: { FRESHET_WAL_SEGMENT_BYTES: "50000", FRESHET_SNAPSHOT_LOG_BYTES: "1" } };

/** Each lane numbers its events on from its count in `from`. The load ends with `stop`, or with the server. */
export function startLoad(server, from = times(LANES, () => 0)) {
  const [sent, acked] = [[...from], [...from]];
  const sockets = from.map((_, lane) => {
    const event = (n) =>
      frame(Opcode.Push, Format.Json, { event: "Payment", body: { lane, slot: n % SLOTS, n } });
    const send = (count) => connection.send(Buffer.concat(times(count, () => event(++sent[lane]))), count);
    const connection = new Connection(server.tcpPort, tcp, (count) => {
      acked[lane] += count;
      send(count);
    });
    send(DEPTH);
    return connection.socket;
  });
  const ended = Promise.allSettled(sockets.map((socket) => once(socket, "close")));
  const stop = () => sockets.forEach((socket) => socket.destroy());
  return { sent, acked, ended, stop };
}

/** Checks that each lane holds its first events, once each, and all that were acknowledged, in its features and
 * among the retained events. Returns the counts. */
export function verifyLoad(server, { acked, sent }) {
  const verifyLane = async (lane) => {
    const { count = 0, sum = 0, last = 0 } = await server.post("/get", { table: "Lane", key: lane });
    expect(count).toBeGreaterThanOrEqual(acked[lane]);
    expect(count).toBeLessThanOrEqual(sent[lane]);
    expect({ sum, last }).toEqual({ sum: (count * (count + 1)) / 2, last: count });
    const { features, event_count } = await server.post("/explain", { table: "Lane", key: lane, limit: 0 });
    const values = count === 0 ? { sum: null, last: null } : { sum, last };
    expect({ ...features, event_count }).toEqual({ count, ...values, event_count: count });
    const requests = times(SLOTS, (i) => ({ table: "Slot", key: [lane, (i + 1) % SLOTS] }));
    const { results } = await server.post("/batch_get", { requests });
    expect(results.map(({ hits = 0 }) => hits)).toEqual(
      times(SLOTS, (i) => Math.floor((count + SLOTS - 1 - i) / SLOTS)),
    );
    return count;
  };
  return Promise.all(times(LANES, verifyLane));
}
