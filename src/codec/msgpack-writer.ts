import { Literal } from "../core/literal.js";
import type { Label, Output } from "../core/output.js";
import { I64_MIN, Kind, Value } from "../core/value.js";
import { JsonReader } from "./json-reader.js";
import { Marker } from "./msgpack-reader.js";
import type { Sink } from "./sink.js";
import { readTree, writeTree } from "./tree.js";

export const FIX_STRING_BYTES_MAX = 31;

/** Writes a string into reserved room if it is short and ASCII. Most are such ids, and this saves them a copy. */
export function writeShortAscii(bytes: Uint8Array, start: number, text: string): boolean {
  const { length } = text;
  if (length > FIX_STRING_BYTES_MAX) return false;
  let bits = 0;
  for (let index = 0; index < length; index++) {
    const code = text.charCodeAt(index);
    bits |= code;
    bytes[start + 1 + index] = code;
  }
  bytes[start] = Marker.FixString | length;
  return bits < 0x80;
}

export class MsgpackWriter implements Output {
  readonly sink: Sink;
  private readonly scratch = new Value();

  constructor(sink: Sink) {
    this.sink = sink;
  }

  /** Starts a document. */
  begin(): this {
    return this;
  }

  /** Writes a marker and leaves `size` bytes after it, whose position it returns. */
  private marker(marker: number, size: number): number {
    const { sink } = this;
    const at = sink.reserve(1 + size);
    sink.bytes[at] = marker;
    sink.at = at + 1 + size;
    return at + 1;
  }

  /** A count in the marker itself if it is below `fixLimit`, else in the 16- or 32-bit form. */
  private counted(count: number, fixMarker: number, fixLimit: number, marker16: number): void {
    if (count < fixLimit) return this.sink.byte(fixMarker | count);
    const wide = count > 0xffff;
    const at = this.marker(wide ? marker16 + 1 : marker16, wide ? 4 : 2);
    if (wide) this.sink.view.setUint32(at, count);
    else this.sink.view.setUint16(at, count);
  }

  null(): void {
    this.sink.byte(Marker.Nil);
  }

  bool(bool: boolean): void {
    this.sink.byte(bool ? Marker.True : Marker.False);
  }

  int(integer: number): void {
    if (integer >>> 0 === integer) return this.counted(integer, 0, 0x80, Marker.Uint16);
    const at = this.marker(Marker.Int64, 8);
    this.sink.view.setInt32(at, Math.floor(integer / 2 ** 32));
    this.sink.view.setUint32(at + 4, integer);
  }

  float(float: number): void {
    if (!Number.isFinite(float)) return this.null();
    const at = this.marker(Marker.Float64, 8);
    this.sink.view.setFloat64(at, float);
  }

  string(text: string): void {
    const { sink } = this;
    const at = sink.reserve(1 + FIX_STRING_BYTES_MAX);
    if (writeShortAscii(sink.bytes, at, text)) sink.at = at + 1 + text.length;
    else {
      this.scratch.setString(text);
      this.key(this.scratch);
    }
  }

  value(value: Value): void {
    const { kind } = value;
    if (kind === Kind.Text) this.key(value);
    else if (kind === Kind.Int) this.int(value.num);
    else if (kind === Kind.Float) this.float(value.num);
    else if (kind === Kind.Bool) this.bool(value.num === 1);
    else if (kind === Kind.Long) this.long(value.bigInt());
    else if (kind === Kind.Json)
      writeTree(this, readTree(new JsonReader().reset(value.bytes, value.start, value.end)));
    else this.null();
  }

  private long(integer: bigint): void {
    if (integer < I64_MIN || integer >= 2n ** 64n) return this.float(Number(integer));
    const at = this.marker(integer < 0 ? Marker.Int64 : Marker.Uint64, 8);
    this.sink.view.setBigInt64(at, integer);
  }

  beginList(length: number): void {
    this.counted(length, Marker.FixList, 16, Marker.List16);
  }

  endList(): void {}

  beginMap(size: number): void {
    this.counted(size, Marker.FixMap, 16, Marker.Map16);
  }

  endMap(): void {}

  label(label: Label): void {
    if (label.msgpack !== undefined) return this.sink.literal(label.msgpack);
    const start = this.sink.at;
    this.string(label.text);
    label.msgpack = Literal.of(this.sink.written(start));
  }

  key(text: Value): void {
    this.counted(text.end - text.start, Marker.FixString, 32, Marker.String16);
    this.sink.append(text.bytes, text.start, text.end);
  }
}
