/**
 * The stored form of states. It says what a slot holds, not where memory kept it:
 *
 *     number   one byte up to 253; or 254 and a u32; or 255 and an f64 (little-endian)
 *     value    a number for its kind; then a number if it has one; then a length and bytes if it has those
 *     list     a number for its length, and each entry's slots
 *
 * The stream is cut into chunks, never inside a number or a run of bytes.
 */
import { viewOf } from "../codec/frame.js";
import type { Sink } from "../codec/sink.js";
import { Kind, Value } from "../core/value.js";
import type { Layout } from "../memory/layout.js";

const enum Prefix {
  U32 = 254,
  F64 = 255,
}

const CHUNK_BYTES = 1 << 20;
const HAS_NUMBER = Kind.Numeric | Kind.Bool;

export class SlotWriter {
  sink: Sink;
  private readonly nextChunk: (full: Sink, endsRow: boolean) => Sink;
  private readonly held = new Value();

  /** `nextChunk` takes a full chunk and gives the one to go on in. */
  constructor(sink: Sink, nextChunk: (full: Sink, endsRow: boolean) => Sink) {
    this.sink = sink;
    this.nextChunk = nextChunk;
  }

  number(number: number): void {
    const { sink } = this;
    const at = sink.reserve(9);
    if (!Object.is(number >>> 0, number)) {
      sink.bytes[at] = Prefix.F64;
      sink.view.setFloat64(at + 1, number, true);
      sink.at = at + 9;
    } else if (number < Prefix.U32) sink.bytes[sink.at++] = number;
    else {
      sink.bytes[at] = Prefix.U32;
      sink.view.setUint32(at + 1, number, true);
      sink.at = at + 5;
    }
  }

  span({ bytes, start, end }: Value): void {
    this.number(end - start);
    this.sink.append(bytes, start, end);
  }

  slots(layout: Layout, f64: Float64Array, at: number): void {
    const { held } = this;
    const { contents } = layout;
    for (let slot = 0; slot < contents.length; slot++) {
      const content = contents[slot];
      if (content === "number") this.number(f64[at + slot]);
      else if (content === "cell") {
        layout.cells.load(f64, at + slot, held);
        this.number(held.kind);
        if (held.kind & HAS_NUMBER) this.number(held.num);
        if (held.kind & Kind.Spanned) this.span(held);
        this.cutIfFull(false);
      } else {
        const list = content.list.open(f64, at + slot);
        this.number(list.length);
        for (let index = 0; index < list.length; index++)
          this.slots(content.entries, list.f64, list.entry(index));
        this.cutIfFull(false);
      }
    }
  }

  /** A chunk that ends inside a row is cut later, so that most chunks end between rows. */
  cutIfFull(endsRow: boolean): void {
    if (this.sink.at >= (endsRow ? CHUNK_BYTES : 4 * CHUNK_BYTES))
      this.sink = this.nextChunk(this.sink, endsRow);
  }
}

export class SlotReader {
  private readonly chunks: Uint8Array[];
  private bytes: Uint8Array = new Uint8Array(0);
  private view = viewOf(this.bytes);
  private at = 0;
  private readonly held = new Value();

  constructor(chunks: Uint8Array[]) {
    this.chunks = chunks.filter((chunk) => chunk.length > 0);
  }

  get hasMore(): boolean {
    return this.at < this.bytes.length || this.chunks.length > 0;
  }

  number(): number {
    if (this.at === this.bytes.length) {
      this.view = viewOf((this.bytes = this.chunks.shift()!));
      this.at = 0;
    }
    const prefix = this.bytes[this.at++];
    if (prefix < Prefix.U32) return prefix;
    const { at } = this;
    this.at += prefix === Prefix.U32 ? 4 : 8;
    return prefix === Prefix.U32 ? this.view.getUint32(at, true) : this.view.getFloat64(at, true);
  }

  span(kind: Kind, into: Value): void {
    const length = this.number() | 0;
    into.setSpan(kind, this.bytes, this.at, (this.at += length));
  }

  /** Fills slots that are zero. */
  slots(layout: Layout, f64: Float64Array, at: number): void {
    const { held } = this;
    const { contents } = layout;
    for (let slot = 0; slot < contents.length; slot++) {
      const content = contents[slot];
      if (content === "number") f64[at + slot] = this.number();
      else if (content === "cell") {
        held.kind = this.number() | 0;
        if (held.kind & HAS_NUMBER) held.num = this.number();
        if (held.kind & Kind.Spanned) this.span(held.kind, held);
        if (held.kind !== Kind.Null) layout.cells.store(f64, at + slot, held);
      } else {
        const length = this.number() | 0;
        const list = content.list.open(f64, at + slot);
        if (length > 0) list.reserve(f64, at + slot, length);
        while (list.length < length) {
          const entry = list.push(f64, at + slot);
          this.slots(content.entries, list.f64, entry);
        }
      }
    }
  }
}
