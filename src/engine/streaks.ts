/** The short way through pipelined pushes. */
import { Format, Frame, frameEnd } from "../codec/frame.js";
import { Char } from "../codec/json-reader.js";
import type { Reader } from "../codec/reader.js";
import type { Openings } from "./openings.js";
import type { Source } from "./source.js";

const LOOK_FIRST_AT = 4;
const LOOK_FRAMES_MAX = 256;

/** A frame's opcode and format. */
const headerOf = (view: DataView, start: number): number =>
  view.getInt32(start + Frame.OpcodeAt - 1) & 0xffffff;

/** Where the frame at `start` ends, if it has this header and is whole before `limit`. Otherwise 0. */
function streakFrameEnd(view: DataView, header: number, start: number, limit: number): number {
  if (start + Frame.HeaderBytes > limit || headerOf(view, start) !== header) return 0;
  const end = frameEnd(view, start);
  return end <= limit ? end : 0;
}

export class Streaks {
  count = 0;
  private readonly openings: Openings<Source>;

  constructor(openings: Openings<Source>) {
    this.openings = openings;
  }

  /**
   * Applies the plain pushes, good and new and with nothing more in their envelopes, in the frames that follow
   * one another from `start` with the same opcode and format. It stops before any other frame, or one that ends
   * past `limit`, and returns where. `count` is how many it took.
   *
   * It does what `Pushes.push` would, without paying for each frame on the way here.
   */
  push(reader: Reader, start: number, limit: number, sequence: number): number {
    const { view, format } = reader;
    const header = headerOf(view, start);
    const closingBytes = format === Format.Json ? 1 : 0;
    let count = 0;
    // Never further ahead than a few times what is behind, since the streak may end at any frame.
    let lookAt = LOOK_FIRST_AT;
    for (let end; (end = streakFrameEnd(view, header, start, limit)) > 0; start = end) {
      if (count === lookAt)
        lookAt += this.lookAhead(reader, start, limit, Math.min(8 * count, LOOK_FRAMES_MAX));
      reader.at = reader.start = start + Frame.HeaderBytes;
      reader.end = end - closingBytes;
      reader.sawControl = false;
      const opening = this.openings.skip(reader);
      if (opening === undefined) break;
      if (closingBytes === 0 ? opening.left !== 1 : view.getUint16(end - 2) !== Char.CloseMap * 0x101) break;
      const source = opening.target;
      try {
        source.decoder(format).decode(reader);
      } catch {
        break;
      }
      if (reader.sawControl || reader.at !== reader.end) break;
      if (source.dedupe !== undefined && source.dedupe.claim(sequence + count) !== 0) break;
      source.glue.evaluate();
      source.glue.apply();
      count++;
    }
    this.count = count;
    return start;
  }

  /** Warms the rows for up to `framesMax` frames of a streak, from `start`. Returns how many need no further look. */
  private lookAhead(reader: Reader, start: number, limit: number, framesMax: number): number {
    const { view, format } = reader;
    const header = headerOf(view, start);
    const lookaheads = this.openings.targets.map(({ glue }) => glue.lookahead).filter((each) => each.begin());
    if (lookaheads.length === 0) return Infinity;
    try {
      for (
        let left = framesMax, end;
        left > 0 && (end = streakFrameEnd(view, header, start, limit)) > 0;
        left--
      ) {
        reader.at = start + Frame.HeaderBytes;
        reader.end = start = end;
        const source = this.openings.skip(reader)?.target;
        if (source === undefined) break;
        const { lookahead } = source.glue;
        if (lookahead.isWorthwhile && source.decoder(format).decodeStart(reader, lookahead.inputs))
          lookahead.note();
      }
    } catch {
      // The bad event is refused when its turn comes.
    }
    for (const lookahead of lookaheads) lookahead.warm();
    return framesMax;
  }
}
