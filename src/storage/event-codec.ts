/**
 * The stored form of retained events. Each block can be read alone. Numbers are little-endian.
 *
 *     event   [ordinal step] [time step] [bytes of its values], then a value for each field
 *     count   one byte up to 254; or 255 and an f64. Each item in brackets is one.
 *     value   a `Tag` and what that says; a tag below 0xF0 is the length of the text that follows
 *
 * Steps count from the block's previous event, or from zero. Ordinals order the events of all types.
 */
import { viewOf } from "../codec/frame.js";
import { Sink } from "../codec/sink.js";
import { copyBytes } from "../core/text.js";
import { Kind, type Value } from "../core/value.js";

const enum Tag {
  Null = 0xf0,
  False,
  True,
  Int32,
  /** These two have an f64. */
  Int,
  Float,
  /** The rest have a u32 length and bytes. `Long` is the digits of a large integer. */
  Text,
  Long,
  Bytes,
  Json,
}

const SPANNED_KINDS = [Kind.Text, Kind.Long, Kind.Bytes, Kind.Json];

const enum Count {
  Wide = 255,
  WideBytes = 9,
}

function writeCount(sink: Sink, at: number, count: number): number {
  if (count < Count.Wide) {
    sink.bytes[at] = count;
    return at + 1;
  }
  sink.bytes[at] = Count.Wide;
  sink.view.setFloat64(at + 1, count, true);
  return at + Count.WideBytes;
}

/** Text of up to this length is copied in whole words. */
const SHORT_BYTES = 16;
/** Smaller buffers hold one event or one unescaped text, and are not worth a view. */
const VIEWED_BYTES_MIN = 1024;
let source: Uint8Array = new Uint8Array(0);
let sourceView = viewOf(source);

function writeValue(sink: Sink, value: Value): void {
  const { kind } = value;
  const at = sink.reserve(1 + SHORT_BYTES);
  const { bytes, view } = sink;
  const { num, start, end } = value;
  if (
    kind === Kind.Text &&
    value.bytes === source &&
    end - start <= SHORT_BYTES &&
    start + SHORT_BYTES <= source.length
  ) {
    // No branch on the length (the `retention` benchmark). The next value overwrites what came along.
    const from = sourceView;
    bytes[at] = end - start;
    view.setInt32(at + 1, from.getInt32(start, true), true);
    view.setInt32(at + 5, from.getInt32(start + 4, true), true);
    view.setInt32(at + 9, from.getInt32(start + 8, true), true);
    view.setInt32(at + 13, from.getInt32(start + 12, true), true);
    sink.at = at + 1 + end - start;
  } else if (kind & Kind.Spanned) writeSpan(sink, value);
  else if (kind === Kind.Int && Object.is(num | 0, num)) {
    bytes[at] = Tag.Int32;
    view.setInt32(at + 1, num, true);
    sink.at = at + 5;
  } else if (kind & Kind.Number) {
    bytes[at] = kind === Kind.Int ? Tag.Int : Tag.Float;
    view.setFloat64(at + 1, num, true);
    sink.at = at + 9;
  } else bytes[sink.at++] = kind === Kind.Null ? Tag.Null : num === 1 ? Tag.True : Tag.False;
}

function writeSpan(sink: Sink, { kind, bytes, start, end }: Value): void {
  if (bytes !== source && bytes.length >= VIEWED_BYTES_MIN) sourceView = viewOf((source = bytes));
  let at = sink.reserve(5 + end - start);
  if (kind === Kind.Text && end - start < Tag.Null) sink.bytes[at++] = end - start;
  else {
    sink.bytes[at] = Tag.Text + SPANNED_KINDS.indexOf(kind);
    sink.view.setUint32(at + 1, end - start, true);
    at += 5;
  }
  sink.at = copyBytes(sink.bytes, at, bytes, start, end);
}

export function writeEvent(sink: Sink, ordinalStep: number, timeStep: number, values: Value[]): void {
  const lengthAt = writeCount(
    sink,
    writeCount(sink, sink.reserve(3 * Count.WideBytes), ordinalStep),
    timeStep,
  );
  sink.at = lengthAt + 1;
  for (let index = 0; index < values.length; index++) writeValue(sink, values[index]);
  const length = sink.at - lengthAt - 1;
  if (length >= Count.Wide) {
    sink.reserve(Count.WideBytes);
    sink.bytes.copyWithin(lengthAt + Count.WideBytes, lengthAt + 1, sink.at);
  }
  sink.at = writeCount(sink, lengthAt, length) + length;
}

export function encodeValue(value: Value): Uint8Array {
  const sink = new Sink(16);
  writeValue(sink, value);
  return sink.written();
}

/** Steps through the events of a block. */
export class EventReader {
  ordinal = 0;
  time = 0;
  /** The current event's values lie between `start` and `end`. */
  bytes: Uint8Array = new Uint8Array(0);
  start = 0;
  end = 0;
  private view = viewOf(this.bytes);

  reset(bytes: Uint8Array): this {
    this.view = viewOf((this.bytes = bytes));
    this.ordinal = this.time = this.start = this.end = 0;
    return this;
  }

  next(): boolean {
    if (this.end === this.bytes.length) return false;
    this.start = this.end;
    this.ordinal += this.count();
    this.time += this.count();
    const length = this.count() | 0;
    this.end = this.start + length;
    return true;
  }

  private count(): number {
    const count = this.bytes[this.start++];
    if (count < Count.Wide) return count;
    this.start += 8;
    return this.view.getFloat64(this.start - 8, true);
  }

  /** Whether the value at `index` is stored as these bytes. It costs far less than decoding does. */
  has(index: number, encoded: Uint8Array): boolean {
    const { bytes } = this;
    let at = this.start;
    for (; index > 0; index--) {
      const tag = bytes[at++];
      if (tag < Tag.Null) at += tag;
      else if (tag >= Tag.Text) at += 4 + this.view.getUint32(at, true);
      else if (tag >= Tag.Int32) at += tag === Tag.Int32 ? 4 : 8;
    }
    // Keys tend to differ at their ends.
    for (let offset = encoded.length - 1; offset >= 0; offset--)
      if (bytes[at + offset] !== encoded[offset]) return false;
    return true;
  }

  decode(values: Value[]): void {
    const { bytes, view } = this;
    let at = this.start;
    for (let index = 0; index < values.length; index++) {
      const value = values[index];
      const tag = bytes[at++];
      if (tag < Tag.Null) value.setSpan(Kind.Text, bytes, at, (at += tag));
      else if (tag >= Tag.Text) {
        value.setSpan(SPANNED_KINDS[tag - Tag.Text], bytes, at + 4, (at += 4 + view.getUint32(at, true)));
        if (tag === Tag.Long) value.num = Number(value.string());
      } else if (tag === Tag.Int32) {
        value.setInt(view.getInt32(at, true));
        at += 4;
      } else if (tag >= Tag.Int) {
        if (tag === Tag.Int) value.setInt(view.getFloat64(at, true));
        else value.setFloat(view.getFloat64(at, true));
        at += 8;
      } else if (tag === Tag.Null) value.setNull();
      else value.setBool(tag === Tag.True);
    }
  }
}
