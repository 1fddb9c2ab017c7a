import type { Store } from "../../storage/store.js";
import { Access } from "../access.js";
import { enginesOf } from "../cluster-node.js";
import { VERSION } from "../command-table.js";
import type { Activity, Status, StorageStatus } from "./api.js";
import type { Context } from "./context.js";
import { historyOf, total } from "./history.js";

function storageOf(store: Store): StorageStatus {
  const { log, base } = store;
  const syncs = total(log.syncSeconds.counts);
  return {
    freeDiskBytes: Number.isFinite(store.freeDiskBytes) ? store.freeDiskBytes : null,
    replayBytes: log.position - base.position,
    meanSyncMs: syncs === 0 ? null : (1000 * log.syncSeconds.sum) / syncs,
    holdsErased: store.holdsErased,
    snapshotBytes: base.bytes,
    snapshotAt: store.lastSnapshotAt ?? null,
    snapshotMs: 1000 * store.lastSnapshotSeconds,
    snapshotFailures: store.snapshotFailures,
    isSnapshotting: store.isSnapshotting,
  };
}

function activityOf({ commands, connections }: Context, since: number): Activity {
  const { traffic, database, node } = commands;
  const { store, memoryBytesMax } = database;
  const refusal = (node ?? store)?.refusal;
  return {
    samples: historyOf(commands).samples.filter(({ at }) => at > since),
    events: traffic.events,
    reads: total(traffic.readSeconds.counts),
    refusals: [...traffic.refusals].sort(([, a], [, b]) => b - a),
    connections: connections.open.http.size + connections.open.tcp.size,
    memoryBytesMax,
    trouble: refusal
      ? { code: refusal.code, reason: refusal.message }
      : enginesOf(commands).some(({ registry }) => registry.runtime.heap.isScarce)
        ? {
            code: "memory_limit",
            reason: "state is at its memory limit, so events that need more are refused",
          }
        : undefined,
    storage: store && storageOf(store),
    cluster: node?.status(),
  };
}

export function statusOf(context: Context, since: number): Status {
  const { commands, access, tokens, httpAddress } = context;
  const mayRead = (access & Access.Read) !== 0;
  return {
    version: VERSION,
    now: Date.now(),
    startedAt: Math.round(performance.timeOrigin),
    registryVersion: commands.engine.version,
    needsToken: tokens.areRequired,
    mayRead,
    mayWrite: (access & Access.Write) !== 0,
    httpAddress,
    isClusterNode: commands.node !== undefined,
    activity: mayRead ? activityOf(context, since) : undefined,
  };
}
