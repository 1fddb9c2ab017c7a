import { isAscii } from "node:buffer";
import { Char, JsonReader } from "../codec/json-reader.js";
import { MalformedError } from "../codec/reader.js";
import { plainValue, readTree, skipValue } from "../codec/tree.js";
import { quote } from "../core/errors.js";
import { Literal } from "../core/literal.js";
import { Kind, Value } from "../core/value.js";
import { FileError } from "./errors.js";
import { countLines } from "./lines.js";
import { findCandidates } from "./names.js";
import type { Source } from "./source.js";
import { type CellBatch, type Column, type ReadOptions, ROW_BYTES_MAX } from "./types.js";

const BYTE_ORDER_MARK = "\xef\xbb\xbf";
/** A fault this near the end of the bytes at hand may be only a token that the next chunk completes. */
const TOKEN_BYTES_MAX = 512;
const MEMBERS_CACHED_MAX = 4096;
const OTHER_NAMES_MAX = 4096;

/**
 * Reads objects that follow one another or stand in arrays, which covers JSON Lines, a JSON array and
 * what `jq` prints. One row is parsed at a time, so a file of any size streams.
 */
export async function* readJson(source: Source, options: ReadOptions): AsyncGenerator<CellBatch> {
  const rows = new JsonRows(source, options.columns, options.keepsOthers);
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of source.chunks) rest = yield* rows.take(Buffer.concat([rest, chunk]), false);
  yield* rows.take(rest, true);
}

/** Keeps a fault's position apart from its message, to report it as a line. */
class FileJsonReader extends JsonReader {
  faultAt = 0;

  override fail(problem: string, at = this.at): never {
    this.faultAt = at;
    throw new MalformedError(problem);
  }
}

/** A member's name as the file spells it, and the wanted columns that it fills. */
interface Member {
  /** From the name's opening quote up to its value. */
  spelling: Literal;
  columns: number[];
  isExact: boolean;
  /** Its place among the other columns, if it is kept as one. */
  other: number | undefined;
}

class JsonRows {
  private readonly reader = new FileJsonReader();
  private readonly value = new Value();
  private readonly members = new Map<string, Member>();
  /** Rows nearly always repeat the previous row's names in its order. */
  private readonly expected: (Member | undefined)[] = [];
  private readonly otherPlaces = new Map<string, number>();
  private others: unknown[][] = [];
  private line = 1;
  private isInArray = false;
  /** The bytes at hand, one character each. Slicing this is the cheapest way to make an ASCII string. */
  private text = "";
  private textIsAscii = true;

  constructor(
    private readonly source: Source,
    private readonly wanted: readonly Column[],
    private readonly keepsOthers = false,
  ) {}

  /** Yields the whole rows in `bytes` and returns what is left of them. */
  *take(bytes: Buffer, isFinal: boolean): Generator<CellBatch, Buffer> {
    const text = (this.text = bytes.toString("latin1"));
    this.textIsAscii = isAscii(bytes);
    const reader = this.reader.reset(bytes, text.startsWith(BYTE_ORDER_MARK) ? BYTE_ORDER_MARK.length : 0);
    const firstLine = this.line;
    const lineAt = (offset: number) => firstLine + countLines(text.slice(0, offset));
    const columns = this.wanted.map((): unknown[] => []);
    this.others = [];
    const starts: number[] = [];
    const faults = new Map<number, string>();
    let problem: string | undefined;
    let start = reader.at;
    try {
      for (; ; starts.push(start)) {
        const first = this.skipToRow();
        start = reader.at;
        if (first === -1) break;
        if (first === Char.OpenMap) this.readRow(columns, starts.length);
        else faults.set(starts.length, this.readStray());
      }
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      if (isFinal || reader.faultAt < bytes.length - TOKEN_BYTES_MAX) problem = error.message;
    }

    if (starts.length > 0) {
      yield {
        length: starts.length,
        columns,
        others: [...this.otherPlaces].map(([name, place]) => ({ name, cells: this.others[place] ?? [] })),
        placeOf: (index) => ({ line: lineAt(starts[index]) }),
        namesOf: (index) => Object.keys(readTree(new JsonReader().reset(bytes, starts[index]))!),
        progress: this.source.progress(),
        faults,
      };
    }
    const fail = (at: number, reason: string) =>
      new FileError(this.source.name, { line: lineAt(at) }, reason);
    if (problem !== undefined) {
      const { faultAt } = reader;
      const origin =
        lineAt(start) < lineAt(faultAt) ? `, in the row that starts on line ${lineAt(start)}` : "";
      throw fail(faultAt, describeSyntax(problem, bytes, faultAt) + origin);
    }
    if (bytes.length - start > ROW_BYTES_MAX) {
      throw fail(
        start,
        "the row is longer than 4 MiB; rows must be at the top level or in a top-level array",
      );
    }
    if (isFinal && this.isInArray) throw fail(start, 'the array has no closing "]"; is the file cut short?');
    this.line = lineAt(start);
    return bytes.subarray(start);
  }

