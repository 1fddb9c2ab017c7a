import { FreshetError } from "../core/errors.js";
import type { Literal } from "../core/literal.js";
import type { Value } from "../core/value.js";
import { type Format, viewOf } from "./frame.js";

export const enum Shape {
  Scalar,
  List,
  Map,
}

/** Bytes that are not well-formed JSON or MessagePack. */
export class MalformedError extends FreshetError {
  constructor(message: string) {
    super("invalid_json_body", message);
  }
}

/**
 * A cursor over one JSON or MessagePack document, which makes no strings or objects.
 * Both formats walk a container the same way:
 *
 *     for (let left = reader.open(); reader.nextMember(left); left--) { reader.key(name); ... }
 */
export abstract class Reader {
  abstract readonly format: Format;
  bytes: Uint8Array = new Uint8Array(0);
  view: DataView = viewOf(this.bytes);
  start = 0;
  at = 0;
  end = 0;
  /** Whether any string so far held a control character other than tab, LF and CR. */
  sawControl = false;
  private source = this.bytes;

  /** Starts on a document. Documents that lie in the same bytes share the views made here. */
  reset(source: Uint8Array, start = 0, end = source.length): this {
    if (this.source !== source) {
      this.source = source;
      // A plain view even of a Buffer, so that the hot paths see one kind of array.
      this.bytes = new Uint8Array(source.buffer, source.byteOffset, source.length);
      this.view = viewOf(source);
    }
    this.start = start;
    this.end = end;
    return this.rewind();
  }

  rewind(): this {
    this.at = this.start;
    this.sawControl = false;
    return this;
  }

  /** What the next value is. */
  abstract shape(): Shape;
  /** Reads the next value if it is a scalar; otherwise returns false and stays before it. */
  abstract scalar(into: Value): boolean;
  /** Enters the list or map that `shape` found. Returns its size, or -1 if the format gives none. */
  abstract open(): number;
  /** Moves to the next member of a map, or past its end. `left` counts down from `open()`. */
  abstract nextMember(left: number): boolean;
  abstract nextItem(left: number): boolean;
  /** Reads a member's key and stops at its value. */
  abstract key(into: Value): void;
  /** Checks that the document ends here. */
  abstract finish(): void;

  /** Steps over `literal` if it comes next. */
  skipLiteral(literal: Literal): boolean {
    const end = this.at + literal.length;
    if (end > this.end || !literal.isAt(this.view, this.at)) return false;
    this.at = end;
    return true;
  }

  fail(problem: string, at = this.at): never {
    throw new MalformedError(`${problem} at byte ${at - this.start + 1}`);
  }

  protected noteCharacter(code: number): void {
    if (code < 0x20 ? code !== 0x09 && code !== 0x0a && code !== 0x0d : code >= 0x7f && code <= 0x9f) {
      this.sawControl = true;
    }
  }

  /** Checks the UTF-8 character at `at`, which must end by `end`, and returns where the next begins. */
  protected character(at: number, end: number): number {
    const { bytes } = this;
    const lead = bytes[at];
    const size = lead < 0x80 ? 1 : Math.clz32(~lead << 24);
    let code = size === 1 ? lead : lead & (0xff >> (size + 1));
    let valid = (lead < 0x80 || (size >= 2 && size <= 4)) && at + size <= end;
    for (let index = 1; valid && index < size; index++) {
      valid = (bytes[at + index] & 0xc0) === 0x80;
      code = (code << 6) | (bytes[at + index] & 0x3f);
    }
    if (!valid || code < SHORTEST[size] || code > 0x10ffff || code >> 11 === 0x1b) {
      this.fail("invalid UTF-8", at);
    }
    this.noteCharacter(code);
    return at + size;
  }
}

/** The smallest code point that needs this many bytes. */
const SHORTEST = [0, 0, 0x80, 0x800, 0x10000];
