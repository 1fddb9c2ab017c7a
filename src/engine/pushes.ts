/** Push commands: the envelope, one event or a batch, and reading features in the same step. */
import { JsonReader } from "../codec/json-reader.js";
import { Names } from "../codec/names.js";
import { MalformedError, type Reader, Shape } from "../codec/reader.js";
import { readTree, skipValue } from "../codec/tree.js";
import { FreshetError } from "../core/errors.js";
import { encodeText } from "../core/text.js";
import { Kind, Value } from "../core/value.js";
import { Openings } from "./openings.js";
import { explainRefusal } from "./push-errors.js";
import { ReadBack } from "./read-back.js";
import type { Registry } from "./registry.js";
import { invalidRequest, readFlag } from "./request.js";
import type { Source } from "./source.js";
import { Streaks } from "./streaks.js";
import type { Table } from "./table.js";

export const BATCH_EVENTS_MAX = 100_000;

const enum Member {
  Event,
  Body,
  Bodies,
  Get,
  Read,
  Fill,
}

const MEMBERS = new Names<Member>(
  Object.entries({
    event: Member.Event,
    body: Member.Body,
    data: Member.Body,
    bodies: Member.Bodies,
    get: Member.Get,
    read: Member.Read,
    fill: Member.Fill,
  }),
);

const NO_FIELDS = new JsonReader().reset(encodeText("{}"));

/**
 * Told of each good event while its fields are in their registers. A push gives the tables that it asks to read,
 * and a batch each event's index and place. A batch may be read more than once, from index 0.
 */
export type Inspector = (
  source: Source,
  wanted: Table[] | undefined,
  index: number,
  start: number,
  end: number,
) => void;

export class Pushes {
  /** While it is set, `push` and `pushBatch` only check their events. A cluster node routes them that way. */
  inspector: Inspector | undefined = undefined;
  /** Set while bare lists of events are known to be good, having been inspected under this same registry. */
  areListsChecked = false;
  /** Of the latest push: the sequence number that first brought it if it was a duplicate, else 0. */
  duplicateOf = 0;
  /** Of the latest batch: how many events it had, and how many of those were duplicates. */
  count = 0;
  duplicates = 0;
  readonly readBack = new ReadBack();
  readonly openings = new Openings<Source>();
  private readonly streaks = new Streaks(this.openings);
  private readonly registry: Registry;
  private readonly text = new Value();

  // What the envelope being read has said so far.
  private source: Source | undefined = undefined;
  private bodyAt = -1;
  private isDecoded = false;
  private wanted: unknown = undefined;
  private readsBefore = false;
  private fills = false;
  /** Whether the reader is inside the event's own fields. */
  private isInBody = false;

  constructor(registry: Registry) {
    this.registry = registry;
  }

  /** Pushes the event in an envelope or, given its `source`, the bare fields. It throws before any change. */
  push(reader: Reader, sequence: number, source?: Source): void {
    this.begin(source);
    let tables: Table[] | undefined;
    try {
      if (source === undefined) this.readEnvelope(reader, Member.Body);
      else {
        this.decode(reader, source);
        reader.finish();
      }
      if (!this.isDecoded)
        this.decode(this.bodyAt < 0 ? NO_FIELDS.rewind() : this.seekBody(reader), this.source!);
      if (this.wanted !== undefined)
        tables = this.readBack.tablesOf(this.wanted, this.source!, this.registry);
    } catch (error) {
      throw explainRefusal(error, reader, {
        isInBody: this.isInBody || source !== undefined,
        isEnvelope: !source,
      });
    }
    this.source!.admit();
    if (this.inspector !== undefined) return this.inspector(this.source!, tables, 0, 0, 0);
    const { glue, dedupe } = this.source!;
    glue.evaluate();
    if (tables !== undefined && this.readsBefore) this.readBack.write(tables, this.fills);
    this.duplicateOf = dedupe === undefined ? 0 : dedupe.claim(sequence);
    if (this.duplicateOf === 0) glue.apply();
    if (tables !== undefined && !this.readsBefore) this.readBack.write(tables, this.fills);
  }

  /** Applies the plain pushes that `Streaks.push` takes, and returns where they end. `count` is how many they were. */
  pushStreak(reader: Reader, start: number, limit: number, sequence: number): number {
    const end = this.streaks.push(reader, start, limit, sequence);
    this.begin(undefined);
    this.duplicateOf = 0;
    this.count = this.streaks.count;
    return end;
  }

