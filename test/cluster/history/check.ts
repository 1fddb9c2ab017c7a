/**
 * Checks a history of pushes and reads against what the cluster promises. It imports nothing and knows nothing of
 * partitions, offsets or nodes: to it an entity is a list to which each push appends its own number. A read gives the
 * list's length and its last few numbers, so each can be placed exactly in the list that the entity ends with.
 */

/** Times are on one monotonic clock. */
interface Span {
  start: number;
  end: number;
}

export interface Push extends Span {
  n: number;
  /** Every entity that it reaches, as `Table/key`. */
  entities: string[];
  /** Of all its tries together. One that was refused must have left no trace. */
  outcome: "acked" | "refused" | "unknown";
  /** How many of its acks said that it was new. */
  freshAcks: number;
  /**
   * Whether it has a dedupe id in a cluster of several partitions. Each partition then judges its tries alone, so
   * each entity may have it from another try, and a late try may bring it to a table that was born since its ack.
   */
  mayBeSplit?: boolean;
}

export interface Read extends Span {
  entity: string;
  count: number;
  tail: number[];
  /** For a push-and-read that was no duplicate, the push that must be the last in its rows. */
  of?: number;
}

export interface History {
  pushes: Push[];
  reads: Read[];
  /** When each table was registered, if that was while the clients ran. */
  births: Record<string, Span>;
  /** Each entity's whole list, once everything has settled, as each node gives it. */
  finals: Record<string, Record<string, number[]>>;
}

export interface Anomaly {
  kind: string;
  detail: string;
}

type Report = (kind: string, detail: string) => void;

const ALWAYS: Span = { start: -Infinity, end: -Infinity };

export function check({ pushes, reads, births, finals }: History): Anomaly[] {
  const anomalies: Anomaly[] = [];
  for (const { n, freshAcks, mayBeSplit } of pushes) {
    if (freshAcks > 1 && !mayBeSplit) anomalies.push({ kind: "acked as new twice", detail: `push ${n}` });
  }
  const pushesTo = groupBy(pushes, (push) => push.entities);
  const readsOf = groupBy(reads, (read) => [read.entity]);
  const nodes = Object.keys(finals);
  const listed = nodes.flatMap((node) => Object.keys(finals[node]));
  for (const entity of new Set([...pushesTo.keys(), ...readsOf.keys(), ...listed])) {
    const report: Report = (kind, detail) => anomalies.push({ kind, detail: `${entity}: ${detail}` });
    const [list, ...others] = nodes.map((node) => finals[node][entity] ?? []);
    others.forEach((other, at) => {
      if (other.join() !== list.join()) report("replicas disagree", `${nodes[0]} and ${nodes[at + 1]}`);
    });
    const byNumber = new Map((pushesTo.get(entity) ?? []).map((push) => [push.n, push]));
    const birth = births[entity.split("/")[0]] ?? ALWAYS;
    checkMembers(list, byNumber, birth, report);
    checkContents(list, byNumber, readsOf.get(entity) ?? [], report);
    checkOrder(list, byNumber, birth, readsOf.get(entity) ?? [], report);
  }
  return anomalies;
}

function groupBy<Item>(items: Item[], keysOf: (item: Item) => string[]): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    for (const key of keysOf(item)) {
      if (!groups.has(key)) groups.set(key, []);
      groups.get(key)!.push(item);
    }
  }
  return groups;
}

/** By when a push has had all the effect that it will have on a table. One with no ack may take effect at any time. */
function settledAt({ outcome, mayBeSplit, start, end }: Push, birth: Span): number {
  return outcome !== "acked" || (mayBeSplit && start <= birth.end) ? Infinity : end;
}

/** The list has each acknowledged push once, each unknown one at most once, and nothing else. */
function checkMembers(list: number[], pushes: Map<number, Push>, birth: Span, report: Report): void {
  const members = new Set<number>();
  for (const n of list) {
    const push = pushes.get(n);
    if (members.has(n)) report("counted twice", `push ${n}`);
    else if (push === undefined) report("never pushed", `push ${n}`);
    else if (push.outcome === "refused") report("refused but applied", `push ${n}`);
    else if (settledAt(push, birth) < birth.start) report("older than its table", `push ${n}`);
    members.add(n);
  }
  for (const { n, outcome, start } of pushes.values()) {
    if (outcome === "acked" && start > birth.end && !members.has(n)) report("lost", `push ${n}`);
  }
}

/** Each read is a beginning of the list. */
function checkContents(list: number[], pushes: Map<number, Push>, reads: Read[], report: Report): void {
  for (const { count, tail, of, start } of reads) {
    const expected = list.slice(Math.max(0, count - Math.max(tail.length, 1)), count);
    if (count > list.length || tail.join() !== expected.join()) {
      report("read diverges", `at ${start}, ${count} events ending in [${tail.join()}]`);
    } else if (of !== undefined && !pushes.get(of)?.mayBeSplit && tail.at(-1) !== of)
      report("push-and-read not atomic", `push ${of}`);
  }
}

/**
 * Linearizability. The list fixes the order of all calls: the push at index i has rank 2i + 1, and a read of
 * c events has rank 2c. No call may then start after one of higher rank has ended.
 */
function checkOrder(
  list: number[],
  pushes: Map<number, Push>,
  birth: Span,
  reads: Read[],
  report: Report,
): void {
  const calls = reads.map(({ start, end, count }) => ({
    start,
    end,
    rank: 2 * count,
    name: `a read of ${count}`,
  }));
  list.forEach((n, index) => {
    const push = pushes.get(n);
    if (push === undefined) return;
    const end = settledAt(push, birth);
    calls.push({ start: push.start, end, rank: 2 * index + 1, name: `push ${n}, number ${index + 1}` });
  });
  const ended = calls.toSorted((a, b) => a.end - b.end);
  let next = 0;
  let highest: (typeof calls)[number] | undefined;
  for (const call of calls.toSorted((a, b) => a.start - b.start)) {
    for (; ended[next].end < call.start; next++) {
      if (highest === undefined || ended[next].rank > highest.rank) highest = ended[next];
    }
    if (highest === undefined || highest.rank <= call.rank) continue;
    const kinds = [
      ["read went back", "stale read"],
      ["read from the future", "pushes out of order"],
    ];
    const detail = `${call.name} began at ${call.start}, after ${highest.name} had ended at ${highest.end}`;
    report(kinds[call.rank % 2][highest.rank % 2], detail);
  }
}
