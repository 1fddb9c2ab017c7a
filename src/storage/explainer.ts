import { JsonReader } from "../codec/json-reader.js";
import { JsonWriter } from "../codec/json-writer.js";
import type { Sink } from "../codec/sink.js";
import { encodeJson, type Tree, writeTree } from "../codec/tree.js";
import { FreshetError, quote } from "../core/errors.js";
import { Kind, Value } from "../core/value.js";
import { keyFromList, keyFromScalar, notAKey, wrongKeyShape } from "../engine/read-key.js";
import { invalidRequest } from "../engine/request.js";
import type { Table } from "../engine/table.js";
import { KeyForm } from "../memory/key.js";
import type { FieldPlan } from "../pipeline/event.js";
import { isRecord } from "../pipeline/payload.js";
import { replayPlan } from "../pipeline/subplan.js";
import type { TablePlan } from "../pipeline/table.js";
import type { Database } from "./database.js";
import { encodeValue } from "./event-codec.js";
import { EventCursor, type Sieve } from "./event-cursor.js";
import { notRetained } from "./event-replay.js";
import type { EventStream } from "./event-stream.js";
import { Explanation, type Question } from "./explanation.js";

const MEMBERS = ["table", "key", "at", "limit"];
const LIMIT_DEFAULT = 100;
const LIMIT_MAX = 1000;
/** The latest time that a `Date` holds. */
const TIME_MAX = 8.64e15;
const WAITING_MAX = 16;
const SCAN_BYTES_MAX = 4 * 2 ** 30;

function wholeNumber(name: string, given: Tree | undefined, max: number): number | undefined {
  if (given === undefined || given === null) return undefined;
  if (Number.isInteger(given) && (given as number) >= 0 && (given as number) <= max) return given as number;
  throw invalidRequest(name, `${name} must be a whole number from 0 to ${max}`);
}

/** The bytes of a key, in a value of its own. */
function keyBytesOf(table: Table, given: Tree | undefined): Value {
  const { key, plan } = table;
  const value = Value.of(given);
  if (!Array.isArray(given) && !(value.kind & Kind.Scalar)) throw notAKey();
  const fits = Array.isArray(given)
    ? keyFromList(key, new JsonReader().reset(encodeJson(given)), plan.key.length)
    : keyFromScalar(key, value, plan.key.length);
  if (!fits) throw wrongKeyShape(table);
  key.span(value);
  value.setSpan(Kind.Bytes, value.bytes.slice(value.start, value.end), 0, key.length);
  return value;
}

/** A part of the key that is a field as it was pushed, and so has just one stored form. */
function sieveFor({ key: columns }: TablePlan, { bytes }: Value, fields: FieldPlan[]): Sieve | undefined {
  const part = new Value();
  for (let position = 0, start = 0; position < columns.length; position++) {
    const { expression } = columns[position];
    const end = position === columns.length - 1 ? bytes.length : bytes.indexOf(KeyForm.Separator, start);
    part.setSpan(Kind.Text, bytes, start, end);
    start = end + 1;
    if (expression.kind !== "field") continue;
    const index = fields.findIndex(({ name, type }) => name === expression.name && type === expression.type);
    if (index >= 0 && expression.type === "str") return { index, encoded: encodeValue(part) };
    if (index >= 0 && expression.type === "i64" && /^-?[1-9]\d{0,14}$/.test(part.string()))
      return { index, encoded: encodeValue(Value.of(Number(part.string()))) };
  }
  return undefined;
}

/** The earliest time from which the events up to `at` take no more than `bytesMax`. */
function scanStart({ segments }: EventStream, at: number, bytesMax: number): number {
  let bytes = 0;
  const tooFar = segments.findLast((segment) => segment.firstAt <= at && (bytes += segment.bytes) > bytesMax);
  return tooFar === undefined ? 0 : tooFar.lastAt + 1;
}

/** Answers explain requests, one at a time, so that together they take no more than one slice of each turn. */
export class Explainer {
  scanBytesMax = SCAN_BYTES_MAX;
  private readonly database: Database;
  private latest: Promise<unknown> = Promise.resolve();
  private waitingCount = 0;

  constructor(database: Database) {
    this.database = database;
  }

  /** Writes the reply into `sink`, as of this call. It throws a refusal at once, or rejects with a later failure. */
  explain(request: Tree, sink: Sink): Promise<void> {
    const { registry, now } = this.database.engine;
    if (!isRecord(request) || typeof request.table !== "string")
      throw invalidRequest("table", 'explain takes {"table":..,"key":..}, and perhaps "at" and "limit"');
    const unknown = Object.keys(request).find((name) => !MEMBERS.includes(name));
    if (unknown !== undefined) throw invalidRequest(unknown, `explain has no member ${quote(unknown)}`);
    const table = registry.table(Value.of(request.table));
    const { plan } = table;
    const key = keyBytesOf(table, request.key);
    const limit = wholeNumber("limit", request.limit, LIMIT_MAX) ?? LIMIT_DEFAULT;
    const askedAt = wholeNumber("at", request.at, TIME_MAX);
    const at = askedAt ?? now;
    const stream = this.streamOf(plan.event, at);
    if (this.waitingCount >= WAITING_MAX)
      throw new FreshetError("explain_busy", `${WAITING_MAX} explanations are waiting already`, {
        status: 429,
      });

    const out = new JsonWriter(sink).begin();
    out.beginMap();
    for (const [name, value] of Object.entries({ table: plan.name, event: plan.event, at })) {
      out.key(Value.of(name));
      writeTree(out, value);
    }
    if (askedAt === undefined) {
      out.key(Value.of("served"));
      table.write(table.entities.keyOf(key), table.all, true, out);
    }
    const from = scanStart(stream, at, this.scanBytesMax);
    const cursor = new EventCursor([stream], {
      now,
      through: this.database.events!.ordinal,
      from,
      until: at,
      sieve: (fields) => sieveFor(plan, key, fields),
    });
    const completeFrom = Math.max(stream.completeFrom(now), from);
    const question = {
      plan: replayPlan(registry.plan, [plan]),
      key,
      at,
      limit,
      stream,
      cursor,
      completeFrom,
    };
    this.waitingCount++;
    const answered = this.latest.then(() => this.answer(question, out, sink));
    this.latest = answered.catch(() => {});
    return answered;
  }

  private streamOf(event: string, at: number): EventStream {
    const stream = this.database.events?.streams.get(event);
    if (stream === undefined)
      throw notRetained(`no events of ${quote(event)} are retained; register it with keep_events_for`);
    const horizon = stream.horizon(this.database.engine.now);
    if (at >= horizon) return stream;
    const [asked, oldest] = [at, horizon].map((ms) => new Date(ms).toISOString());
    throw notRetained(
      `events of ${quote(event)} are retained from ${oldest} on, and ${asked} is before that`,
    );
  }

  private async answer(question: Question, out: JsonWriter, sink: Sink): Promise<void> {
    const { stream, cursor } = question;
    try {
      const explanation = new Explanation(question);
      await explanation.compute(() => {
        if (stream.isDropped) throw notRetained(`the events of ${quote(stream.event)} have been dropped`);
        if (this.database.isClosing)
          throw new FreshetError("connection_closing", "the server is stopping", { status: 503 });
      });
      explanation.write(out, sink);
      out.endMap();
    } finally {
      cursor.close();
      this.waitingCount--;
    }
  }
}
