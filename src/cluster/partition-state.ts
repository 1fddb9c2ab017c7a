/**
 * One partition's entities: a deterministic function of its records and of the catalog's changes. It reads no
 * clock and knows no limit on memory, so every replica and every replay comes to the same rows and the same replies.
 */
import { Frame, frameEnd, Opcode, viewOf } from "../codec/frame.js";
import { encodeJson } from "../codec/tree.js";
import { FreshetError } from "../core/errors.js";
import { requestFrame } from "../engine/command.js";
import type { Engine } from "../engine/engine.js";
import { generateGlue, type Glue } from "../engine/glue.js";
import type { Source } from "../engine/source.js";
import type { Table } from "../engine/table.js";
import { Access, type Caller } from "../server/access.js";
import { Commands } from "../server/commands.js";
import { errorBody } from "../server/errors.js";
import type { Replies } from "../server/replies.js";
import { Database } from "../storage/database.js";
import { sweepAlong } from "../storage/recovery.js";
import type { Change } from "./catalog.js";
import { unknownOutcome } from "./errors.js";
import { partitionOf } from "./partitioning.js";
import type { ClusterRecord } from "./record.js";

/** For each writer: its id, its latest sequence number, and the time of that record. */
export type WriterMarks = [number, number, number][];

export interface Layout {
  partition: number;
  partitionCount: number;
  changes: Change[];
  payloadBytesMax: number;
}

/** Far longer than any retry goes on. */
const WRITER_LIFE_MS = 86_400_000;
/** The most that the replies to one record, or to one run of reads, may take. */
const REPLY_BYTES_MAX = 32 << 20;

const errorFrame = (error: FreshetError) =>
  requestFrame(Opcode.Error, encodeJson(errorBody(error, { status: error.status })));
const ACK_LEFT_OUT = errorFrame(
  unknownOutcome("the replies to the pushes before it were too large to keep its own"),
);
const READ_LEFT_OUT = errorFrame(
  new FreshetError("overloaded", "the replies to the reads before it were too large; try again", {
    status: 503,
  }),
);

/** The node that took the request has checked who sent it. */
const WRITER: Caller = { access: Access.All, isRoute: true };
const READER: Caller = { access: Access.Read, isRoute: true };

/** Its errors carry their status, since they travel on as frames. */
class PartitionCommands extends Commands {
  protected override refuse(error: FreshetError, caller: Caller, replies: Replies): void {
    super.refuse(error, { ...caller, isRoute: false }, replies);
  }
}

export class PartitionState {
  readonly engine: Engine;
  private readonly layout: Layout;
  private readonly commands: Commands;
  private readonly writers: Map<number, { sequence: number; time: number }>;
  /** The glue for records of one older version, until the next registration. */
  private older: { version: number; glues: Map<Source, Glue> } | undefined = undefined;

  constructor(engine: Engine, layout: Layout, marks: WriterMarks = []) {
    this.engine = engine;
    this.layout = layout;
    const database = new Database(engine, { clock: () => 0, memoryBytesMax: Infinity });
    this.commands = new PartitionCommands(database, { payloadBytesMax: layout.payloadBytesMax });
    this.writers = new Map(marks.map(([writer, sequence, time]) => [writer, { sequence, time }]));
    this.keepOwnKeys();
  }

  get marks(): WriterMarks {
    return [...this.writers].map(([writer, { sequence, time }]) => [writer, sequence, time]);
  }

  /** Gives a reply for each frame, or undefined for a record that came before. The catalog must have its version. */
  apply(record: ClusterRecord, time: number): Buffer | undefined {
    const { engine, layout } = this;
    if (!this.isNew(record, time)) return undefined;
    engine.moveTo((engine.changedAt = Math.max(engine.now, time)));
    if (engine.version < record.version) {
      for (const { frame } of layout.changes.slice(engine.version, record.version))
        engine.apply(frame, 0, frame.length);
      this.keepOwnKeys();
    }
    engine.pushes.areListsChecked = record.version === engine.version;
    const run = () => this.run(WRITER, record.frames, ACK_LEFT_OUT);
    const isOlder = record.version < engine.version && layout.partitionCount > 1;
    const replies = isOlder ? this.asOf(record.version, run) : run();
    sweepAlong(engine, record.frames.length);
    return replies;
  }

