import { beginFrame, endFrame, Format, Frame } from "../codec/frame.js";
import { Sink } from "../codec/sink.js";
import { Literal } from "../core/literal.js";
import { writeDigits } from "../core/text.js";
import type { Engine } from "../engine/engine.js";

const LOW_DIGITS = 3;
const LOW_RANGE = 10 ** LOW_DIGITS;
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
    const { sequence, version, pushes } = this.engine;
    if (pushes.duplicateOf !== 0 || pushes.features.sink.at > 0 || sequence < LOW_RANGE) {
      return this.write(sink, opcode, pushes.duplicateOf || sequence, pushes.duplicateOf !== 0, "");
    }
    if (!(sequence - this.base < LOW_RANGE) || version !== this.version || opcode !== this.opcode)
      this.remake(opcode);
    const start = sink.at;
    sink.literal(this.template);
    writeDigits(sink.bytes, start + this.lowDigitsAt, (sequence - this.base) | 0, LOW_DIGITS);
  }

  batch(sink: Sink, opcode: number): void {
    const { count, duplicates } = this.engine.pushes;
    const isReplay = count > 0 && duplicates === count;
    this.write(sink, opcode, this.engine.sequence, isReplay, `,"count":${count},"duplicates":${duplicates}`);
  }

  private remake(opcode: number): void {
    const { sequence, version } = this.engine;
    const sink = new Sink(128);
    this.write(sink, opcode, sequence, false, "");
    this.template.set(sink.bytes, 0, sink.at);
    this.lowDigitsAt = Frame.HeaderBytes + LSN_START.length + String(sequence).length - LOW_DIGITS;
    this.base = sequence - (sequence % LOW_RANGE);
    this.version = version;
    this.opcode = opcode;
  }

  private write(sink: Sink, opcode: number, lsn: number, isReplay: boolean, more: string): void {
    const { version, pushes } = this.engine;
    const rows = pushes.features.sink;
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
