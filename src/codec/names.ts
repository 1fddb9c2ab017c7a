import { encodeText } from "../core/text.js";
import type { Value } from "../core/value.js";

interface Entry<T> {
  name: Uint8Array;
  item: T;
  next: Entry<T> | undefined;
}

function hashName(bytes: Uint8Array, start: number, end: number): number {
  let hash = 0;
  for (let at = start; at < end; at++) hash = (Math.imul(hash, 31) + bytes[at]) | 0;
  return hash;
}

/** The length and three bytes, which tell most sets of names apart. */
const sampleName = (bytes: Uint8Array, start: number, end: number): number =>
  start === end
    ? 0
    : ((end - start) << 24) | (bytes[start] << 16) | (bytes[(start + end) >> 1] << 8) | bytes[end - 1];

/** A fixed map from names to items that is searched with bytes, so that a lookup makes no string. */
export class Names<T> {
  private readonly buckets: (Entry<T> | undefined)[];
  private readonly isSampled: boolean;

  constructor(items: Iterable<readonly [string, T]>) {
    const entries = Array.from(items, ([text, item]) => ({ name: encodeText(text), item }));
    this.isSampled =
      new Set(entries.map(({ name }) => sampleName(name, 0, name.length))).size === entries.length;
    this.buckets = Array.from({ length: 4 << (32 - Math.clz32(entries.length)) }, () => undefined);
    for (const { name, item } of entries) {
      const bucket = this.bucketOf(name, 0, name.length);
      this.buckets[bucket] = { name, item, next: this.buckets[bucket] };
    }
  }

  private bucketOf(bytes: Uint8Array, start: number, end: number): number {
    const hash = this.isSampled ? sampleName(bytes, start, end) : hashName(bytes, start, end);
    return (Math.imul(hash ^ (hash >>> 15), 0x9e3779b1) >>> 16) & (this.buckets.length - 1);
  }

  get({ bytes, start, end }: Value): T | undefined {
    let entry = this.buckets[this.bucketOf(bytes, start, end)];
    for (; entry !== undefined; entry = entry.next) {
      const { name } = entry;
      if (name.length !== end - start) continue;
      let index = 0;
      while (index < name.length && name[index] === bytes[start + index]) index++;
      if (index === name.length) return entry.item;
    }
    return undefined;
  }
}
