import type { Format } from "../codec/frame.js";
import type { Reader } from "../codec/reader.js";
import { Literal } from "../core/literal.js";

/** A request's bytes up to what varies, such as `{"event": "Ride", "body": `, which clients repeat exactly. */
export interface Opening<T> {
  format: Format;
  literal: Literal;
  /** What the bytes name. */
  target: T;
  /** The request's count of members left, where the opening ends. */
  left: number;
}

const OPENINGS_MAX = 32;
const OPENING_BYTES_MAX = 4096;

/** The openings seen most recently. One comparison then replaces reading two names and a value. */
export class Openings<T> {
  private known: Opening<T>[] = [];

  get targets(): T[] {
    return this.known.map(({ target }) => target);
  }

  /** Steps over a known opening, if one comes next. */
  skip(reader: Reader): Opening<T> | undefined {
    const { known } = this;
    for (let index = 0; index < known.length; index++) {
      if (known[index].format === reader.format && reader.skipLiteral(known[index].literal))
        return known[index];
    }
    return undefined;
  }

  /** Learns all that the reader has passed since `start`. */
  learn({ format, bytes, at }: Reader, start: number, target: T, left: number): void {
    if (at - start > OPENING_BYTES_MAX) return;
    const literal = Literal.of(bytes.subarray(start, at));
    this.known = [{ format, literal, target, left }, ...this.known.slice(0, OPENINGS_MAX - 1)];
  }

  /** A registration may have replaced their targets. */
  forget(): void {
    this.known = [];
  }
}
