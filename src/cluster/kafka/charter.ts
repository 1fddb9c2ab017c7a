/**
 * The first record of the control topic, which fixes the number of partitions. Kafka lets an operator add partitions
 * to a topic, and a node that went by their new number would look for most entities in the wrong one.
 */
import { misconfigured } from "../errors.js";
import { decodeRecord, encodeRecord } from "../record.js";
import type { Topic } from "./topic.js";

/** No registry gets this far, so the catalog passes the record over. */
const NO_VERSION = 2 ** 32 - 1;

/** The cluster's number of partitions. If it has none yet, the first of those `proposed` by any node. */
export async function charteredCount(control: Topic, proposed: number): Promise<number> {
  if ((await control.endOffset(0)) === 0) {
    const count = Buffer.alloc(4);
    count.writeUInt32BE(proposed);
    await control.append(0, encodeRecord({ version: NO_VERSION, writer: 0, sequence: 0 }, [count]));
  }
  for (;;) {
    const [first] = (await control.fetch(0, 0)).records;
    if (first === undefined) continue;
    const { version, frames } = decodeRecord(first.value);
    if (version === NO_VERSION) return frames.readUInt32BE();
    throw misconfigured(`the topic ${control.name} does not start with the cluster's number of partitions`);
  }
}
