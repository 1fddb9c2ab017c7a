/** Which partition an entity lives in. Snapshots and the log depend on it, so it is part of the data format. */
import { FreshetError, quote } from "../core/errors.js";
import { mix32 } from "../core/hash.js";
import { Value } from "../core/value.js";
import { Key, KeyForm } from "../memory/key.js";

/** It goes by the key alone, so tables that share a key share its partition. */
export function partitionOf({ words, length }: Key, partitionCount: number): number {
  let hash = 0;
  // A finished key fills whole blocks, the last of which says how long it is.
  for (let word = 0, end = ((length >> 4) + 1) * KeyForm.BlockWords; word < end; word++)
    hash = mix32(hash ^ words[word]);
  return (hash >>> 1) % partitionCount;
}

/** The same, for a key's parts as text. A global table's key has none. */
export function partitionOfKey(parts: string[], partitionCount: number): number {
  const key = new Key(new Int32Array(KeyForm.SeedWords));
  key.begin();
  for (const [index, part] of parts.entries()) {
    if (index > 0) key.addSeparator();
    key.add(Value.of(part));
  }
  key.finish();
  return partitionOf(key, partitionCount);
}

export const allPartitions = (partitionCount: number): number[] =>
  Array.from({ length: partitionCount }, (_, index) => index);

/** Reads "all", "none", or numbers and ranges such as "0-3,8". */
export function parseHold(hold: string, partitionCount: number): Set<number> {
  if (hold === "none") return new Set();
  const all = allPartitions(partitionCount);
  if (hold === "all") return new Set(all);
  return new Set(
    hold.split(",").flatMap((range) => {
      const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(range.trim()) ?? [];
      if (Number(first) <= Number(last) && Number(last) < partitionCount)
        return all.slice(Number(first), Number(last) + 1);
      const reason = `hold is "all", "none", or partitions from 0 to ${partitionCount - 1} such as "0-3,8", not ${quote(hold)}`;
      throw new FreshetError("invalid_request", reason, { path: "hold" });
    }),
  );
}
