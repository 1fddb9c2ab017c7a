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
  return Math.imul(hash, 0x9e3779b1) >>> 16;
}

/** A fixed map from names to items that is searched with bytes, so that a lookup makes no string. */
export class Names<T> {
  private readonly buckets: (Entry<T> | undefined)[];

  constructor(items: Iterable<readonly [string, T]>) {
    const entries = [...items];
    this.buckets = Array.from({ length: 4 << (32 - Math.clz32(entries.length)) }, () => undefined);
    for (const [text, item] of entries) {
      const name = encodeText(text);
      const bucket = hashName(name, 0, name.length) & (this.buckets.length - 1);
      this.buckets[bucket] = { name, item, next: this.buckets[bucket] };
    }
  }

  get({ bytes, start, end }: Value): T | undefined {
    let entry = this.buckets[hashName(bytes, start, end) & (this.buckets.length - 1)];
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