  /** Pushes every event in an envelope or, given their `source`, in a bare list or JSON Lines; or none. */
  pushBatch(reader: Reader, sequence: number, source?: Source): void {
    this.begin(source);
    const isLines = reader instanceof JsonReader && source !== undefined && reader.shape() !== Shape.List;
    try {
      if (source === undefined) {
        this.readEnvelope(reader, Member.Bodies);
        if (this.bodyAt < 0) throw invalidRequest("bodies", "a batch needs bodies, a list of events");
        if (this.wanted !== undefined) throw invalidRequest("get", "a batch cannot read features");
        if (!this.isDecoded) this.readBatch(this.seekBody(reader), false, 0);
      } else {
        this.bodyAt = reader.at;
        if (!this.areListsChecked) {
          this.readBatch(reader, isLines, 0);
          reader.finish();
        }
      }
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      throw explainRefusal(error, reader, { isInBody: source !== undefined, isEnvelope: !source });
    }
    if (this.inspector !== undefined) return;
    // Every event is now known to be good. Decoding them again costs less than keeping them would.
    this.duplicates = 0;
    this.source!.glue.lookahead.warm();
    this.readBatch(this.seekBody(reader), isLines, sequence);
  }

  private begin(source: Source | undefined): void {
    this.source = source;
    this.bodyAt = -1;
    this.isDecoded = this.readsBefore = this.fills = this.isInBody = false;
    this.wanted = undefined;
    this.readBack.sink.at = 0;
  }

  private seekBody(reader: Reader): Reader {
    reader.at = this.bodyAt;
    return reader;
  }

  private decode(reader: Reader, source: Source): void {
    this.isInBody = true;
    reader.sawControl = false;
    source.decoder(reader.format).decode(reader);
    if (reader.sawControl)
      throw new FreshetError("control_character_in_string", "a string holds a control character");
    this.isInBody = false;
    this.isDecoded = true;
  }

  /** Checks each event of a batch; or, given the command's `sequence`, applies each. */
  private readBatch(reader: Reader, isLines: boolean, sequence: number): void {
    const source = this.source!;
    const { glue, dedupe } = source;
    if (!isLines && reader.shape() !== Shape.List)
      throw invalidRequest("bodies", "bodies must be a list of events");
    const looksAhead = sequence === 0 && glue.lookahead.begin();
    let count = 0;
    for (
      let left = isLines ? 0 : reader.open();
      isLines ? (reader as JsonReader).peek() >= 0 : reader.nextItem(left);
      left--
    ) {
      if (count === BATCH_EVENTS_MAX) {
        throw new FreshetError("batch_too_large", `a batch may hold ${BATCH_EVENTS_MAX} events`, {
          status: 413,
        });
      }
      const start = reader.at;
      try {
        this.decode(reader, source);
        if (sequence === 0) source.admit();
      } catch (error) {
        throw explainRefusal(error, reader, {
          isInBody: true,
          isEnvelope: false,
          item: { index: count, start },
        });
      }
      if (looksAhead) glue.lookahead.note();
      this.inspector?.(source, undefined, count, start, reader.at);
      count++;
      if (sequence === 0) continue;
      if (dedupe !== undefined && dedupe.claim(sequence) !== 0) this.duplicates++;
      else {
        glue.evaluate();
        glue.apply();
      }
    }
    this.count = count;
    this.isDecoded = true;
  }

  private readEnvelope(reader: Reader, body: Member): void {
    const opening = body === Member.Body ? this.openings.skip(reader) : undefined;
    let left;
    if (opening !== undefined) {
      this.bodyAt = reader.at;
      this.decode(reader, (this.source = opening.target));
      left = opening.left - 1;
    } else {
      if (reader.shape() !== Shape.Map) throw missingEventName();
      left = reader.open();
    }
    for (let index = this.isDecoded ? 2 : 0; reader.nextMember(left); left--, index++) {
      reader.key(this.text);
      const member = MEMBERS.get(this.text);
      if (member === body) this.readBody(reader, body, index === 1 ? left : 0);
      else this.readSetting(reader, member);
    }
    reader.finish();
    if (this.source === undefined) throw missingEventName();
  }

  /** `left` is not 0 if only the event's name came before, which makes this an opening worth learning. */
  private readBody(reader: Reader, body: Member, left: number): void {
    const { source } = this;
    this.bodyAt = reader.at;
    this.isDecoded = false;
    if (source === undefined) return skipValue(reader, -2);
    if (body === Member.Bodies) return this.readBatch(reader, false, 0);
    if (left !== 0) this.openings.learn(reader, reader.start, source, left);
    this.decode(reader, source);
  }

  private readSetting(reader: Reader, member: Member | undefined): void {
    if (member === Member.Event) {
      if (!reader.scalar(this.text) || this.text.kind !== Kind.Text) throw missingEventName();
      this.source = this.registry.source(this.text);
      this.isDecoded = false;
    } else if (member === Member.Get) this.wanted = readTree(reader) ?? undefined;
    else if (member === Member.Fill) this.fills = readFlag(reader, "fill");
    else if (member === Member.Read) {
      const moment = readTree(reader) ?? "after";
      if (moment !== "before" && moment !== "after")
        throw invalidRequest("read", 'read is "before" or "after"');
      this.readsBefore = moment === "before";
    } else skipValue(reader);
  }
}

const missingEventName = (): FreshetError =>
  new FreshetError("missing_event_name_in_body", 'expected an object with "event", the name of an event', {
    path: "event",
  });
