import { Kind, type Value } from "../core/value.js";
import { Format } from "./frame.js";
import { Reader, Shape } from "./reader.js";

/** First bytes of MessagePack values. Each family's wider forms follow its narrowest. */
export const enum Marker {
  FixMap = 0x80,
  FixList = 0x90,
  FixString = 0xa0,
  Nil = 0xc0,
  False = 0xc2,
  True = 0xc3,
  Bytes8 = 0xc4,
  Bytes32 = 0xc6,
  Float32 = 0xca,
  Float64 = 0xcb,
  Uint8 = 0xcc,
  Uint16 = 0xcd,
  Uint32 = 0xce,
  Uint64 = 0xcf,
  Int8 = 0xd0,
  Int32 = 0xd2,
  Int64 = 0xd3,
  String8 = 0xd9,
  String16 = 0xda,
  String32 = 0xdb,
  List16 = 0xdc,
  List32 = 0xdd,
  Map16 = 0xde,
  Map32 = 0xdf,
  NegativeFixInt = 0xe0,
}

/** Where the value at `at` ends, if it is a short string of printable ASCII. Otherwise 0. */
export function plainFixStringEnd(view: DataView, size: number, at: number, end: number): number {
  const length = at < end ? view.getUint8(at) - Marker.FixString : -1;
  const stop = at + 1 + length;
  if (length >>> 0 > 0x1f || stop > end || stop + 4 > size) return 0;
  let unusual = 0;
  for (at++; at + 4 <= stop; at += 4) unusual |= unprintableIn(view.getInt32(at, true));
  unusual |= unprintableIn(view.getInt32(at, true)) & ~(-1 << ((stop - at) << 3));
  return unusual === 0 ? stop : 0;
}

/** Flags, in their top bits, the bytes of a word below 0x20 or from 0x7f up. Only those above a true one can be wrong. */
const unprintableIn = (word: number): number =>
  ((word - 0x20202020) | (word + 0x01010101) | word) & 0x80808080;

/** MessagePack without extension types; map keys must be strings. */
export class MsgpackReader extends Reader {
  readonly format = Format.Msgpack;

  /** Steps over `size` bytes and returns where they start. */
  private take(size: number): number {
    const { at } = this;
    if (at + size > this.end) this.fail("the MessagePack ends inside a value");
    this.at = at + size;
    return at;
  }

  /** An unsigned integer of 1, 2 or 4 bytes, for a `width` of 0, 1 or 2. */
  private unsigned(width: number): number {
    const at = this.take(1 << width);
    return width === 0 ? this.bytes[at] : width === 1 ? this.view.getUint16(at) : this.view.getUint32(at);
  }

  shape(): Shape {
    const marker = this.at < this.end ? this.bytes[this.at] : Marker.Nil;
    if ((marker & 0xf0) === Marker.FixMap || (marker | 1) === Marker.Map32) return Shape.Map;
    return (marker & 0xf0) === Marker.FixList || (marker | 1) === Marker.List32 ? Shape.List : Shape.Scalar;
  }

  scalar(into: Value): boolean {
    const marker = this.bytes[this.take(1)];
    if ((marker & 0xe0) === Marker.FixString) this.string(into, marker & 0x1f);
    else if (marker < Marker.FixMap) into.setInt(marker);
    else if (marker === Marker.Float64) into.setFloat(this.view.getFloat64(this.take(8)));
    else if (marker >= Marker.Uint8 && marker <= Marker.Uint32)
      into.setInt(this.unsigned(marker - Marker.Uint8));
    else if ((marker | 1) === Marker.True) into.setBool(marker === Marker.True);
    else return this.rarerScalar(marker, into);
    return true;
  }

  private rarerScalar(marker: number, into: Value): boolean {
    if (marker === Marker.Nil) into.setNull();
    else if (marker >= Marker.NegativeFixInt) into.setInt(marker - 0x100);
    else if (marker >= Marker.String8 && marker <= Marker.String32) {
      this.string(into, this.unsigned(marker - Marker.String8));
    } else if (marker >= Marker.Int8 && marker <= Marker.Int32) {
      const unusedBits = 32 - (8 << (marker - Marker.Int8));
      into.setInt((this.unsigned(marker - Marker.Int8) << unusedBits) >> unusedBits);
    } else if (marker === Marker.Uint64 || marker === Marker.Int64) this.wideInteger(marker, into);
    else if (marker === Marker.Float32) into.setFloat(this.view.getFloat32(this.take(4)));
    else if (marker >= Marker.Bytes8 && marker <= Marker.Bytes32) {
      const start = this.take(this.unsigned(marker - Marker.Bytes8));
      into.setSpan(Kind.Bytes, this.bytes, start, this.at);
    } else {
      this.at--;
      if (this.shape() === Shape.Scalar) this.fail("unsupported MessagePack type");
      return false;
    }
    return true;
  }

  private wideInteger(marker: number, into: Value): void {
    const { view } = this;
    const at = this.take(8);
    const signed = marker === Marker.Int64;
    into.setInt((signed ? view.getInt32(at) : view.getUint32(at)) * 2 ** 32 + view.getUint32(at + 4));
    if (!Number.isSafeInteger(into.num))
      into.setBigInt(signed ? view.getBigInt64(at) : view.getBigUint64(at));
  }

  private string(into: Value, length: number): void {
    const { bytes, view } = this;
    const start = this.take(length);
    const end = this.at;
    for (let at = start; at < end;) {
      if (at + 4 <= end && unprintableIn(view.getInt32(at, true)) === 0) at += 4;
      else at = (bytes[at] - 0x20) >>> 0 < 0x5f ? at + 1 : this.character(at, end);
    }
    into.setSpan(Kind.Text, bytes, start, end);
  }

  open(): number {
    const marker = this.bytes[this.at++];
    return marker < Marker.FixString ? marker & 0x0f : this.unsigned((marker & 1) + 1);
  }

  nextMember(left: number): boolean {
    return left > 0;
  }

  nextItem(left: number): boolean {
    return left > 0;
  }

  key(into: Value): void {
    const { at } = this;
    if (!this.scalar(into) || into.kind !== Kind.Text) this.fail("expected a string as a map key", at);
  }

  finish(): void {
    if (this.at !== this.end) this.fail("expected the end of the MessagePack");
  }
}
