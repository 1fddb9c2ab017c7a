import { beginFrame, endFrame, Format, Frame } from "../codec/frame.js";
import { Sink } from "../codec/sink.js";
import { Literal } from "../core/literal.js";
import type { Engine } from "../engine/engine.js";

const LOW_DIGITS = 3;
const LOW_RANGE = 10 ** LOW_DIGITS;
/** The last digits of each number, with the comma after them, as one word. */
const LOW_WORDS = Uint32Array.from({ length: LOW_RANGE }, (_, low) =>
  Buffer.from(`${String(low).padStart(LOW_DIGITS, "0")},`).readUInt32LE(),
);
const LSN_START = '{"ack_lsn":';

/** Writes the replies to pushes. */
export class Acks {
  private readonly engine: Engine;
  /** A whole plain ack. Those that follow it differ only in the last digits of their number. */
  private readonly template = new Literal();
  private lowDigitsAt = 0;
  private base = Number.NaN;
  private version = -1;
  private opcode = -1;

  constructor(engine: Engine) {
    this.engine = engine;
  }

  push(sink: Sink, opcode: number): void {
    const { sequence, pushes } = this.engine;
    if (pushes.duplicateOf === 0 && pushes.readBack.sink.at === 0) this.plain(sink, opcode, 1);
    else this.write(sink, opcode, pushes.duplicateOf || sequence, pushes.duplicateOf !== 0, "");
  }

  /** Acknowledges the latest `count` commands, which were all new events. */
  plain(sink: Sink, opcode: number, count: number): void {
    const { sequence, version } = this.engine;
    for (let next = sequence - count + 1; next <= sequence;) {
      if (next < LOW_RANGE) {
        this.write(sink, opcode, next++, false, "");
        continue;
      }
      if (!(next - this.base < LOW_RANGE) || version !== this.version || opcode !== this.opcode)
        this.remake(opcode, next);
      const first = (next - this.base) | 0;
      const alike = Math.min(sequence - next + 1, LOW_RANGE - first) | 0;
      const { length } = this.template;
      const start = sink.reserve(alike * length);
      sink.literal(this.template);
      for (let done = 1; done < alike; done *= 2) {
        sink.bytes.copyWithin(start + done * length, start, start + Math.min(done, alike - done) * length);
      }
      for (let index = 0; index < alike; index++) {
        sink.view.setUint32(start + index * length + this.lowDigitsAt, LOW_WORDS[first + index], true);
      }
      sink.at = start + alike * length;
      next += alike;
    }
  }

  batch(sink: Sink, opcode: number): void {
    const { count, duplicates } = this.engine.pushes;
    const isReplay = count > 0 && duplicates === count;
    this.write(sink, opcode, this.engine.sequence, isReplay, `,"count":${count},"duplicates":${duplicates}`);
  }

  private remake(opcode: number, sequence: number): void {
    const { version } = this.engine;
    const sink = new Sink(128);
    this.write(sink, opcode, sequence, false, "");
    this.template.set(sink.view, 0, sink.at);
    this.lowDigitsAt = Frame.HeaderBytes + LSN_START.length + String(sequence).length - LOW_DIGITS;
    this.base = sequence - (sequence % LOW_RANGE);
    this.version = version;
    this.opcode = opcode;
  }

  private write(sink: Sink, opcode: number, lsn: number, isReplay: boolean, more: string): void {
    const { version, pushes } = this.engine;
    const rows = pushes.readBack.sink;
    const frame = beginFrame(sink, opcode, Format.Json);
    sink.text(`${LSN_START}${lsn},"idempotent_replay":${isReplay},"registry_version":${version}${more}`);
    if (rows.at > 0) {
      sink.text(',"features":');
      sink.append(rows.bytes, 0, rows.at);
    }
    sink.text("}");
    endFrame(sink, frame);
  }
}
