/**
 * The registry, as the control topic decides it. A control record takes effect only if it names the present
 * version, so of two registrations that race, one wins and the other is planned again.
 *
 * Its engine holds no entities. It checks requests and finds their keys.
 */
import assert from "node:assert";
import type { Engine } from "../engine/engine.js";
import { keptFeatures } from "../pipeline/diff.js";
import type { Plan } from "../pipeline/plan.js";
import { newEngine } from "../storage/recovery.js";
import { unknownOutcome } from "./errors.js";
import { Follower } from "./follower.js";
import type { LogRecord, Topic } from "./kafka/topic.js";
import { decodeRecord, recordId } from "./record.js";
import { Writer } from "./writer.js";

/** For each table and each of its features, the version that gave it its state. */
export type Births = Map<string, Map<string, number>>;

/** The command that made a version. */
export interface Change {
  id: string;
  frame: Buffer;
  reply: Record<string, unknown>;
  births: Births;
}

function birthsAfter(before: Plan, after: Plan, known: Births | undefined, version: number): Births {
  return new Map(
    [...after.tables].map(([name, table]) => {
      const old = before.tables.get(name);
      const kept = old && keptFeatures(old, table);
      const birthOf = (feature: string) => (kept?.has(feature) ? known!.get(name)!.get(feature)! : version);
      return [name, new Map([...table.features.keys()].map((feature) => [feature, birthOf(feature)]))];
    }),
  );
}

export class Catalog {
  readonly engine: Engine = newEngine();
  /** The change at index v leads from version v to the next. */
  readonly changes: Change[] = [];
  readonly follower: Follower;
  private readonly writer: Writer;

  constructor(control: Topic) {
    this.follower = new Follower(control, 0, 0);
    this.writer = new Writer(control, 0);
  }

  get version(): number {
    return this.changes.length;
  }

  follow(): Promise<void> {
    return this.follower.follow((record) => this.apply(record));
  }

  private apply({ value }: LogRecord): void {
    const { engine, changes } = this;
    const record = decodeRecord(value);
    if (record.version !== this.version) return;
    const frame = Buffer.from(record.frames);
    const before = engine.registry.plan;
    assert(engine.apply(frame, 0, frame.length), "a control record changes the registry");
    engine.registry.dropped.length = 0;
    const births = birthsAfter(before, engine.registry.plan, changes.at(-1)?.births, engine.version);
    changes.push({ id: recordId(record), frame, reply: engine.reply, births });
  }

  /** Offers a command that changes the present version, one at a time. Gives its change, unless another came first. */
  async propose(frame: Uint8Array, deadline: number): Promise<Change | undefined> {
    const { version, follower } = this;
    const { record } = await this.writer.append(version, frame, 1, deadline);
    if (!(await follower.progress.until(() => follower.next > record.offset, deadline)))
      throw unknownOutcome(follower.problem);
    return this.changes[version].id === record.id ? this.changes[version] : undefined;
  }
}
