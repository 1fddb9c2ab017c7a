/** Shares a batch's events out among partitions, each event as it was sent. */
import { beginFrame, endFrame, Format, Frame } from "../codec/frame.js";
import type { Reader } from "../codec/reader.js";
import type { Sink } from "../codec/sink.js";
import { Internal } from "../engine/command.js";
import type { Part, Shares } from "./shares.js";
import { COMMA, writerTo } from "./splice.js";

/** An event that goes to a partition: its index in the batch, and where its bytes lie. */
const enum Note {
  Partition,
  Index,
  Start,
  End,
  Numbers,
}

/** A frame's header, the length of the event's name, and a list's brackets or length. */
const OVERHEAD_BYTES = Frame.HeaderBytes + 2 + 5;
const STEP_BYTES = 16;

/** For events this small, making a view to copy from would cost more than the copy. */
function copyEvent(sink: Sink, { view: from, bytes }: Reader, start: number, end: number): void {
  let at = sink.reserve(end - start);
  const { view: to } = sink;
  for (; start + STEP_BYTES <= end; start += STEP_BYTES, at += STEP_BYTES) {
    to.setInt32(at, from.getInt32(start, true), true);
    to.setInt32(at + 4, from.getInt32(start + 4, true), true);
    to.setInt32(at + 8, from.getInt32(start + 8, true), true);
    to.setInt32(at + 12, from.getInt32(start + 12, true), true);
  }
  while (start < end) sink.bytes[at++] = bytes[start++];
  sink.at = at;
}

function beginNamed(sink: Sink, opcode: Internal, format: Format, name: Buffer): number {
  const frame = beginFrame(sink, opcode, format);
  sink.byte(name.length >> 8);
  sink.byte(name.length);
  sink.append(name);
  return frame;
}

/** Starts a frame that is a bare list of `count` events, and gives what ends it. */
export function beginList(sink: Sink, format: Format, name: Buffer, count: number): () => void {
  const frame = beginNamed(sink, Internal.PushList, format, name);
  const out = writerTo(sink, format);
  out.beginList(count);
  return () => {
    out.endList();
    endFrame(sink, frame);
  };
}

export class BatchSplitter {
  /** Those that have any of the batch. */
  partitions: number[] = [];
  private notes = new Int32Array(1024 * Note.Numbers);
  private length = 0;
  /** By partition: its events, and their bytes. */
  private readonly counts: Int32Array;
  private readonly sizes: Int32Array;

  constructor(partitionCount: number) {
    this.counts = new Int32Array(partitionCount);
    this.sizes = new Int32Array(partitionCount);
  }

  begin(): void {
    for (const partition of this.partitions) this.counts[partition] = this.sizes[partition] = 0;
    this.partitions = [];
    this.length = 0;
  }

  note(partition: number, index: number, start: number, end: number): void {
    const at = this.length;
    if (at === this.notes.length) this.grow();
    const { notes } = this;
    notes[at + Note.Partition] = partition;
    notes[at + Note.Index] = index;
    notes[at + Note.Start] = start;
    notes[at + Note.End] = end;
    this.length += Note.Numbers;
    if (this.counts[partition]++ === 0) this.partitions.push(partition);
    this.sizes[partition] += end - start + 1;
  }

  private grow(): void {
    const notes = new Int32Array(2 * this.notes.length);
    notes.set(this.notes);
    this.notes = notes;
  }

  /** The most that a partition's events take, as pushes of their own or as one batch. */
  sizeOf(partition: number, name: Buffer, arePushes: boolean): number {
    return this.sizes[partition] + (arePushes ? this.counts[partition] : 1) * (OVERHEAD_BYTES + name.length);
  }

  /** One batch for each partition. */
  writeBatches(shares: Shares, batch: Reader, name: Buffer): Part[] {
    const { notes, length, partitions, counts } = this;
    const { format } = batch;
    const sinks: Sink[] = [];
    const ends = partitions.map((partition) =>
      beginList((sinks[partition] = shares.of(partition).sink), format, name, counts[partition]),
    );
    for (let at = 0; at < length; at += Note.Numbers) {
      const partition = notes[at + Note.Partition];
      copyEvent(sinks[partition], batch, notes[at + Note.Start], notes[at + Note.End]);
      if (--counts[partition] > 0 && format === Format.Json) sinks[partition].byte(COMMA);
    }
    for (const end of ends) end();
    return partitions.map((partition) => shares.of(partition).added());
  }

  /** One push for each event in each of its partitions. `events` has the index of each part's. */
  writePushes(shares: Shares, batch: Reader, name: Buffer): { parts: Part[]; events: number[] } {
    const { notes, length } = this;
    const parts: Part[] = [];
    const events: number[] = [];
    for (let at = 0; at < length; at += Note.Numbers) {
      const share = shares.of(notes[at + Note.Partition]);
      const frame = beginNamed(share.sink, Internal.PushFields, batch.format, name);
      copyEvent(share.sink, batch, notes[at + Note.Start], notes[at + Note.End]);
      endFrame(share.sink, frame);
      parts.push(share.added());
      events.push(notes[at + Note.Index]);
    }
    return { parts, events };
  }
}
