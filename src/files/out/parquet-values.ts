/** The encodings of Parquet's values (Encodings.md in parquet-format), over typed arrays. */
import type { Sink } from "../../codec/sink.js";
import { hashValue } from "../../core/hash.js";
import { compareSpans, Value } from "../../core/value.js";

const WORD = 2 ** 32;

function writeVarint(sink: Sink, count: number): void {
  for (; count >= 0x80; count >>>= 7) sink.byte(count | 0x80);
  sink.byte(count);
}

/** Packs numbers of `bits` bits, at most 16, from the lowest bit up, and pads them to a multiple of eight. */
export function packBits(sink: Sink, numbers: Uint16Array, count: number, bits: number): void {
  const size = Math.ceil(count / 8) * bits;
  let at = sink.reserve(size + 4);
  const { view } = sink;
  let held = 0;
  let heldBits = 0;
  for (let index = 0; index < count; index++) {
    held |= numbers[index] << heldBits;
    heldBits += bits;
    view.setInt32(at, held, true);
    const whole = heldBits & 16;
    at += whole >> 3;
    held >>>= whole;
    heldBits -= whole;
  }
  view.setUint16(at, held, true);
  sink.at += size;
  sink.bytes.fill(0, at + 2, sink.at);
}

/** The hybrid encoding, as one packed run. */
export function writePackedRun(sink: Sink, numbers: Uint16Array, count: number, bits: number): void {
  writeVarint(sink, (Math.ceil(count / 8) << 1) | 1);
  packBits(sink, numbers, count, bits);
}

/** The hybrid encoding, as one run of ones. */
export function writeOnes(sink: Sink, count: number): void {
  writeVarint(sink, count << 1);
  sink.byte(1);
}

export function writeIntegers(sink: Sink, integers: Float64Array, count: number): void {
  let at = sink.reserve(8 * count);
  const { view } = sink;
  for (let index = 0; index < count; index++, at += 8) {
    view.setInt32(at, integers[index] | 0, true);
    view.setInt32(at + 4, Math.floor(integers[index] / WORD), true);
  }
  sink.at = at;
}

export function writeFloats(sink: Sink, floats: Float64Array, count: number): void {
  let at = sink.reserve(8 * count);
  const { view } = sink;
  for (let index = 0; index < count; index++, at += 8) view.setFloat64(at, floats[index], true);
  sink.at = at;
}

export function writeSpan(sink: Sink, { bytes, start, end }: Value): void {
  const at = sink.reserve(4);
  sink.view.setInt32(at, end - start, true);
  sink.at += 4;
  sink.append(bytes, start, end);
}

const SLOT_BITS = 16;
const ENTRIES_MAX = 1 << (SLOT_BITS - 2);
/** Values that collide more than this were chosen to, and go without a dictionary. */
const PROBES_MAX = 64;

/** Numbers a column's distinct values. It gives up where they are too many for that to pay. */
export class Dictionary {
  size = 0;
  /** Each distinct number, or where each distinct text starts in its sink. */
  readonly entries = new Float64Array(ENTRIES_MAX);
  private readonly entryWords = new Int32Array(this.entries.buffer);
  /** One more than an entry's index. */
  private readonly slots = new Uint16Array(1 << SLOT_BITS);
  private readonly held = new Value();

  clear(): void {
    this.slots.fill(0);
    this.size = 0;
  }

  /** Fills `indexes`, or returns false. Numbers are compared by their bits, so -0 stays apart from 0. */
  indexNumbers(numbers: Float64Array, count: number, indexes: Uint16Array): boolean {
    this.clear();
    const { slots, entryWords } = this;
    const words = new Int32Array(numbers.buffer);
    const sizeMax = Math.min(ENTRIES_MAX, count >> 1);
    let size = 0;
    for (let index = 0; index < count; index++) {
      const low = words[2 * index];
      const high = words[2 * index + 1];
      const mixed = Math.imul(high ^ (high >>> 15) ^ Math.imul(low ^ (low >>> 15), 0x85ebca6b), 0x9e3779b1);
      let slot = mixed >>> (32 - SLOT_BITS);
      let entry = slots[slot] - 1;
      for (
        let probes = 0;
        entry >= 0 && (entryWords[2 * entry] !== low || entryWords[2 * entry + 1] !== high);
      ) {
        if (++probes === PROBES_MAX) return false;
        entry = slots[(slot = (slot + 1) & (slots.length - 1))] - 1;
      }
      if (entry < 0) {
        if (size === sizeMax) return false;
        slots[slot] = (entry = size++) + 1;
        entryWords[2 * entry] = low;
        entryWords[2 * entry + 1] = high;
      }
      indexes[index] = entry;
    }
    this.size = size;
    return true;
  }

  /** The text's index, or -1. A new one is written to `page`, which holds the earlier ones. */
  indexText(text: Value, page: Sink): number {
    const { slots, entries, held } = this;
    hashValue(text);
    for (let probes = 0, slot = text.hash | 0; probes < PROBES_MAX; probes++, slot++) {
      const entry = slots[(slot &= slots.length - 1)] - 1;
      if (entry < 0) {
        if (this.size === ENTRIES_MAX) break;
        entries[this.size] = page.at;
        writeSpan(page, text);
        return (slots[slot] = ++this.size) - 1;
      }
      const at = entries[entry] | 0;
      held.setSpan(text.kind, page.bytes, at + 4, at + 4 + page.view.getInt32(at, true));
      if (compareSpans(held, text) === 0) return entry;
    }
    return -1;
  }
}
