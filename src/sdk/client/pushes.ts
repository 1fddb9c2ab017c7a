/** The commands that push one kind of event. Each is made once and then serves every such push. */
import { Format, Opcode } from "../../codec/frame.js";
import { JsonReader } from "../../codec/json-reader.js";
import { MsgpackWriter } from "../../codec/msgpack-writer.js";
import type { Sink } from "../../codec/sink.js";
import { writeTree } from "../../codec/tree.js";
import { parseDuration } from "../../core/duration.js";
import { FreshetError } from "../../core/errors.js";
import { Literal } from "../../core/literal.js";
import { encodeText } from "../../core/text.js";
import { Value } from "../../core/value.js";
import type { Ack, BatchAck, Pipeline } from "../app.js";
import type { AnyEvent } from "../authoring/event.js";
import type { EventNode } from "../authoring/nodes.js";
import { describe } from "../authoring/options.js";
import type { Table } from "../authoring/table.js";
import { BodyWriter, prewritten } from "./body-writer.js";
import { nameOf } from "./commands.js";
import { parseReply, type Row, typedRow } from "./replies.js";
import type { Command } from "./transport.js";

export type Body = Record<string, unknown>;

export const FRESH: Ack = Object.freeze({ duplicate: false });
export const DUPLICATE: Ack = Object.freeze({ duplicate: true });

const DEFAULT_DEDUPE_WINDOW = "1d";

interface AckReply {
  idempotent_replay: boolean;
  count: number;
  duplicates?: number;
  features: Record<string, Row> | null;
}

abstract class EventCommand {
  readonly format = Format.Msgpack;
  readonly name: string;
  protected readonly bodies: BodyWriter;
  private readonly dedupeKey: string | undefined;
  private readonly envelope: Literal;
  private out: MsgpackWriter | undefined = undefined;

  /** The payload is a map of `size` members: the event's name, then `member`, then any others. */
  constructor(event: AnyEvent | string, member: string, size: number) {
    this.name = nameOf(event, "an event");
    const declared = typeof event === "string" ? undefined : event;
    this.bodies = new BodyWriter(declared?.fields);
    this.dedupeKey = declared?.source.dedupe_key;
    this.envelope = prewritten((out) => {
      out.beginMap(size);
      for (const text of ["event", this.name, member]) out.string(text);
    });
  }

  protected begin(sink: Sink): MsgpackWriter {
    sink.literal(this.envelope);
    return this.out?.sink === sink ? this.out : (this.out = new MsgpackWriter(sink));
  }

  protected isDeduplicated(body: Body | null): boolean {
    return this.dedupeKey !== undefined && body?.[this.dedupeKey] != null;
  }

  /** The declaration may never have been registered, so the server has the last word on its dedupe. */
  confirmRepeatable({ nodes }: Pipeline, withinMs: number): boolean {
    const node = nodes.find(({ name }) => name === this.name) as EventNode | undefined;
    if (node === undefined || node.dedupe_key !== this.dedupeKey) return false;
    return (
      (node.dedupe_window_ms ?? parseDuration(node.dedupe_window ?? DEFAULT_DEDUPE_WINDOW) ?? 0) > withinMs
    );
  }
}

const ackReader = new JsonReader();
const lsn = new Value();
const [ACK_START, NOT_A_REPLAY] = ['{"ack_lsn":', ',"idempotent_replay":false'].map((text) =>
  Literal.of(encodeText(text)),
);

export class Push extends EventCommand implements Command<Body, Ack> {
  readonly opcode = Opcode.Push;

  constructor(event: AnyEvent | string) {
    super(event, "body", 2);
  }

  write(sink: Sink, body: Body): void {
    this.bodies.write(this.begin(sink), body, -1);
  }

  read(bytes: Uint8Array, start: number, end: number): Ack {
    // Parsing the usual ack would cost more than all the rest of a push (`npm run bench`, sdk suite).
    const reader = ackReader.reset(bytes, start, end);
    if (reader.skipLiteral(ACK_START) && reader.scalar(lsn) && reader.skipLiteral(NOT_A_REPLAY)) return FRESH;
    return parseReply<AckReply>(bytes, start, end).idempotent_replay ? DUPLICATE : FRESH;
  }

  isRepeatable(body: Body): boolean {
    return this.isDeduplicated(body);
  }
}

export class PushMany extends EventCommand implements Command<readonly Body[], BatchAck> {
  readonly opcode = Opcode.PushBatch;

  constructor(event: AnyEvent | string) {
    super(event, "bodies", 2);
  }

  write(sink: Sink, bodies: readonly Body[]): void {
    if (!Array.isArray(bodies)) throw new TypeError(`pushMany() needs an array; got ${describe(bodies)}`);
    const out = this.begin(sink);
    out.beginList(bodies.length);
    for (let index = 0; index < bodies.length; index++) this.bodies.write(out, bodies[index] as Body, index);
  }

  read(bytes: Uint8Array, start: number, end: number): BatchAck {
    const { count, duplicates = 0 } = parseReply<AckReply>(bytes, start, end);
    return { count, duplicates };
  }

  isRepeatable(bodies: readonly Body[]): boolean {
    return Array.isArray(bodies) && bodies.every((body: Body) => this.isDeduplicated(body));
  }
}

export interface PushAndGetInput {
  body: Body;
  tables: readonly (Table | string)[];
  read: string;
}

type AckWithRows = Ack & { features: Record<string, Row> };

export class PushAndGet extends EventCommand implements Command<PushAndGetInput, AckWithRows> {
  readonly opcode = Opcode.Push;

  constructor(event: AnyEvent | string) {
    super(event, "body", 5);
  }

  write(sink: Sink, { body, tables, read }: PushAndGetInput): void {
    const out = this.begin(sink);
    this.bodies.write(out, body, -1);
    const names = tables.map((table) => nameOf(table, "a table"));
    for (const part of ["get", names, "read", read, "fill", true]) writeTree(out, part);
  }

  read(bytes: Uint8Array, start: number, end: number, { tables }: PushAndGetInput): AckWithRows {
    const { idempotent_replay: duplicate, features } = parseReply<AckReply>(bytes, start, end);
    if (features === null) {
      throw new FreshetError(
        "reply_too_large",
        "the event was pushed, but its rows are too large for a reply",
        { status: 413 },
      );
    }
    for (const table of tables) {
      if (typeof table !== "string") features[table.name] = typedRow(table, features[table.name]);
    }
    return { duplicate, features };
  }

  /** A second try would find the event applied, so it could not read the rows from before it. */
  isRepeatable({ body, read }: PushAndGetInput): boolean {
    return read === "after" && this.isDeduplicated(body);
  }
}
