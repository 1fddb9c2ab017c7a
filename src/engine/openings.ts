import type { Format } from "../codec/frame.js";
import type { Reader } from "../codec/reader.js";
import { Literal } from "../core/literal.js";
import type { Source } from "./source.js";

/** An envelope's bytes up to its body, such as `{"event": "Ride", "body": `, which producers repeat exactly. */
export interface Opening {
  format: Format;
  literal: Literal;
  source: Source;
  /** The envelope's count of members left, at the body. */
  left: number;
}

const OPENINGS_MAX = 32;
const OPENING_BYTES_MAX = 256;

/** The openings seen most recently. One comparison then replaces reading an envelope and finding its event. */
export class Openings {
  private known: Opening[] = [];

  /** Steps over a known opening, if one comes next. */
  skip(reader: Reader): Opening | undefined {
    const { known } = this;
    for (let index = 0; index < known.length; index++) {
      if (known[index].format === reader.format && reader.skipLiteral(known[index].literal))
        return known[index];
    }
    return undefined;
  }

  /** Learns all that the reader has passed, which must be the event's name and the body's key. */
  learn({ format, bytes, start, at }: Reader, source: Source, left: number): void {
    if (at - start > OPENING_BYTES_MAX) return;
    const literal = Literal.of(bytes.subarray(start, at));
    this.known = [{ format, literal, source, left }, ...this.known.slice(0, OPENINGS_MAX - 1)];
  }

  /** A registration may have replaced their sources. */
  forget(): void {
    this.known = [];
  }
}