  /** Steps over brackets and commas, and returns the next row's first byte or -1. */
  private skipToRow(): number {
    const { reader } = this;
    for (; ; reader.at++) {
      const byte = reader.peek();
      if (byte === (this.isInArray ? Char.CloseList : Char.OpenList)) this.isInArray = !this.isInArray;
      else if (byte !== Char.Comma) return byte;
    }
  }

  private readRow(columns: unknown[][], row: number): void {
    const { reader } = this;
    for (const cells of columns) cells[row] = undefined;
    for (let left = reader.open(), position = 0; reader.nextMember(left); left--, position++) {
      reader.peek();
      let member = this.expected[position];
      if (member === undefined || !reader.skipLiteral(member.spelling)) {
        member = this.expected[position] = this.readMember();
      }
      if (member.columns.length === 0) {
        if (member.other === undefined) skipValue(reader);
        else (this.others[member.other] ??= [])[row] = this.readCell();
        continue;
      }
      const cell = this.readCell();
      for (const column of member.columns) {
        if (member.isExact || columns[column][row] === undefined) columns[column][row] = cell;
      }
    }
  }

  private readMember(): Member {
    const { reader, value } = this;
    const start = reader.at;
    reader.key(value);
    const spelling = this.text.slice(start, reader.at);
    let member = this.members.get(spelling);
    if (member === undefined) {
      const name = value.string();
      const columns = findCandidates(this.wanted, [name]).flatMap((found, column) =>
        found.length > 0 ? column : [],
      );
      const isExact = this.wanted.some((column) => column.name === name);
      const other = this.keepsOthers && columns.length === 0 ? this.placeOfOther(name) : undefined;
      member = { spelling: Literal.of(reader.bytes.slice(start, reader.at)), columns, isExact, other };
      if (this.members.size === MEMBERS_CACHED_MAX) this.members.clear();
      // The key is a copy, since a slice would keep its whole chunk alive.
      this.members.set(Buffer.from(spelling, "latin1").toString("latin1"), member);
    }
    return member;
  }

  private placeOfOther(name: string): number {
    const { otherPlaces } = this;
    if (!otherPlaces.has(name)) otherPlaces.set(name, otherPlaces.size);
    if (otherPlaces.size <= OTHER_NAMES_MAX) return otherPlaces.get(name)!;
    const reason = `its rows have more than ${OTHER_NAMES_MAX} different names, and each would be a column`;
    throw new FileError(this.source.name, {}, reason);
  }

  private readCell(): unknown {
    const { reader, value } = this;
    if (!reader.scalar(value)) return readTree(reader);
    const isPlainText = value.kind === Kind.Text && this.textIsAscii && value.bytes === reader.bytes;
    return isPlainText ? this.text.slice(value.start, value.end) : plainValue(value);
  }

  /** Steps over a value that stands where a row should, and says what is wrong with it. */
  private readStray(): string {
    const { reader } = this;
    const start = reader.at;
    skipValue(reader);
    return `${quote(this.text.slice(start, reader.at))} is not an object; each row must be like {"name": value}`;
  }
}

function describeSyntax(problem: string, bytes: Buffer, at: number): string {
  if (problem === "invalid UTF-8" || bytes[at] >= 0xfe) return "is not UTF-8 text; save the file as UTF-8";
  const [excerpt] = bytes.toString("utf8", at, at + 24).split(/[\r\n]/);
  return `is not valid JSON: ${problem}${excerpt === "" ? "" : ` at ${quote(excerpt)}`}`;
}
