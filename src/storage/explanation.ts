/** One entity's features at some time, computed again from its retained events, and the latest of those events. */
import type { JsonWriter } from "../codec/json-writer.js";
import type { Sink } from "../codec/sink.js";
import { writeTree } from "../codec/tree.js";
import { compareSpans, Value } from "../core/value.js";
import { Evaluation } from "../engine/evaluation.js";
import { type EventRow, Feeds } from "../engine/feeds.js";
import type { Registry } from "../engine/registry.js";
import type { Source } from "../engine/source.js";
import type { Table } from "../engine/table.js";
import { INPUT_KINDS } from "../operators/operator.js";
import type { Plan } from "../pipeline/plan.js";
import { EventReader } from "./event-codec.js";
import type { EventCursor } from "./event-cursor.js";
import { fillOrRefuse, Replay } from "./event-replay.js";
import type { EventStream } from "./event-stream.js";
import { Pacer } from "./pacer.js";
import { newEngine } from "./recovery.js";

export interface Question {
  /** A plan of just the table. */
  plan: Plan;
  key: Value;
  at: number;
  limit: number;
  stream: EventStream;
  /** It gives all of the entity's events up to `at`, and perhaps others. */
  cursor: EventCursor;
  /** The cursor misses no event from this time on; 0 if it misses none at all. */
  completeFrom: number;
}

interface Shown {
  time: number;
  row: EventRow;
  /** Its stored values; until they are copied, they lie between `start` and `end` of `block`. */
  values: Uint8Array | undefined;
  block: Uint8Array | undefined;
  start: number;
  end: number;
}

const STEP_EVENTS = 64;
/** Events are shown, newest first, while their stored values and their JSON stay within these. */
const SHOWN_BYTES_MAX = 1 << 20;
const REPLY_BYTES_MAX = 2 << 20;

export class Explanation {
  private readonly question: Question;
  private readonly registry: Registry = newEngine().registry;
  private readonly table: Table;
  private readonly keyBytes = new Value();
  /** Oldest first. */
  private shown: Shown[] = [];
  private count = 0;
  /** The latest time at which the entity had an event, or may have had one that is missing. */
  private latestAt: number;
  /** Whether the entity went cold after `completeFrom`, so that no earlier event matters. */
  private wentCold = false;

  constructor(question: Question) {
    this.question = question;
    this.registry.install(question.plan);
    [this.table] = this.registry.tables.values();
    this.latestAt = question.completeFrom - 1;
  }

  /** `checkGoOn` may throw to give up. */
  async compute(checkGoOn: () => void): Promise<void> {
    const { cursor, stream, at } = this.question;
    const replay = new Replay(this.registry, [stream]);
    const pacer = new Pacer();
    await pacer.rest();
    while (await fillOrRefuse(cursor)) {
      for (let read = 1; cursor.next(); read++) {
        const source = replay.evaluate(cursor);
        if (source !== undefined && this.isOfEntity(source)) {
          this.note(cursor);
          source.glue.apply();
        }
        if (read % STEP_EVENTS === 0 && pacer.isDue) await pacer.rest();
      }
      this.keepLatest();
      if (pacer.isDue) await pacer.rest();
      checkGoOn();
    }
    checkGoOn();
    replay.moveTo(at);
    this.passTo(at);
    // A segment may have been given up meanwhile, for want of memory or for damage.
    if (stream.missingBefore <= this.question.completeFrom) return;
    this.question.completeFrom = stream.missingBefore;
    this.wentCold = false;
  }

  private isOfEntity({ registers }: Source): boolean {
    const { key, plan } = this.table;
    if (key.length < 0 || (plan.filter !== undefined && !registers.value(plan.filter).isTrue)) return false;
    key.span(this.keyBytes);
    return compareSpans(this.keyBytes, this.question.key) === 0;
  }

  private passTo(time: number): void {
    this.wentCold ||= time - this.latestAt > this.table.entities.lifeMs;
    this.latestAt = Math.max(this.latestAt, time);
  }

  private note({ time, row, reader: { bytes, start, end } }: EventCursor): void {
    this.count++;
    this.passTo(time);
    this.shown.push({ time, row, values: undefined, block: bytes, start, end });
  }

  /** Copies out the events that may be shown, before the cursor reads over them. */
  private keepLatest(): void {
    const { shown } = this;
    let first = shown.length;
    for (let size = 0; first > Math.max(0, shown.length - this.question.limit); first--) {
      const event = shown[first - 1];
      if ((size += event.end - event.start) > SHOWN_BYTES_MAX) break;
      event.values ??= event.block!.slice(event.start, event.end);
      event.block = undefined;
    }
    shown.splice(0, first);
  }

  /** The features that may depend on events that are missing. */
  private incomplete(): string[] {
    const { completeFrom } = this.question;
    if (completeFrom === 0 || this.wentCold) return [];
    const open = this.table.blocks[0].states.filter(({ state, operator }) => {
      const looksPastWindow = state.carriedSlots.length > 0 || operator.state.readsWindow;
      return looksPastWindow || (state.scope.span?.startMs ?? 0) < completeFrom;
    });
    const names = new Set(open.flatMap(({ features }) => features));
    return [...this.table.plan.features.keys()].filter((name) => names.has(name));
  }

  /** Gives a function that names the features which count the event in a row. */
  private fedFinder(): (row: EventRow) => string[] {
    const { event, features } = this.table.plan;
    const feeds = new Feeds(this.registry);
    const evaluation = new Evaluation(this.registry.sources.get(event)!.row());
    const tests = [...features.values()].map(({ name, operator, state: { where, inputs } }) => {
      const condition = where && evaluation.register(where);
      const values = inputs.map((input) => evaluation.register(input));
      const isUsable = ({ kind }: Value) => kind & INPUT_KINDS[operator.input!];
      return () => (condition?.isTrue !== false && values.every(isUsable) ? name : []);
    });
    return (row) => {
      feeds.load(row);
      evaluation.run();
      return tests.flatMap((test) => test());
    };
  }

  /** Adds its members to the map that `out` is writing into `sink`. */
  write(out: JsonWriter, sink: Sink): void {
    const { table, question } = this;
    const member = (name: string, tree?: unknown) => {
      out.key(Value.of(name));
      if (tree !== undefined) writeTree(out, tree);
    };
    const incomplete = this.incomplete();
    member("features");
    table.write(table.entities.keyOf(question.key), table.all, true, out);
    member("complete", incomplete.length === 0);
    member("incomplete", incomplete);
    member("retained_from", question.completeFrom || null);
    member("event_count", this.count);
    member("events");
    out.beginList();
    const fedBy = this.fedFinder();
    for (const { time, row, values } of this.shown.toReversed()) {
      if (sink.at > REPLY_BYTES_MAX) break;
      new EventReader().reset(values!).decode(row.values);
      out.beginMap();
      member("time", time);
      member("fields");
      out.beginMap();
      for (const [index, { name }] of row.fields.entries()) {
        member(name);
        out.value(row.values[index]);
      }
      out.endMap();
      member("fed", fedBy(row));
      out.endMap();
    }
    out.endList();
  }
}
