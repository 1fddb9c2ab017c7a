import { viewOf } from "../../codec/frame.js";
import { JsonWriter } from "../../codec/json-writer.js";
import { Sink } from "../../codec/sink.js";
import type { Label, Output } from "../../core/output.js";
import { Kind, Value } from "../../core/value.js";
import type { ColumnType } from "../types.js";

export interface OutColumn {
  name: string;
  type: ColumnType;
  /** Text formats write a time in ISO 8601, unless it is to stay the number that a server gives. */
  isEpoch?: boolean;
}

/** The kind and the number of each cell, row after row. Threads share it. */
export interface Slab {
  kinds: Uint16Array;
  /** For a spanned kind, where its length and its bytes are. */
  nums: Float64Array;
}

export interface GridData extends Slab {
  cells: number;
  spans: Uint8Array;
}

export const newSlab = (cells: number): Slab => ({
  kinds: new Uint16Array(new SharedArrayBuffer(2 * cells)),
  nums: new Float64Array(new SharedArrayBuffer(8 * cells)),
});

const LENGTH_BYTES = 4;
const SPAN_BYTES_MAX = 16 << 20;

/** Collects cells in typed arrays, one for each value that it is given. A list or a map becomes JSON text. */
export class Grid implements Output {
  private kinds: Uint16Array;
  private nums: Float64Array;
  private at = 0;
  private depth = 0;
  private readonly spans = new Sink(1 << 16);
  private readonly json = new JsonWriter(this.spans);
  private readonly text = new Value();

  constructor({ kinds, nums }: Slab) {
    this.kinds = kinds;
    this.nums = nums;
  }

  /** To be asked between rows. */
  get isFull(): boolean {
    return this.at === this.nums.length || this.spans.at > SPAN_BYTES_MAX;
  }

  /** Hands over the cells so far, and goes on in `next`. */
  take(next: Slab): GridData {
    const data = { kinds: this.kinds, nums: this.nums, cells: this.at, spans: this.spans.written().slice() };
    this.kinds = next.kinds;
    this.nums = next.nums;
    this.at = this.spans.at = 0;
    return data;
  }

  /** Moves the cells so far into registers, which hold them until the next is written. */
  moveTo(values: Value[]): void {
    const { kinds, nums, spans } = this;
    for (let at = 0; at < values.length; at++) load(kinds[at], nums[at], spans.bytes, spans.view, values[at]);
    this.at = spans.at = 0;
  }

  private put(kind: Kind, num: number): void {
    const at = this.at++;
    this.kinds[at] = kind;
    this.nums[at] = num;
  }

  null(): void {
    if (this.depth > 0) this.json.null();
    else this.put(Kind.Null, 0);
  }

  bool(bool: boolean): void {
    if (this.depth > 0) this.json.bool(bool);
    else this.put(Kind.Bool, bool ? 1 : 0);
  }

  int(integer: number): void {
    if (this.depth > 0) this.json.int(integer);
    else this.put(Kind.Int, integer);
  }

  float(float: number): void {
    if (this.depth > 0) this.json.float(float);
    else this.put(float - float === 0 ? Kind.Float : Kind.Null, float);
  }

  string(text: string): void {
    this.text.setString(text);
    this.value(this.text);
  }

  value(value: Value): void {
    const { kind } = value;
    if (this.depth > 0) this.json.value(value);
    else if (kind & Kind.Spanned) {
      this.openSpan(kind).append(value.bytes, value.start, value.end);
      this.closeSpan();
    } else this.put(kind === Kind.NonFinite ? Kind.Null : kind, value.num);
  }

  private openSpan(kind: Kind): Sink {
    const { spans } = this;
    this.put(kind, spans.reserve(LENGTH_BYTES));
    spans.at += LENGTH_BYTES;
    return spans;
  }

  private closeSpan(): void {
    const { spans } = this;
    const start = this.nums[this.at - 1] | 0;
    spans.view.setInt32(start, spans.at - start - LENGTH_BYTES, true);
  }

  private nest(): JsonWriter {
    if (this.depth++ > 0) return this.json;
    this.openSpan(Kind.Json);
    return this.json.begin();
  }

  beginList(): void {
    this.nest().beginList();
  }

  endList(): void {
    this.json.endList();
    if (--this.depth === 0) this.closeSpan();
  }

  beginMap(): void {
    this.nest().beginMap();
  }

  endMap(): void {
    this.json.endMap();
    if (--this.depth === 0) this.closeSpan();
  }

  label(label: Label): void {
    this.json.label(label);
  }

  key(text: Value): void {
    this.json.key(text);
  }
}

function load(kind: Kind, num: number, spans: Uint8Array, view: DataView, into: Value): void {
  into.kind = kind;
  into.num = num;
  if (!(kind & Kind.Spanned)) return;
  const start = (num | 0) + LENGTH_BYTES;
  into.setSpan(kind, spans, start, start + view.getInt32(num | 0, true));
  if (kind === Kind.Long) into.num = Number(into.string());
}

/** Reads back what a grid collected. */
export class GridReader {
  readonly data: GridData;
  private readonly view: DataView;
  private readonly value = new Value();

  constructor(data: GridData) {
    this.data = data;
    this.view = viewOf(data.spans);
  }

  /** The cell, in a register that the next call overwrites. */
  cell(at: number): Value {
    const { kinds, nums, spans } = this.data;
    load(kinds[at], nums[at], spans, this.view, this.value);
    return this.value;
  }
}