  private isNew({ writer, sequence }: ClusterRecord, time: number): boolean {
    const { writers } = this;
    const known = writers.get(writer);
    if (known === undefined) {
      for (const [other, mark] of writers) if (time - mark.time > WRITER_LIFE_MS) writers.delete(other);
    } else if (sequence <= known.sequence) return false;
    writers.set(writer, { sequence, time });
    return true;
  }

  /** An event comes to every partition that one of its keys is in. Here, the other keys count as null. */
  private keepOwnKeys(): void {
    const { partition, partitionCount } = this.layout;
    this.older = undefined;
    if (partitionCount === 1) return;
    for (const source of this.engine.registry.sources.values()) {
      const { glue } = source;
      const keys = [...new Set(source.tables.map(({ key }) => key))];
      const evaluate = () => {
        glue.evaluate();
        for (let index = 0; index < keys.length; index++) {
          const key = keys[index];
          if (key.length >= 0 && partitionOf(key, partitionCount) !== partition) key.length = -1;
        }
      };
      source.glue = { ...glue, evaluate };
    }
  }

  /**
   * A push that raced a registration was not sent to the partitions of the new tables' keys, and some partitions took
   * it before the registration. So everywhere it feeds only the features that it was routed for.
   */
  private asOf(version: number, run: () => Buffer): Buffer {
    const { engine } = this;
    const sources = [...engine.registry.sources.values()];
    if (this.older?.version !== version)
      this.older = {
        version,
        glues: new Map(sources.map((source) => [source, this.glueAsOf(version, source)])),
      };
    const present = {
      version: engine.version,
      glues: new Map(sources.map((source) => [source, source.glue])),
    };
    const become = (state: typeof present) => {
      engine.version = state.version;
      for (const [source, glue] of state.glues) source.glue = glue;
    };
    become(this.older);
    const replies = run();
    become(present);
    return replies;
  }

  private glueAsOf(version: number, { tables, registers, glue }: Source): Glue {
    const { engine, layout } = this;
    const { births } = layout.changes[engine.version - 1];
    const older = tables.flatMap(({ plan, key, entities, blocks }) => {
      const isOld = (feature: string) => births.get(plan.name)!.get(feature)! <= version;
      const kept = blocks.filter(({ states }) => states.some(({ features }) => features.some(isOld)));
      return kept.length === 0 ? [] : ({ plan, key, entities, blocks: kept } as Table);
    });
    const narrow = generateGlue(older, registers, engine.registry.runtime.heap);
    const evaluate = () => {
      narrow.evaluate();
      glue.evaluate();
    };
    return { ...narrow, evaluate };
  }

  /** Answers reads as of `now`. The next record may be stamped earlier than that, so the clock is put back. */
  read(frames: Uint8Array, now: number): Buffer {
    const { engine } = this;
    engine.moveTo(Math.max(engine.now, now));
    try {
      return this.run(READER, frames, READ_LEFT_OUT);
    } finally {
      engine.registry.runtime.clock.moveTo(engine.changedAt);
    }
  }

  private run(caller: Caller, frames: Uint8Array, leftOut: Uint8Array): Buffer {
    const parts: Uint8Array[] = [];
    for (let size = 0; frames.length > 0;) {
      const { bytes, consumed } = this.commands.run(caller, frames);
      if (consumed === 0) throw new FreshetError("frame_error", `${frames.length} bytes are not a frame`);
      frames = frames.subarray(consumed);
      if ((size += bytes.length) <= REPLY_BYTES_MAX) parts.push(bytes);
      else
        for (
          let at = 0, view = viewOf(bytes);
          at + Frame.HeaderBytes <= bytes.length;
          at = frameEnd(view, at)
        )
          parts.push(leftOut);
    }
    return parts.length === 1 ? (parts[0] as Buffer) : Buffer.concat(parts);
  }

  /** Throws `memory_limit` if the push could take more memory, as a single server at its limit would. */
  refuseGrowth(bytes: Uint8Array, start: number, end: number): void {
    const { engine } = this;
    const { pushes, sequence } = engine;
    const { heap } = engine.registry.runtime;
    pushes.inspector = () => {};
    pushes.areListsChecked = false;
    pushes.readBack.isAllowed = heap.isScarce = true;
    heap.mayReuse = false;
    try {
      engine.apply(bytes, start, end);
    } finally {
      pushes.inspector = undefined;
      heap.isScarce = false;
      engine.sequence = sequence;
    }
  }
}
