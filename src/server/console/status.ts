import type { BackfillStatus } from "../../storage/backfill.js";
import type { Store } from "../../storage/store.js";
import { Access } from "../access.js";
import { VERSION } from "../command-table.js";
import type { Commands } from "../commands.js";
import type { Activity, BackfillProgress, ClusterStatus, Status, StorageStatus } from "./api.js";
import type { Context } from "./context.js";
import { historyOf, total } from "./history.js";

function storageOf(store: Store): StorageStatus {
  const { log, base } = store;
  const streams = [...store.events.streams.values()];
  const syncs = total(log.syncSeconds.counts);
  return {
    freeDiskBytes: Number.isFinite(store.freeDiskBytes) ? store.freeDiskBytes : null,
    replayBytes: log.position - base.position,
    retainedBytes: streams.length === 0 ? null : total(streams.map(({ bytes }) => bytes)),
    meanSyncMs: syncs === 0 ? null : (1000 * log.syncSeconds.sum) / syncs,
    holdsErased: store.holdsErased,
    snapshotBytes: base.bytes,
    snapshotAt: store.lastSnapshotAt ?? null,
    snapshotMs: 1000 * store.lastSnapshotSeconds,
    snapshotFailures: store.snapshotFailures,
    isSnapshotting: store.isSnapshotting,
  };
}

function troubleOf({ engine, database, node }: Commands, cluster?: ClusterStatus): Activity["trouble"] {
  const refusal = (node ?? database.store)?.refusal;
  if (refusal !== undefined) return { code: refusal.code, reason: refusal.message };
  const isFull = cluster?.nodes.some(({ is_full }) => is_full) ?? engine.registry.runtime.heap.isScarce;
  const reason = "state is at its memory limit, so events that need more are refused";
  return isFull ? { code: "memory_limit", reason } : undefined;
}

function activityOf({ commands, connections }: Context, since: number): Activity {
  const { traffic, database, node } = commands;
  const { store, memoryBytesMax } = database;
  const cluster = node && { ...node.status(), snapshots: node.snapshots };
  return {
    samples: historyOf(commands).samples.filter(({ at }) => at > since),
    events: traffic.events,
    reads: total(traffic.readSeconds.counts),
    refusals: [...traffic.refusals].sort(([, a], [, b]) => b - a),
    connections: connections.open.http.size + connections.open.tcp.size,
    memoryBytesMax,
    trouble: troubleOf(commands, cluster),
    storage: store && storageOf(store),
    cluster,
  };
}

function progressOf({ state, features, events, total: all, error }: BackfillStatus): BackfillProgress {
  return { state, featureCount: features.length, events, total: all, error };
}

export function statusOf(context: Context, since: number): Status {
  const { commands, access, tokens, httpAddress } = context;
  const mayRead = (access & Access.Read) !== 0;
  const backfill = commands.backfills.statuses.at(0);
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
    backfill: backfill && progressOf(backfill),
    activity: mayRead ? activityOf(context, since) : undefined,
  };
}
