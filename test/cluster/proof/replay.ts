/** What one server would hold, had it been given a partition's records at their arrival times. */
import { readPartition } from "../../../scripts/kafka/topic.js";
import { partitionOfKey } from "../../../src/cluster/partitioning.js";
import { decodeRecord } from "../../../src/cluster/record.js";
import { frameEnd, viewOf } from "../../../src/codec/frame.js";
import { FreshetError } from "../../../src/core/errors.js";
import { Harness } from "../../support/harness.js";

export const partitionOf = (key: string, partitions: number) =>
  partitionOfKey(key === "" ? [] : key.split("|"), partitions);

function apply({ engine }: Harness, frames: Uint8Array): void {
  for (let start = 0, end; start < frames.length; start = end) {
    end = frameEnd(viewOf(frames), start);
    try {
      engine.apply(frames, start, end);
    } catch (error) {
      if (!(error instanceof FreshetError)) throw error;
    }
  }
}

/**
 * The rows of some entities, each from a standalone engine that was fed its partition. A row of `lateTable` is left
 * undefined if an event that was routed before the table's registration came after it: a cluster with several
 * partitions leaves that event out of the table, which no standalone server can do.
 */
export async function replayRows({ name, options }, entities: [string, string][], lateTable: string) {
  const { brokers, partitions } = options;
  const registrations = [];
  for (const { value } of await readPartition(brokers, `${name}.control`, 0)) {
    const { version, frames } = decodeRecord(value);
    if (version === registrations.length && frames.length > 0) registrations.push(frames);
  }

  const rows = new Map();
  for (let partition = 0; partition < partitions; partition++) {
    const own = entities.filter(([, key]) => partitionOf(key, partitions) === partition);
    const late = own.filter(([table]) => table === lateTable);
    const server = new Harness();
    const rowOf = ([table, key]) => server.get(table, key, { fill: true });
    const registerUpTo = (version) => {
      for (const frames of registrations.slice(server.engine.version, version)) apply(server, frames);
    };
    const overtaken = new Set();
    const sequences = new Map();
    for (const { value, appendedMs } of await readPartition(brokers, `${name}.data`, partition)) {
      const { version, writer, sequence, frames } = decodeRecord(value);
      if (sequence <= sequences.get(writer)) continue;
      sequences.set(writer, sequence);
      server.engine.moveTo((server.now = Math.max(server.now, appendedMs)));
      registerUpTo(version);
      const isOvertaken = partitions > 1 && version < server.engine.version && frames.length > 0;
      const before = isOvertaken ? late.map((entity) => rowOf(entity).count) : [];
      apply(server, frames);
      before.forEach((count, at) => rowOf(late[at]).count !== count && overtaken.add(late[at]));
    }
    registerUpTo(registrations.length);
    for (const entity of own) if (!overtaken.has(entity)) rows.set(entity, rowOf(entity));
  }
  return entities.map((entity) => rows.get(entity));
}
